"""The records folder: one folder a run."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from taorun.errors import UsageError
from taorun.files import is_locked, take_lock
from taorun.record.brief import Brief, brief_at_end, brief_of
from taorun.record.run import FORMAT, Run

JOURNAL = "journal.jsonl"


class DamagedRecordError(UsageError):
    pass


def records_home() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111
    return Path(os.path.expanduser(os.environ.get("TAORUN_HOME") or state / "taorun")).absolute()  # noqa: PTH111


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = home or records_home()

    def folder(self, run_id: str) -> Path:
        return self.home / "runs" / run_id

    def ids(self) -> list[str]:
        # Plain strings: with 10,000 runs, path objects would cost more than the disk.
        runs = str(self.home / "runs")
        try:
            return [each for each in os.listdir(runs) if os.access(f"{runs}/{each}/{JOURNAL}", os.F_OK)]  # noqa: PTH208
        except OSError:
            return []

    def read(self, run_id: str) -> Run:
        folder = self.folder(run_id)
        run = Run(run_id)
        try:
            # Asked first: a run that ends between the two would otherwise look lost.
            is_supervised = is_locked(folder / JOURNAL)
            for line in (folder / JOURNAL).read_bytes().splitlines():
                try:
                    event = json.loads(line)
                except ValueError:
                    continue  # torn by a power cut or a full disk
                if event.get("format", FORMAT) > FORMAT:
                    raise DamagedRecordError(
                        f"run {run_id} was recorded by a newer taorun; upgrade to read it"
                    )
                run.apply(event, folder)
        except (OSError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise DamagedRecordError(f"cannot read the record in {folder}: {error!r}") from None
        if run.started is None:
            raise DamagedRecordError(f"cannot read the record in {folder}: its first event is missing")
        if not is_supervised:
            run.mark_lost()
        return run

    def briefs(self) -> list[Brief]:
        """Of every run, newest first."""
        runs = self.home / "runs"
        briefs = [brief_at_end(f"{runs}/{each}/{JOURNAL}", each) or self._brief(each) for each in self.ids()]
        return sorted(briefs, key=lambda brief: brief.started, reverse=True)

    def find(self, wanted: str | None) -> Run:
        """By id, by name (the newest of that name), by a unique start of an id, or else the newest."""
        ids = self.ids()
        if wanted in ids and wanted:
            return self.read(wanted)
        if brief := next((brief for brief in self.briefs() if wanted in (None, brief.name)), None):
            return self.read(brief.id)
        if wanted is None:
            raise UsageError(f"there are no runs in {self.home} yet; try taorun demo")
        fitting = sorted(run_id for run_id in ids if run_id.startswith(wanted))
        if len(fitting) > 1:
            raise UsageError(f'"{wanted}" starts several ids: {", ".join(fitting[:5])}')
        if not fitting:
            raise UsageError(f'no run has the id or name "{wanted}"; see taorun runs')
        return self.read(fitting[0])

    def age(self, run_id: str) -> float:
        """Seconds since its last event."""
        return time.time() - (self.folder(run_id) / JOURNAL).stat().st_mtime

    def remove(self, run_id: str) -> None:
        shutil.rmtree(self.folder(run_id))

    def _brief(self, run_id: str) -> Brief:
        try:
            return brief_of(self.read(run_id))
        except (DamagedRecordError, KeyError, TypeError):
            return Brief(run_id, "damaged")

    @contextmanager
    def claim(self, results: Path | None, run_id: str, vet: Callable[[str], None]) -> Iterator[None]:
        """Keeps other runs off a results folder. `vet` gets the id of the run that had it last."""
        fd = None
        with suppress(OSError):
            if results is not None:
                make_private_folder(self.home / "claims")
                name = hashlib.sha256(os.fsencode(os.path.realpath(results))).hexdigest()[:32]
                fd = os.open(self.home / "claims" / name, os.O_RDWR | os.O_CREAT, 0o600)
        if fd is None:
            yield
            return
        try:
            is_free = take_lock(fd)
            holder = os.pread(fd, 64, 0).decode(errors="replace").strip()
            if not is_free:
                raise UsageError(
                    f"run {holder} is still writing to {results}; wait for it, end it "
                    f"(taorun cancel {holder}), or choose another results folder"
                )
            if holder != run_id and holder in self.ids():
                vet(holder)
            with suppress(OSError):
                os.pwrite(fd, run_id.encode().ljust(64), 0)
            yield
        finally:
            os.close(fd)
