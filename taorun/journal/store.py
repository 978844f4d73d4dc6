"""The records folder: finding, reading and removing runs, and their claims on results folders."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from taorun.errors import UsageError
from taorun.files import is_locked, make_private_folder, take_lock
from taorun.journal.brief import brief_of
from taorun.journal.events import FORMAT, Brief, RunEvent
from taorun.journal.file import JOURNAL, DamagedRecordError, read_events
from taorun.journal.state import Run, abandoned, fold
from taorun.journal.steps import split_step_id, step_number, with_steps
from taorun.plan import TRAININGS
from taorun.variables import SCRIPT_ID

SCRIPT_LOG = "output.log"  # in a script's record
_LONGEST_LAST_EVENT = 8192
_ID_WIDTH, _MOST_HOLDERS = 64, 50  # in a claim
# Beside the journal, since a notification may fail after the journal's last event.
_UNDELIVERED = "undelivered.txt"


class _LastEvent(msgspec.Struct):
    brief: Brief
    format: int = FORMAT


_LAST_EVENT = msgspec.json.Decoder(_LastEvent)


def records_home() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111
    return Path(os.path.expanduser(os.environ.get("TAORUN_HOME") or state / "taorun")).absolute()  # noqa: PTH111


def note_undelivered(record: Path, text: str) -> None:
    """Adds a line about a failed notification to a run's notes. Needs no lock, and never raises."""
    with suppress(OSError), (record / _UNDELIVERED).open("a", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(f"{text}\n")


def is_listed(brief: Brief) -> bool:
    """Whether `runs` lists it, and it can be the default run: it has a training, or may yet come to one."""
    is_script = brief.action is None or brief.steps > 0
    return brief.action in TRAININGS or (is_script and brief.outcome in ("running", "lost"))


class Store:
    """The recorded runs, a folder each. What it gives has its secrets masked."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = home or records_home()

    def folder(self, run_id: str) -> Path:
        if step := split_step_id(run_id):
            return self.home / "runs" / step[0] / "steps" / run_id
        return self.home / "runs" / run_id

    def ids(self) -> list[str]:
        with suppress(OSError), os.scandir(self.home / "runs") as folders:
            return [each.name for each in folders if os.path.lexists(f"{each.path}/{JOURNAL}")]
        return []

    def has(self, run_id: str) -> bool:
        return os.path.exists(self.folder(run_id) / JOURNAL)  # noqa: PTH110 - never raises

    def read(self, run_id: str) -> Run:
        folder = self.folder(run_id)
        try:
            # Asked first: a run that ends between the two would otherwise look lost.
            is_supervised = is_locked(folder / JOURNAL)
        except OSError as error:
            raise DamagedRecordError(f"cannot read the record in {folder}: {error!r}") from None
        run = fold(Run(run_id, folder), read_events(folder, RunEvent, f"run {run_id}"))
        if run.started is None:
            raise DamagedRecordError(f"cannot read the record in {folder}: its first event is missing")
        with suppress(OSError):
            undelivered = (folder / _UNDELIVERED).read_text("utf-8", errors="replace").splitlines()
            run = replace(run, notes=(*run.notes, *dict.fromkeys(undelivered)))
        run = run if is_supervised else abandoned(run)
        return with_steps(run, self.steps(run_id)) if run.is_script else run

    def steps(self, script_id: str) -> list[Run]:
        """A script's steps, in the order in which they began."""
        return list(self.readable(self._step_ids(script_id)))

    def last_step(self, script_id: str) -> Run | None:
        return next(self.readable(reversed(self._step_ids(script_id))), None)

    def as_trained(self, run: Run) -> Run:
        """For a step that was skipped, the run that had done it, while that is on record."""
        return next(self.readable([run.same_as] if run.same_as else []), run)

    def briefs(self) -> list[Brief]:
        """Every run in brief, newest first."""
        return sorted(map(self._brief, self.ids()), key=lambda brief: brief.started, reverse=True)

    def whole_brief(self, run_id: str) -> Brief:
        """A run's brief, from all of its record."""
        try:
            return brief_of(self.read(run_id))
        except DamagedRecordError:
            return Brief(run_id, "damaged")

    def find(self, wanted: str | None) -> Run:
        """A run by id, by name (the newest of that name), or by a unique start of an id.

        None is the newest that trains. Inside a script, that script's own steps come first.
        """
        ids = self.ids()
        if wanted and (wanted in ids or (split_step_id(wanted) and self.has(wanted))):
            return self.read(wanted)
        if step := self._find_step(filter(ids.__contains__, [os.environ.get(SCRIPT_ID, "")]), wanted):
            return step
        briefs = self.briefs()
        if brief := next(
            (each for each in briefs if (each.name == wanted if wanted else is_listed(each))), None
        ):
            return self.read(brief.id)
        if wanted is None and briefs:
            raise UsageError("no run has a training; name one of those in taorun runs --all")
        if wanted is None:
            raise UsageError(f"there are no runs in {self.home} yet; try taorun demo")
        fitting = sorted(run_id for run_id in ids if run_id.startswith(wanted))
        if len(fitting) > 1:
            raise UsageError(f'"{wanted}" starts several ids: {", ".join(fitting[:5])}')
        if not fitting and (step := self._find_step((each.id for each in briefs if each.steps), wanted)):
            return step
        if not fitting:
            raise UsageError(f'no run has the id or name "{wanted}"; see taorun runs')
        return self.read(fitting[0])

    def age(self, run_id: str) -> float:
        """Seconds since its last event."""
        return time.time() - (self.folder(run_id) / JOURNAL).stat().st_mtime

    def size(self, run_id: str) -> int:
        """Of its journal, or 0 where that has just been removed."""
        with suppress(OSError):
            return os.stat(self._journal(run_id)).st_size  # noqa: PTH116
        return 0

    def remove(self, run_id: str) -> None:
        shutil.rmtree(self.folder(run_id))

    @contextmanager
    def claim(self, results: Path | None, run_id: str, vet: Callable[[str], None]) -> Iterator[list[str]]:
        """Keeps other runs off a results folder. Gives the ids of those that had it, the latest first.

        `vet` gets the latest, if that is another run, and may refuse.
        """
        fd = None
        with suppress(OSError):
            if results is not None:
                make_private_folder(self.home / "claims")
                fd = os.open(self._claim_file(results), os.O_RDWR | os.O_CREAT, 0o600)
        if fd is None:
            yield []
            return
        try:
            is_free = take_lock(fd)
            holders = _ids_in(os.pread(fd, _ID_WIDTH * _MOST_HOLDERS, 0))
            holder = holders[0] if holders else ""
            if not is_free:
                raise UsageError(
                    f"run {holder} is still writing to {results}; wait for it, end it "
                    f"(taorun cancel {holder}), or choose another results folder"
                )
            if holder != run_id and holder and self.has(holder):
                vet(holder)
            with suppress(OSError):
                ids = [run_id, *holders[holder == run_id : _MOST_HOLDERS - 1]]
                os.pwrite(fd, b"".join(each.encode().ljust(_ID_WIDTH) for each in ids), 0)
            yield holders
        finally:
            os.close(fd)

    def holders(self, results: Path) -> list[str]:
        """The ids of the runs that have had a results folder, the latest first."""
        with suppress(OSError):
            return _ids_in(self._claim_file(results).read_bytes())
        return []

    def readable(self, ids: Iterable[str]) -> Iterator[Run]:
        """Those of these runs whose records are still there, and whole."""
        for run_id in ids:
            with suppress(DamagedRecordError):
                yield self.read(run_id)

    def _step_ids(self, script_id: str) -> list[str]:
        ids = (journal.parent.name for journal in self.folder(script_id).glob(f"steps/*/{JOURNAL}"))
        return sorted(filter(split_step_id, ids), key=step_number)

    def _find_step(self, script_ids: Iterable[str], name: str | None) -> Run | None:
        """The newest step of that name, or without a name the newest that trains."""
        steps = (step for script_id in script_ids for step in reversed(self.steps(script_id)))
        return next((step for step in steps if (step.name == name if name else step.trains)), None)

    def _claim_file(self, results: Path) -> Path:
        return self.home / "claims" / hashlib.sha256(os.fsencode(os.path.realpath(results))).hexdigest()[:32]

    def _journal(self, run_id: str) -> str:
        """As text: making a Path for each of thousands of runs would double the time of their list."""
        return f"{self.home}/runs/{run_id}/{JOURNAL}"

    def _brief(self, run_id: str) -> Brief:
        journal = self._journal(run_id)
        with suppress(OSError, ValueError, RecursionError), open(journal, "rb", buffering=0) as file:  # noqa: PTH123
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_LAST_EVENT))
            last = _LAST_EVENT.decode(file.read().rstrip(b"\n").rpartition(b"\n")[2])
            if last.format == FORMAT:
                return msgspec.structs.replace(last.brief, id=run_id)
        return self.whole_brief(run_id)


def _ids_in(claim: bytes) -> list[str]:
    return claim.decode(errors="replace").replace("\0", " ").split()  # a power cut can leave zeros
