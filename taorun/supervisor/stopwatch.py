"""Times the steps of a short start, and tells when it has shown enough."""

import math
import time
from itertools import pairwise
from statistics import median

from taorun.diagnose import Progress

STEPS = 20
_WORTH_WAITING = 20.0  # seconds, for the end of an epoch or of a validation
_LONGEST_TRAINING = 300.0


class Stopwatch:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._steps: dict[int, float] = {}  # when each step was first seen
        self._validation: list[float] = []  # the first and the latest sight of it, after those
        self._latest = Progress()

    def see(self, progress: Progress) -> None:
        now, before, self._latest = time.monotonic(), self._latest, progress
        if self._steps and "validation" in (progress.phase, before.phase):
            self._validation[1:] = [now] if self._validation else [now, now]
        elif progress.phase == "training" and progress.step is not None and (progress.epoch or 1) <= 2:
            self._steps.setdefault(progress.step, now)

    def has_seen_enough(self) -> bool:
        if self._latest.phase == "validation":
            return self.validation_seconds > _WORTH_WAITING
        if self._latest.phase != "training" or (pace := self.seconds_per_step) is None:
            return False
        step, took = max(self._steps), time.monotonic() - min(self._steps.values())
        left = ((self.steps_per_epoch or math.inf) - step) * pace
        if not 0 < left < math.inf:  # an epoch of unknown length, or one that is over, gets its time
            return took > _LONGEST_TRAINING or (step > 3 * STEPS and left > 0 and took > _WORTH_WAITING)
        return (self._latest.epoch or 1) > 1 or (
            left > _WORTH_WAITING and (step > 2 * STEPS or took > _LONGEST_TRAINING)
        )

    @property
    def seconds_per_step(self) -> float | None:
        """The median, less the first steps, in which the framework still tunes itself."""
        seen = sorted(self._steps.items())
        seen = seen[len(seen) // 4 :]
        # Output comes in bursts, so each sample spans several steps.
        spans = pairwise(seen[:: max(len(seen) // 4, 1)])
        paces = [(end - start) / (last - first) for (first, start), (last, end) in spans if end >= start]
        return median(paces) if paces else None

    @property
    def steps(self) -> int:
        return max(self._steps, default=0)

    @property
    def steps_per_epoch(self) -> int | None:
        return self._latest.steps_per_epoch

    @property
    def start_seconds(self) -> float:
        return min(self._steps.values(), default=self._began) - self._began

    @property
    def has_validated(self) -> bool:
        return bool(self._validation)

    @property
    def validation_seconds(self) -> float:
        return self._validation[-1] - self._validation[0] if self._validation else 0
