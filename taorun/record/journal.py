"""Writes a run's record. No fault in it ever reaches the job."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from taorun.errors import UsageError
from taorun.files import take_lock
from taorun.lazy import lean_imports
from taorun.masking import Masker
from taorun.record.log import Log
from taorun.record.run import Run
from taorun.record.store import JOURNAL, make_private_folder

_NOT_WORTH_A_SYNC = ("sampled", "scored", "machine_seen")  # the relay would wait for the disk


class Journal:
    """Append-only JSON Lines, masked, and written before `write` returns. Locked while the run is live."""

    def __init__(self, run: Run, folder: Path, masker: Masker) -> None:
        self.run, self.folder = run, folder
        self.on_trouble: Callable[[str], None] = lambda _: None
        self.listeners: list[Callable[[str, Run], None]] = []
        self._masker = masker
        self._fd: int | None = None
        self._unwritten = b""
        self._has_complained = False
        self._logger = _logger(masker)

    @property
    def is_on_disk(self) -> bool:
        return self._fd is not None and not self._unwritten

    def take_over(self) -> None:
        """Goes on with an earlier run's journal."""
        try:
            self._fd = os.open(self.folder / JOURNAL, os.O_WRONLY | os.O_APPEND)
        except OSError as error:
            raise UsageError(f"cannot write to the record in {self.folder}: {error.strerror}") from None
        if not take_lock(self._fd):
            raise UsageError(f"run {self.run.id} is still running; see taorun logs -f {self.run.id}")
        if not (self.folder / JOURNAL).read_bytes().endswith(b"\n"):
            self._unwritten = b"\n"

    def write(self, event: str, **fields: Any) -> None:
        line = self._logger.msg(event, **fields)
        self.run.apply(json.loads(line), self.folder)
        # What a full disk refused is written with a later event, from the very byte where it stopped.
        self._unwritten += line.encode() + b"\n"
        try:
            if self._fd is None:
                self._create()
            while self._fd is not None and self._unwritten:
                self._unwritten = self._unwritten[os.write(self._fd, self._unwritten) :]
                if event not in _NOT_WORTH_A_SYNC:
                    os.fsync(self._fd)
        except OSError as error:
            self._complain(error)
        for listener in self.listeners:
            listener(event, self.run)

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
        if self._fd is not None:
            with suppress(OSError):
                os.close(self._fd)

    def _create(self) -> None:
        """The journal gets its name only once it is locked and holds its first event."""
        fd = self._open("journal.new", os.O_APPEND)
        try:
            take_lock(fd)
            written = 0
            while b"\n" not in self._unwritten[:written]:
                written += os.write(fd, self._unwritten[written:])
            os.fsync(fd)
            (self.folder / "journal.new").rename(self.folder / JOURNAL)
        except OSError:
            os.close(fd)
            raise
        self._fd, self._unwritten = fd, self._unwritten[written:]

    def _open(self, name: str, flags: int = 0) -> int:
        make_private_folder((self.folder / name).parent)
        return os.open(self.folder / name, os.O_RDWR | os.O_CREAT | os.O_TRUNC | flags, 0o600)

    def _complain(self, error: OSError) -> None:
        if not self._has_complained:
            self._has_complained = True
            self.on_trouble(
                f"cannot write the record in {self.folder} ({error.strerror}); "
                "the job and its remedies go on, but taorun show and taorun resume may miss this run"
            )


def _logger(masker: Masker) -> Any:
    """Gives each event back as a line of JSON."""
    import logging

    logging.logAsyncioTasks = False  # type: ignore[attr-defined]  # or Python 3.12 loads asyncio for it
    # These serve features that a journal has no use for, and would cost it time and several megabytes.
    with lean_imports(postponed=["asyncio", "structlog.threadlocal"], absent=["rich"]):
        import structlog
    return structlog.wrap_logger(
        structlog.ReturnLogger(),
        wrapper_class=structlog.BoundLogger,
        context_class=dict,
        processors=[
            lambda _logger, _method, event: masker.value(dict(event)),
            structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%S.%fZ", utc=True, key="time"),
            structlog.processors.JSONRenderer(sort_keys=True),
        ],
    ).bind()  # or every event would build the logger anew
