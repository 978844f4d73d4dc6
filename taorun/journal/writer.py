"""A live run's record: its state in memory, its journal, and the files kept beside it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from taorun.errors import UsageError
from taorun.files import make_private_folder
from taorun.journal.brief import brief_of
from taorun.journal.events import EpochEnded, MachineSeen, RunEnded, RunEvent, RunStarted, Sampled, Scored
from taorun.journal.file import JournalFile, masked, read_events, timestamp, unmasked
from taorun.journal.log import Log
from taorun.journal.state import Run, abandoned, apply, fold
from taorun.journal.steps import with_steps
from taorun.masking import Masker, Secret

Listener = Callable[[RunEvent, "Journal"], None]


class Journal:
    """Records a run's events. A fault in writing is reported once, and never reaches the job.

    `state` holds the real text, and is what decisions rest on. `recorded` is the same run as the
    file has it, with secrets masked, and is what may be shown or sent.
    """

    def __init__(
        self,
        folder: Path,
        masker: Masker,
        warn: Callable[[str], None] = lambda _: None,
        listeners: Sequence[Listener] = (),
    ) -> None:
        self.folder = folder
        self.state = self.recorded = Run(folder.name, folder)
        self._file, self._masker, self._warn, self._listeners = JournalFile(folder), masker, warn, listeners
        self._has_warned = False
        self._first: RunEvent | None = None

    @property
    def is_on_disk(self) -> bool:
        return self._file.is_on_disk

    def take_over(self) -> None:
        """Locks and reads the journal of an earlier supervisor, to go on with it."""
        run_id = self.state.id
        try:
            if not self._file.lock():
                raise UsageError(f"run {run_id} is still running; see taorun logs -f {run_id}")
        except OSError as error:
            raise UsageError(f"cannot write to the record in {self.folder}: {error.strerror}") from None
        events = list(read_events(self.folder, RunEvent, f"run {run_id}"))
        self.recorded = abandoned(fold(self.recorded, events))
        self.state = abandoned(fold(self.state, (unmasked(event, self._masker) for event in events)))

    def record(self, event: RunEvent) -> None:
        """Applies an event, writes it, and tells the listeners of it."""
        event = structs.replace(event, time=timestamp())
        safe = masked(event, self._masker)
        self._first = self._first or event
        self.state, self.recorded = apply(self.state, event), apply(self.recorded, safe)
        self.see_steps(self.recorded.steps)
        if isinstance(safe, RunEnded):
            safe = structs.replace(safe, brief=brief_of(self.recorded))
        try:
            # Syncing the frequent events would make the job's output wait for the disk.
            self._file.append(safe, sync=not isinstance(event, Sampled | EpochEnded | Scored | MachineSeen))
        except OSError as error:
            self._complain(error)
        for listener in self._listeners:
            listener(safe, self)

    def see_steps(self, steps: Sequence[Run]) -> None:
        """Brings a script's steps up to date. They have journals of their own."""
        self.recorded = with_steps(self.recorded, steps)

    def learn(self, secret: Secret) -> bool:
        """Masks one more secret, also in a script's command, on record by now. False if it is not new."""
        if secret in self._masker.secrets:
            return False
        self._masker.add([secret])
        if isinstance(self._first, RunStarted):
            self._file.replace_first(safe := masked(self._first, self._masker))
            self.recorded = replace(self.recorded, command=safe.command)
        return True

    def keep(self, name: str, data: bytes) -> str | None:
        """Keeps a masked copy of a file with the record, and returns its name there."""
        try:
            with os.fdopen(self._open(name), "wb") as file:
                file.write(self._masker.file(data))
        except OSError as error:
            self._complain(error)
            return None
        return name

    def open_log(self, name: str) -> Log | None:
        try:
            return Log(self._open(name), self.folder / name, self._masker, self._complain)
        except OSError as error:
            self._complain(error)
            return None

    def close(self) -> None:
        self._file.close()

    def _open(self, name: str) -> int:
        make_private_folder((self.folder / name).parent)
        return os.open(self.folder / name, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)

    def _complain(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._warn(
                f"cannot write the record in {self.folder} ({error.strerror}); "
                "the job and its remedies go on, but taorun show and taorun resume may miss this run"
            )
