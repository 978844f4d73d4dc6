"""Puts a running attempt's output, progress, scores and samples on record."""

import math
import time
from datetime import datetime, timedelta, timezone

from taorun.attempt.watch import Glimpse
from taorun.record.log import Log
from taorun.supervisor.context import Context
from taorun.supervisor.machine import image_in_log
from taorun.supervisor.status_line import status_line

_PROGRESS_EVERY = 10.0
# Samples thin out as the attempt ages, to about 2,000 in a week. Each holds the peak since the one before.
_SHORTEST_SAMPLE, _SAMPLES_PER_AGE = 1.0, 200
_OPENING = 64 << 10
_MOST_SCORES = 5000


class Recorder:
    def __init__(self, context: Context, log: Log | None) -> None:
        self._context, self._log = context, log
        self._heard = 0
        self._began = time.monotonic()
        self._progress_at = self._sampled_at = -math.inf
        self._peak_mib: int | None = None
        self._epoch: int | None = None
        self._first_turn: tuple[int, float] | None = None  # the first epoch seen to begin, and when
        self._expected_end: str | None = None

    def output(self, data: bytes) -> None:
        if self._log:
            self._log.write(data)
        if (
            self._heard < _OPENING
            and not self._context.run.machine.get("image")
            and (image := image_in_log(data))
        ):
            self._context.journal.write("machine_seen", machine={"image": image})
        self._heard += len(data)

    def note(self, text: str) -> None:
        self._context.note(text)

    def tick(self, glimpse: Glimpse) -> None:
        journal, attempt, now = self._context.journal, self._context.run.attempts[-1], time.monotonic()
        progress = glimpse.progress
        if glimpse.container and attempt.container is None:
            journal.write("attempt_progressed", container=glimpse.container.id)
        self._follow_epochs(progress.epoch, progress.epochs, now)
        if progress.epoch != attempt.epoch and now - self._progress_at > _PROGRESS_EVERY:
            self._progress_at = now
            journal.write(
                "attempt_progressed",
                epoch=progress.epoch,
                epochs=progress.epochs,
                expected_end=self._expected_end,
            )
        for score in glimpse.scores[-max(1, _MOST_SCORES - len(attempt.scores)) :]:
            journal.write("scored", **score._asdict(), higher_is_better=score.higher_is_better)
        self._sample(glimpse, now)
        if self._context.options.quiet and not glimpse.is_last:
            self._context.console.show_status(status_line(attempt.number, glimpse, self._expected_end))
        self._context.tell_nvml_troubles()

    def _follow_epochs(self, epoch: int | None, epochs: int | None, now: float) -> None:
        if epoch is None or epoch == self._epoch:
            return
        # The first epoch seen is no measure: it holds the start-up, or was resumed half done.
        if self._epoch is not None and self._first_turn is None:
            self._first_turn = epoch, now
        elif self._first_turn and epochs and epoch > self._first_turn[0]:
            pace = (now - self._first_turn[1]) / (epoch - self._first_turn[0])
            left = timedelta(seconds=min(pace * (epochs - epoch + 1), 1e9))
            self._expected_end = f"{datetime.now(timezone.utc) + left:%Y-%m-%dT%H:%M:%S.%fZ}"
        self._epoch = epoch

    def _sample(self, glimpse: Glimpse, now: float) -> None:
        if glimpse.gpu_mib is not None:
            self._peak_mib = max(self._peak_mib or 0, glimpse.gpu_mib)
        loss = glimpse.progress.loss
        is_due = now - self._sampled_at >= max(_SHORTEST_SAMPLE, (now - self._began) / _SAMPLES_PER_AGE)
        if (is_due or glimpse.is_last) and (loss is not None or self._peak_mib is not None):
            loss = loss if loss is not None and math.isfinite(loss) else None  # JSON has no NaN
            self._context.journal.write(
                "sampled", epoch=glimpse.progress.epoch, loss=loss, gpu_mib=self._peak_mib
            )
            self._sampled_at, self._peak_mib = now, None
