"""What a running attempt is doing, from its output, its files, its processes and its GPUs."""

from dataclasses import replace

import psutil

from taorun.diagnose import Progress
from taorun.files import GrowingFile, RewrittenFile, size_of
from taorun.host.memory import HostMemory
from taorun.host.processes import any_stopped, cpu_seconds, in_container
from taorun.journal.events import Setup
from taorun.runtime.command import Command
from taorun.runtime.running import RunningJob
from taorun.supervisor.gpu_watch import GpuWatch
from taorun.supervisor.hang_detector import SignsOfLife
from taorun.supervisor.output import Output
from taorun.tao.checkpoints import last_change_ns
from taorun.tao.job import Job
from taorun.tao.scores import Score
from taorun.tao.status import Status, StatusReader

_BUSY_CPU = 0.05  # of one core
_FIRST_POLL, _LONGEST_POLL = 0.1, 10.0  # of its processes


class Activity:
    """Follows an attempt. It is made before the job starts, so that only what this attempt writes counts."""

    def __init__(self, job: Job, command: Command, setup: Setup, output: Output, gpus: GpuWatch) -> None:
        self._job, self._results, self.output, self.gpus = job, setup.start_point.results, output, gpus
        self.status = Status(StatusReader(job.to_host(self._results), setup.status_sizes))
        self.memory = HostMemory()
        outputs = command.output_files(job)
        self._logs = [
            GrowingFile(each.path, size_of(each.path)) if each.appends else RewrittenFile(each.path)
            for each in outputs
            if each.path
        ]
        # With its output where the host cannot see it, a healthy job looks like a hung one.
        self._is_blind = len(self._logs) < len(outputs)
        self._seen = self._advances()
        self._processes: set[psutil.Process] = set()
        self._poll_every, self._since_poll = _FIRST_POLL, 0.0
        self._cpu_seconds = 0.0
        self._cpu_is_busy: bool | None = None

    @property
    def progress(self) -> Progress:
        """Its progress. Most PyTorch networks never print their number of epochs, so the spec's stands in."""
        progress = self.output.scanner.progress
        return replace(progress, epochs=progress.epochs or self._job.epochs)

    def read_files(self) -> None:
        self.status.update()
        for log in self._logs:
            while data := log.read():
                self.output.add(log, data)

    def take_scores(self) -> list[Score]:
        """The scores since the last call. The log repeats `status.json`, so it counts only without one."""
        recorded, printed = self.status.take_scores(), self.output.take_scores()
        epoch = self.output.scanner.progress.epoch
        scores = recorded if self.status.has_records else printed
        return [replace(score, epoch=score.epoch or epoch) for score in scores]

    def signs_of_life(self, running: RunningJob, seconds: float) -> SignsOfLife:
        """What it has done in the seconds since the last call."""
        self.read_files()
        self._since_poll += seconds
        if self._since_poll >= self._poll_every:
            self._poll_processes(running)
        seen, self._seen = self._seen, self._advances()
        if advanced := seen != self._seen:
            self.output.forget_what_was_said()
        spoke = self.output.said_something_new() or (self._is_blind and self._is_busy() is not False)
        return SignsOfLife(
            advanced=advanced,
            spoke=spoke,
            busy=self._is_busy(),
            stopped=not (advanced or spoke) and any_stopped(self._processes),
            fatal=fatal.kind if (fatal := self.output.scanner.fatal) else None,
        )

    def _is_busy(self) -> bool | None:
        return self.gpus.is_busy or self._cpu_is_busy

    def _advances(self) -> tuple[int, int, int]:
        return (
            self.output.scanner.progress.advances,
            self.status.steps,
            last_change_ns(self._job, self._results),
        )

    def _poll_processes(self, running: RunningJob) -> None:
        container = running.container()
        inside = in_container(container.id) if container else set()
        self._processes = running.processes.members() | inside
        self.gpus.claim(process.pid for process in self._processes)
        self.memory.sample()
        before, self._cpu_seconds = self._cpu_seconds, cpu_seconds(self._processes)
        is_seen = bool(inside) or not self._job.site.in_container
        self._cpu_is_busy = (
            abs(self._cpu_seconds - before) > self._since_poll * _BUSY_CPU if is_seen else None
        )
        self._since_poll, self._poll_every = 0, min(_LONGEST_POLL, self._poll_every * 1.25)
