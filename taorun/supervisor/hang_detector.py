"""Only a dead job is ended.

Steps, a rising count, new files and a busy CPU or GPU are signs of life, at any stage. A fatal line is final
once all of them have stopped. A job that is busy without any progress is a hang, after the longer limit.
Pure: time is passed in.
"""

from dataclasses import dataclass
from typing import Literal

# Loading data and building a graph can take long, and say nothing.
_QUIET_AT_START, _QUIET_IN_TRAINING = 1800.0, 600.0
_TIMES_LONGEST_GAP = 5
# A first validation may be long, silent and busy. So is a collective deadlock: only time tells them apart.
_TIMES_WHEN_BUSY = 6
# A longer tick means that taorun itself was not running: a suspended laptop, or Ctrl-Z.
_LONGEST_TICK = 3.0


@dataclass(frozen=True)
class SignsOfLife:
    """What was seen since the last tick."""

    advanced: bool = False  # a step with a finite loss, or one of a validation
    went_on: bool = False  # a file, a status record, a rising count, or output other than the same complaint
    busy: bool | None = None  # CPU or GPU at work; None where neither can be seen
    stopped: bool = False
    fatal: bool = False  # there was a fatal line, and no step since
    has_diverged: bool = False  # that line is a NaN in training, after which a job only looks alive
    others_may_spin: bool = False  # that line ends a rank, and the other ranks wait for it at full load


class HangDetector:
    """Counts the time since each sign of life, against limits that it learns from the job."""

    def __init__(self, grace: float, hang_timeout: float | None) -> None:
        self._grace, self._hang_timeout = grace, hang_timeout
        self.quiet = 0.0  # since any sign of life
        self._since_advance = 0.0
        self._idle = 0.0  # quiet, with CPU and GPU at rest
        self._since_fatal = 0.0
        self._longest_quiet = 0.0
        self._usual_gap = 0.0  # between advances; a long one is forgotten slowly
        self._has_advanced = False

    def tick(self, seconds: float, signs: SignsOfLife) -> Literal["fatal", "hang"] | None:
        """Why the job should be ended now, if it should."""
        seconds = 0 if signs.stopped else min(seconds, _LONGEST_TICK)
        self.quiet += seconds
        self._since_advance += seconds
        self._idle = self._idle + seconds if signs.busy is False else 0
        self._since_fatal = self._since_fatal + seconds if signs.fatal else 0
        if signs.advanced and not signs.has_diverged:
            if self._has_advanced:
                self._usual_gap = max(self._since_advance, self._usual_gap * 0.9)
            self._has_advanced, self._since_advance, self._since_fatal = True, 0, 0
        # A library may print an error and carry on, with no step for minutes.
        if (signs.went_on or (signs.busy and not signs.others_may_spin)) and not signs.has_diverged:
            self._since_fatal = 0
        if signs.advanced or signs.went_on:
            if self._has_advanced:
                self._longest_quiet = max(self._longest_quiet, self.quiet)
            self.quiet = self._idle = 0

        # A job that reports once a minute must get the time to show that it goes on.
        if signs.fatal and self._since_fatal > max(self._grace, 2 * self._usual_gap):
            return "fatal"
        return "hang" if self._is_hung() else None

    def restart(self) -> None:
        self.quiet = self._idle = self._since_fatal = 0

    def _is_hung(self) -> bool:
        if self._hang_timeout is not None:
            return self.quiet > self._hang_timeout
        floor = _QUIET_IN_TRAINING if self._has_advanced else _QUIET_AT_START
        learned = self._longest_quiet * _TIMES_LONGEST_GAP
        return self._idle > max(floor, learned) or self.quiet > max(floor * _TIMES_WHEN_BUSY, learned)
