"""A sweep's record: which trials it has, in append-only JSON Lines. Their runs have records of their own."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from taorun.errors import UsageError
from taorun.files import is_locked, take_lock
from taorun.masking import Masker
from taorun.record.run import FORMAT
from taorun.record.store import JOURNAL, make_private_folder, records_home
from taorun.sweeps.definition import Values
from taorun.sweeps.design import digest


@dataclass(frozen=True)
class Trial:
    id: str  # also its run's
    number: int
    values: Values

    @property
    def folder_name(self) -> str:
        return f"trial-{self.number:03d}-{self.id[1:7]}"


class Ledger:
    """Keeps nothing on disk until it is `writing`."""

    def __init__(self, sweep_id: str, masker: Masker | None = None) -> None:
        self.id = sweep_id
        self.folder = records_home() / "sweeps" / sweep_id
        self.masker = masker or Masker()
        self._fd: int | None = None
        self._read()

    @property
    def trials(self) -> list[Trial]:
        """Those of the sweep as it was last defined."""
        return [self._known[trial_id] for trial_id in self._members]

    @property
    def unsettled(self) -> list[Trial]:
        """All that it ever held and has not seen succeed."""
        done = {each for each, result in self.results.items() if result["outcome"] == "succeeded"}
        return [trial for trial in self._known.values() if trial.id not in done]

    @property
    def outcome(self) -> str:
        if self.ending:
            return str(self.ending["outcome"])
        with suppress(OSError):
            return "running" if self._fd is not None or is_locked(self.folder / JOURNAL) else "lost"
        return "pending"

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            make_private_folder(self.folder)
            fd = os.open(self.folder / JOURNAL, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError as error:
            raise UsageError(f"cannot write to {self.folder} ({error.strerror}); set TAORUN_HOME") from None
        try:
            if not take_lock(fd):
                raise UsageError(f"this sweep is already running; see taorun report {self.id}")
            self._read()
            self._fd = fd
            yield
        finally:
            self._fd = None
            os.close(fd)

    def begin(self, **heading: Any) -> None:
        """`heading["base"]` is the fingerprint of what the trials share."""
        # The salt keeps a sweep whose record was deleted out of the folders of its earlier trials.
        self.write(
            "sweep_started", format=FORMAT, salt=self.heading.get("salt") or secrets.token_hex(8), **heading
        )

    def trial_for(self, values: Values) -> Trial:
        """The same values are the same trial, with the same number, however the sweep has grown."""
        # It starts with a letter, so that no spreadsheet takes it for a number.
        trial_id = "t" + digest([self.heading["salt"], self.heading["base"], values])[:12]
        numbers = self._numbers.setdefault(self.heading["base"], {})
        return Trial(trial_id, numbers.setdefault(trial_id, len(numbers) + 1), values)

    def as_recorded(self, trial: Trial) -> Trial:
        """With any secret in its values masked."""
        return self._known[trial.id]

    def enrol(self, trials: Iterable[Trial]) -> None:
        by_id = {trial.id: trial for trial in trials}
        new = [[each.id, each.number, each.values] for each in by_id.values() if each.id not in self._known]
        self.write("trials_enrolled", ids=" ".join(by_id), new=new)

    def write(self, event: str, **fields: Any) -> None:
        """A full disk loses only this line: the runs' own records still tell which trials have finished."""
        now = f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"
        entry = {"event": event, "time": now, **self.masker.value(fields)}
        self._apply(entry)
        if self._fd is not None:
            # The newline in front parts it from a line that a crash has torn.
            with suppress(OSError), os.fdopen(self._fd, "a", closefd=False) as file:
                file.write(f"\n{json.dumps(entry)}")
                file.flush()
                os.fsync(self._fd)

    def _read(self) -> None:
        self.heading: dict[str, Any] = {}
        self.ending: dict[str, Any] = {}
        self.results: dict[str, dict[str, Any]] = {}  # they outlive `taorun runs --prune`
        self.pruned: set[str] = set()
        self.jobs: dict[str, str] = {}  # Slurm's, of the trials that were last seen there
        self._known: dict[str, Trial] = {}
        self._members: dict[str, None] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        with suppress(OSError):
            for line in (self.folder / JOURNAL).read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):
                    self._apply(json.loads(line))

    def _apply(self, entry: dict[str, Any]) -> None:
        match entry["event"]:
            case "sweep_started":
                if entry["format"] > FORMAT:
                    raise UsageError(f"sweep {self.id} was recorded by a newer taorun; upgrade to read it")
                self.heading = {**entry, "started": self.heading.get("started") or entry["time"]}
                self.ending, self._members = {}, {}
            case "trials_enrolled":
                numbers = self._numbers.setdefault(self.heading["base"], {})
                for trial_id, number, values in entry["new"]:
                    self._known[trial_id], numbers[trial_id] = Trial(trial_id, number, values), number
                self._members |= {each: None for each in entry["ids"].split() if each in self._known}
            case "trials_submitted":
                self.jobs |= entry["jobs"]
            case "trial_pruned":
                self.pruned.add(entry["id"])
            case "trial_ended":
                self.results[entry["id"]] = entry["result"]
                self.jobs.pop(entry["id"], None)
            case "sweep_ended":
                self.ending = entry


def sweep_id_of(identity: Path | list[str]) -> str:
    """A sweep is known by its file, or else by its name and its command."""
    return digest(str(identity))[:8]


def sweep_ids() -> list[str]:
    return [path.parent.name for path in records_home().glob(f"sweeps/*/{JOURNAL}")]
