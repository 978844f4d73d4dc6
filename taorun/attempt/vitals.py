"""Gathers the signs of life that `Pace` weighs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from taorun.attempt.cards import CardWatch
from taorun.attempt.checkpoints import last_change_ns
from taorun.attempt.files import GrowingFile, RewrittenFile, StatusFiles, size_of, status_paths
from taorun.attempt.output import Output
from taorun.attempt.pace import Signs
from taorun.attempt.running import RunningJob
from taorun.attempt.scores import Score
from taorun.diagnose import Progress
from taorun.host.memory import HostMemory
from taorun.host.processes import any_stopped, cpu_seconds, in_container
from taorun.tao.job import Job

if TYPE_CHECKING:
    import psutil

_BUSY_CPU = 0.05  # of one core
_FIRST_CENSUS, _LONGEST_CENSUS = 0.1, 10.0


class Vitals:
    """Made before the job starts, so that only what this attempt writes counts."""

    def __init__(self, job: Job, results: str | None, output: Output, cards: CardWatch) -> None:
        self._job, self._results, self._output, self.cards = job, results, output, cards
        paths = status_paths(job, results)
        self.status = StatusFiles(paths, map(size_of, paths))
        self.memory = HostMemory()
        outputs = job.command.output_files
        self._logs = [
            GrowingFile(path, size_of(path)) if appends else RewrittenFile(path)
            for path, appends in outputs
            if path
        ]
        # With its output where the host cannot see it, a healthy job looks like a hung one.
        self.is_blind = len(self._logs) < len(outputs)
        self._seen = self._advances()
        self._processes: set[psutil.Process] = set()
        self._census_every, self._since_census = _FIRST_CENSUS, 0.0
        self._cpu_seconds = 0.0
        self._cpu_is_busy: bool | None = None

    @property
    def progress(self) -> Progress:
        """Most PyTorch networks never print their number of epochs, so the spec's stands in."""
        progress = self._output.progress
        return progress._replace(epochs=progress.epochs or self._job.epochs)

    def read_files(self) -> None:
        self.status.read()
        for log in self._logs:
            while data := log.read():
                self._output.add(log, data)

    def take_scores(self) -> list[Score]:
        """Those since the last call. The log repeats `status.json`, so it counts only without one."""
        recorded, printed = self.status.scores, self._output.take_scores()
        self.status.scores = []
        epoch = self._output.progress.epoch
        scores = recorded if self.status.has_records else printed
        return [score._replace(epoch=score.epoch or epoch) for score in scores]

    def signs(self, running: RunningJob, seconds: float) -> Signs:
        self.read_files()
        self._since_census += seconds
        if self._since_census >= self._census_every:
            self._take_census(running)
        seen, self._seen = self._seen, self._advances()
        if advanced := seen != self._seen:
            self._output.forget_what_was_said()
        spoke = self._output.said_something_new() or (self.is_blind and self._is_busy() is not False)
        return Signs(
            advanced=advanced,
            spoke=spoke,
            busy=self._is_busy(),
            stopped=not (advanced or spoke) and any_stopped(self._processes),
            fatal=self._output.fatal_kind,
        )

    def _is_busy(self) -> bool | None:
        return self.cards.is_busy or self._cpu_is_busy

    def _advances(self) -> tuple[int, int, int]:
        return self._output.progress.advances, self.status.steps, last_change_ns(self._job, self._results)

    def _take_census(self, running: RunningJob) -> None:
        container = running.container()
        inside = in_container(container.id) if container else set()
        self._processes = running.family.members() | inside
        self.cards.claim(process.pid for process in self._processes)
        self.memory.sample()
        before, self._cpu_seconds = self._cpu_seconds, cpu_seconds(self._processes)
        is_seen = bool(inside) or not self._job.site.in_container
        self._cpu_is_busy = (
            abs(self._cpu_seconds - before) > self._since_census * _BUSY_CPU if is_seen else None
        )
        self._since_census, self._census_every = 0, min(_LONGEST_CENSUS, self._census_every * 1.25)
