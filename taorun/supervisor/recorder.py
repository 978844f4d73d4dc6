"""Puts a running attempt's output, progress, scores and samples on record."""

import math
import time
from datetime import datetime, timedelta, timezone

from msgspec import structs

from taorun.diagnose import Progress
from taorun.journal.events import AttemptProgressed, EpochEnded, MachineSeen, Sampled, Scored
from taorun.journal.file import timestamp
from taorun.journal.last_step import LastStep, write_last_step
from taorun.journal.log import Log
from taorun.report.wording import duration, seconds_between
from taorun.runtime.containers import Container
from taorun.supervisor.activity import Activity
from taorun.supervisor.context import Context
from taorun.tao.scores import is_higher_better

_PROGRESS_EVERY = 10.0
# Samples thin out as the attempt ages, to about 2,000 in a week. Each holds the peak since the one before.
_SHORTEST_SAMPLE, _SAMPLES_PER_AGE = 1.0, 200
_OPENING = 64 << 10
_MOST_SCORES = _MOST_EPOCHS = 5000


class Recorder:
    """Writes a running attempt's log, and the events of its progress."""

    def __init__(self, context: Context, log: Log | None) -> None:
        self._context, self._log = context, log
        self._heard = 0
        self._began = time.monotonic()
        self._progress_at = self._sampled_at = -math.inf
        self._peak_mib: int | None = None
        self._epoch: int | None = None
        self._first_turn: tuple[int, float] | None = None  # the first epoch seen to begin, and when
        self._expected_end: str | None = None
        self._epoch_ends: dict[int, EpochEnded] = {}
        self._epochs_seen: tuple[int | None, int] = None, 0  # the log's latest, and how many status.json has
        self._steps = 0, 0  # in the output and in status.json

    def add_output(self, data: bytes) -> None:
        if self._log:
            self._log.write(data)
        if self._heard < _OPENING and not self._context.run.machine.get("image"):
            for runtime in self._context.request.command.runtimes:
                if image := runtime.image_in_log(data):
                    self._context.journal.record(MachineSeen({"image": image}))
                    self._list_folder_at_last()
        self._heard += len(data)

    def record(self, activity: Activity, container: Container | None, *, is_last: bool = False) -> None:
        """Records what is new since the last tick."""
        journal, attempt, now = self._context.journal, self._context.run.attempts[-1], time.monotonic()
        progress, gpu_mib = activity.progress, None if is_last else activity.gpus.used_mib
        if container and attempt.container != container.id:  # a script may start one after another
            journal.record(AttemptProgressed(container=container.id))
        self._estimate_end(progress.epoch, progress.epochs, now)
        if progress.epoch != attempt.epoch and now - self._progress_at > _PROGRESS_EVERY:
            self._progress_at = now
            journal.record(
                AttemptProgressed(
                    epoch=progress.epoch, epochs=progress.epochs, expected_end=self._expected_end
                )
            )
        for score in activity.take_scores()[-max(1, _MOST_SCORES - len(attempt.scores)) :]:
            journal.record(Scored(score.name, score.value, score.epoch, is_higher_better(score.name)))
        self._record_epochs(activity, is_last=is_last)
        self._sample(progress, gpu_mib, now, is_last=is_last)
        if (steps := (progress.advances, activity.status.steps)) != self._steps:
            self._steps = steps
            epoch = progress.epoch or activity.status.epoch
            write_last_step(self._context.run, LastStep(timestamp(), epoch, progress.loss))
        if self._context.request.options.quiet and not is_last:
            self._context.console.show_status(
                _status_line(attempt.number, progress, gpu_mib, self._expected_end)
            )
        self._context.note_nvml_troubles()

    def _list_folder_at_last(self) -> None:
        """A folder that only root can read takes the image to list. The job has not started yet."""
        setup = self._context.run.attempts[-1].setup
        if setup.found is None and (listing := self._context.list_folder(setup.start_point.results)):
            found = tuple(sorted(listing.stamps))
            self._context.journal.record(AttemptProgressed(setup=structs.replace(setup, found=found)))

    def _estimate_end(self, epoch: int | None, epochs: int | None, now: float) -> None:
        if epoch is None or epoch == self._epoch:
            return
        # The first epoch seen is no measure: it holds the start-up, or was resumed half done.
        if self._epoch is not None and self._first_turn is None:
            self._first_turn = epoch, now
        elif self._first_turn and epochs and epoch > self._first_turn[0]:
            pace = (now - self._first_turn[1]) / (epoch - self._first_turn[0])
            left = timedelta(seconds=min(pace * (epochs - epoch + 1), 1e9))
            self._expected_end = timestamp(datetime.now(timezone.utc) + left)
        self._epoch = epoch

    def _record_epochs(self, activity: Activity, *, is_last: bool) -> None:
        """Records each epoch's loss: its mean where `status.json` has that, and else the last one printed."""
        scanner, status = activity.output.scanner, activity.status
        seen = scanner.progress.epoch, len(status.losses)
        if not self._context.job.trains or (seen == self._epochs_seen and not is_last):
            return
        self._epochs_seen, steps = seen, scanner.finite_steps
        progress = activity.progress
        is_whole = is_last and (not progress.is_partway or progress.step == progress.steps_per_epoch)
        under_way = (progress.epoch or 0) + is_whole
        printed = {epoch: loss for epoch, loss in scanner.epoch_losses.items() if epoch < under_way}
        for epoch, loss in sorted((printed | status.losses).items()):
            end = EpochEnded(epoch, _finite(loss), steps.get(epoch))
            if 0 < epoch <= _MOST_EPOCHS and self._epoch_ends.get(epoch) != end:
                self._epoch_ends[epoch] = end
                self._context.journal.record(end)

    def _sample(self, progress: Progress, gpu_mib: int | None, now: float, *, is_last: bool) -> None:
        if gpu_mib is not None:
            self._peak_mib = max(self._peak_mib or 0, gpu_mib)
        loss = progress.loss
        is_due = now - self._sampled_at >= max(_SHORTEST_SAMPLE, (now - self._began) / _SAMPLES_PER_AGE)
        if (is_due or is_last) and (loss is not None or self._peak_mib is not None):
            self._context.journal.record(Sampled(progress.epoch, _finite(loss), self._peak_mib))
            self._sampled_at, self._peak_mib = now, None


def _finite(loss: float | None) -> float | None:
    return loss if loss is not None and math.isfinite(loss) else None  # JSON has no NaN


def _status_line(attempt: int, progress: Progress, gpu_mib: int | None, expected_end: str | None) -> str:
    """What --quiet shows in place of the job's output."""
    parts = [f"attempt {attempt}"]
    if progress.epoch:
        parts.append(f"epoch {progress.epoch}" + (f"/{progress.epochs}" if progress.epochs else ""))
    else:
        parts.append("starting" if progress.step is None else f"step {progress.step}")
    if progress.loss is not None:
        parts.append(f"loss {progress.loss:.4g}")
    if gpu_mib is not None:
        parts.append(f"GPU {gpu_mib} MiB")
    if expected_end:
        parts.append(f"{duration(seconds_between(None, expected_end))} left")
    return ", ".join(parts)
