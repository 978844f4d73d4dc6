"""How far a sweep is, in a line."""

import time
from collections import Counter
from collections.abc import Collection
from statistics import fmean

from taorun.journal.brief import seconds_taken
from taorun.journal.state import Run
from taorun.journal.sweep import Trial, TrialResult
from taorun.report.wording import duration, seconds_between
from taorun.sweeps.ranking import read_run

_MOST_READ = 64  # of the running trials' records, for one line


class SweepProgress:
    def __init__(self, done: int, failed: int, *, has_queue: bool) -> None:
        self._has_queue = has_queue
        self.ended = Counter(done=done, failed=failed)
        self._lengths: list[float] = []
        self.told_at = time.monotonic()

    def count(self, result: TrialResult, run: Run | None) -> None:
        if result.is_finished:
            self.ended["done"] += 1
            self._lengths += [seconds_taken(run)] if run else []
        elif result.outcome not in ("cancelled", "pending"):
            self.ended["failed"] += 1

    def line(self, started: Collection[Trial], total: int) -> str:
        self.told_at = time.monotonic()
        done, failed = self.ended["done"], self.ended["failed"]
        runs = [read_run(trial) for trial in list(started)[:_MOST_READ]]
        live = [run for run in runs if run and run.outcome == "running" and run.attempts]
        state = "queued or running" if self._has_queue else "running"
        parts = [f"{done} of {total} done", f"{len(started)} {state}", f"{failed} failed"]
        lengths = self._lengths or [
            seconds_between(run.started, end) for run in live if (end := run.attempts[-1].expected_end)
        ]
        if lengths and (left := total - done - failed):
            length = fmean(lengths)
            work = left * length - sum(min(seconds_taken(run), length) for run in live)
            lanes = max(1, len(live) if self._has_queue else len(started))
            parts.append(f"about {duration(work / lanes)} left")
        return ", ".join(parts)
