"""A journal on disk: append-only JSON Lines of typed events, masked, and locked while it is written."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from taorun.errors import UsageError
from taorun.files import make_private_folder, take_lock
from taorun.journal.events import FORMAT, Event, upgrade
from taorun.masking import Masker

JOURNAL = "journal.jsonl"

_Record = TypeVar("_Record")
# Fields that hold taorun's own words and ids. Masked, they would no longer mean anything, and a
# secret can well be such a word: SSH_KEY_NAME=validation.
_NEVER_MASKED = frozenset(
    {
        *("time", "started", "expected_end", "version", "host"),
        *("id", "ids", "run", "jobs", "salt", "base", "checks", "marker", "container", "scratch", "log"),
        *("outcome", "kind", "phase", "start", "remedy", "remedies", "applied", "check", "status"),
        *("metric", "metric_name", "keys", "stamp", "stamps", "found"),
    }
)


class DamagedRecordError(UsageError):
    """A record that cannot be read."""


def timestamp(when: datetime | None = None) -> str:
    """A time as the journal spells it. None is now."""
    return f"{when or datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%S.%fZ}"


def moment(time: str | None) -> datetime:
    """Undoes `timestamp`. None is now."""
    return datetime.fromisoformat(time.replace("Z", "+00:00")) if time else datetime.now(timezone.utc)


def masked(record: _Record, masker: Masker) -> _Record:
    """An event, or any part of one, with no secret in it."""
    return _rewritten(record, masker.text)  # type: ignore[no-any-return]


def unmasked(record: _Record, masker: Masker) -> _Record:
    """Undoes `masked`, for the secrets that this masker knows."""
    return _rewritten(record, masker.restore)  # type: ignore[no-any-return]


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, msgspec.Struct):
        names = (name for name in value.__struct_fields__ if name not in _NEVER_MASKED)
        return msgspec.structs.replace(
            value, **{name: _rewritten(getattr(value, name), rewrite) for name in names}
        )
    if isinstance(value, dict):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    if value and all(isinstance(item, str) and "\0" not in item for item in value):
        return type(value)(rewrite("\0".join(value)).split("\0"))  # as one text: `-k KEY` is two words
    return type(value)(_rewritten(item, rewrite) for item in value)


def read_events(folder: Path, kinds: Any, subject: str) -> Iterator[Any]:
    """The events of a journal, as members of the union `kinds`. Torn lines and unknown events are skipped."""
    by_tag = {kind.__struct_config__.tag: kind for kind in get_args(kinds)}
    try:
        for text in (folder / JOURNAL).read_bytes().splitlines():
            try:
                line = json.loads(text)  # unlike msgspec's, it takes the surrogates of undecodable paths
            except ValueError:
                continue
            if line.get("format", FORMAT) > FORMAT:
                raise DamagedRecordError(f"{subject} was recorded by a newer taorun; upgrade to read it")
            if kind := by_tag.get(line["event"]):
                upgrade(line)
                yield msgspec.convert(line, kind)
    except (OSError, KeyError, TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise DamagedRecordError(f"cannot read the record in {folder}: {error!r}") from None


def _line(event: Event) -> bytes:
    from structlog.processors import JSONRenderer  # a command that only reads would pay for it

    return str(JSONRenderer(sort_keys=True)(None, "", msgspec.to_builtins(event))).encode()


class JournalFile:
    """Appends events to the journal in a folder. Its lock tells readers that the writer is alive."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._fd: int | None = None
        self._unwritten = b""

    @property
    def is_on_disk(self) -> bool:
        """Whether every event so far has been written."""
        return self._fd is not None and not self._unwritten

    def lock(self) -> bool:
        """Opens the journal to add to what is there. False where another process is writing it."""
        make_private_folder(self._folder)
        self._fd = os.open(self._folder / JOURNAL, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        if not take_lock(self._fd):
            return False
        if (size := os.fstat(self._fd).st_size) and os.pread(self._fd, 1, size - 1) != b"\n":
            self._unwritten = b"\n"  # parts the next event from a line that a crash has torn
        return True

    def append(self, event: Event, *, sync: bool = True) -> None:
        """Writes an event. After an OSError, the next call goes on from the byte where this one stopped."""
        self._unwritten += _line(event) + b"\n"
        if self._fd is None:
            self._fd = self._create()
        while self._unwritten:
            self._unwritten = self._unwritten[os.write(self._fd, self._unwritten) :]
        if sync:
            os.fsync(self._fd)

    def replace_first(self, event: Event) -> None:
        """Writes over the first event, with one that is no longer: the same, with more of it masked."""
        with suppress(OSError), (self._folder / JOURNAL).open("r+b") as file:
            if len(line := _line(event)) <= (room := len(file.readline()) - 1):
                os.pwrite(file.fileno(), line.ljust(room), 0)

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.close(self._fd)

    def _create(self) -> int:
        """Makes a new journal, which gets its name only once it is locked and holds its first event."""
        make_private_folder(self._folder)
        draft = self._folder / "journal.new"
        fd = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        try:
            take_lock(fd)
            written = 0
            while b"\n" not in self._unwritten[:written]:
                written += os.write(fd, self._unwritten[written:])
            os.fsync(fd)
            draft.rename(self._folder / JOURNAL)
        except OSError:
            os.close(fd)
            raise
        self._unwritten = self._unwritten[written:]
        return fd
