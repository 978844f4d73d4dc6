"""The sweep's loop, and its two parts that vary: where trials come from, and where they run."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.journal.sweep import SweepJournal, Trial, TrialEnded, TrialPruned, TrialResult
from taorun.report.tables import outcome_text, values_text
from taorun.report.wording import counted, score
from taorun.sweeps.failures import HITS_EVERY_TRIAL
from taorun.sweeps.progress import SweepProgress
from taorun.sweeps.ranking import read_run, result_of, row_of

Event = dict[str, Any]
_SHORTEST_TICK, _LONGEST_TICK = 0.05, 2.0
_LOOK_EVERY = 0.25  # so that a freed GPU does not stand idle for a long tick
_TELL_EVERY = 600.0
_TIME_TO_END = 300.0
_MOST_NAMED = 8  # of trials that start together


class TrialSource(Protocol):
    """Where trials come from: a grid or a search."""

    @property
    def waiting(self) -> int:
        """How many trials are still to start."""

    def take(self) -> Trial | None:
        """The next trial, or None where there is none for now."""

    def claim(self, trial: Trial) -> None:
        """Takes this very trial, which is running already."""

    def is_hopeless(self, trial: Trial) -> bool:
        """Whether a running trial is too weak to go on."""

    def settle(self, trial: Trial, result: TrialResult) -> str | None:
        """Hears how a trial ended. Returns why the sweep cannot go on, if it cannot."""


@dataclass(frozen=True)
class EndedTrial:
    trial: Trial
    trouble: str | None  # why its supervisor refused or broke down


class Pool(Protocol):
    """Where trials run: this machine or Slurm."""

    @property
    def running(self) -> Collection[Trial]: ...

    @property
    def is_idle(self) -> bool:
        """Whether it holds no trial, running or about to."""

    def recover(self, source: TrialSource, unfinished: list[Trial]) -> None:
        """Deals with what an earlier start of the sweep has left running."""

    def fill(self, source: TrialSource) -> Iterator[Trial]:
        """Starts as many as there is room for."""

    def collect(self) -> list[EndedTrial]:
        """The trials that have ended since the last call."""

    def has_news(self) -> bool:
        """Whether `collect` or `fill` is known to have work. It is asked often, so it must be cheap."""

    def cancel(self, trials: Collection[Trial]) -> None: ...

    def close(self) -> None: ...

    def retire_gpus(self, trial: Trial) -> bool:
        """Keeps later trials off this one's GPUs. Returns whether any others are left."""


class Grid:
    """A source of trials that are all known at the start."""

    def __init__(self, trials: list[Trial]) -> None:
        self._queue = {trial.id: trial for trial in reversed(trials)}

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def take(self) -> Trial | None:
        return self._queue.popitem()[1] if self._queue else None

    def claim(self, trial: Trial) -> None:
        del self._queue[trial.id]

    def is_hopeless(self, trial: Trial) -> bool:
        return False

    def settle(self, trial: Trial, result: TrialResult) -> None:
        return None


@dataclass
class Scheduler:
    """Moves trials from a source to a pool, and records their ends."""

    journal: SweepJournal
    source: TrialSource
    pool: Pool
    progress: SweepProgress
    console: Console
    on_event: Callable[[Event], None]
    _stop_reason: str | None = None

    def run(self) -> str | None:
        """Runs the sweep, and returns the cause that ended it early, if one did. No trial outlives it."""
        tick = _SHORTEST_TICK
        try:
            while not self.console.signals.cancelled_by:
                has_ended = self._collect()
                if self._stop_reason:
                    break
                has_started = self._start()
                if self.pool.is_idle and not self.source.waiting:
                    break
                self._prune()
                if has_ended or has_started or time.monotonic() - self.progress.told_at > _TELL_EVERY:
                    self._tell_progress()
                tick = _SHORTEST_TICK if has_ended or has_started else min(tick * 1.02, _LONGEST_TICK)
                self.console.wait(tick, until=self.pool.has_news, every=_LOOK_EVERY)
        except UsageError as error:
            self._stop_reason = str(error)
        finally:
            self._cancel_the_rest()
        return self._stop_reason

    def _start(self) -> bool:
        started = list(self.pool.fill(self.source))
        for trial in started:
            self._tell(
                "trial_started", trial, f"starts: {values_text(trial.values)}", len(started) <= _MOST_NAMED
            )
        return bool(started)

    def _collect(self) -> bool:
        endings = self.pool.collect()
        for ending in endings:
            cause = self._record_ending(ending)
            self._stop_reason = self._stop_reason or cause
        return bool(endings)

    def _record_ending(self, ending: EndedTrial) -> str | None:
        """Records how a trial ended. Returns why the sweep cannot go on, if it cannot."""
        trial, run = ending.trial, read_run(ending.trial)
        result = result_of(run, self.journal) if run else TrialResult()
        self.journal.record(TrialEnded(trial.id, result))
        self.progress.count(result, run)
        news = "" if result.metric is None else f", {result.metric_name} = {score(result.metric)}"
        if result.outcome == "succeeded" and not news:
            news = f", with no {self.journal.definition.metric or 'score'}"
        if run:
            self._tell("trial_ended", trial, outcome_text(result) + news)
        dead_end = self.source.settle(trial, result)
        if ending.trouble:
            return ending.trouble
        if run is None:
            unrecorded = f"trial {trial.number} left no record; was its job cancelled, or is the disk full?"
            return None if self._is_ending else unrecorded
        kind = result.kind
        if kind in HITS_EVERY_TRIAL or (kind == "gpu_hardware" and not self.pool.retire_gpus(trial)):
            return (
                f"{run.attempts[-1].cause} ({kind}), which every trial would meet. {run.attempts[-1].advice}"
            )
        return dead_end

    @property
    def _is_ending(self) -> bool:
        return bool(self._stop_reason or self.console.signals.cancelled_by)

    def _prune(self) -> None:
        for trial in self.pool.running:
            if trial.id not in self.journal.pruned and self.source.is_hopeless(trial):
                self.journal.record(TrialPruned(trial.id))
                self.pool.cancel([trial])

    def _cancel_the_rest(self) -> None:
        if not self.pool.running:
            return
        self.console.say(
            f"ending {counted(len(self.pool.running), 'trial')}; run the sweep again to continue it"
        )
        self.pool.cancel(self.pool.running)
        self.console.wait_despite_cancel(_TIME_TO_END, until=self._all_have_ended)
        if self.pool.running:  # after a second Ctrl-C, which the trials get too
            self.pool.cancel(self.pool.running)
            deadline = time.monotonic() + _TIME_TO_END / 10
            while not self._all_have_ended() and time.monotonic() < deadline:
                time.sleep(_SHORTEST_TICK)

    def _all_have_ended(self) -> bool:
        self._collect()
        return not self.pool.running

    def _tell(self, event: str, trial: Trial, news: str, aloud: bool = True) -> None:
        text = f"trial {trial.number} {news}"
        if aloud:
            self.console.say(text)
        row = row_of(self.journal.known[trial.id], self.journal).to_json()  # as recorded, and so masked
        self.on_event({"event": event, "text": self.journal.masker.text(text), "trial": row})

    def _tell_progress(self) -> None:
        total = max(
            len(self.journal.trials),
            self.progress.ended.total() + len(self.pool.running) + self.source.waiting,
        )
        self.console.say(self.progress.line(self.pool.running, total))
