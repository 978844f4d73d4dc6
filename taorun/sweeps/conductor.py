"""The sweep's loop: start what there is room for, hear what has ended, and stop when it is no use."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.sweeps.ledger import Ledger, Trial
from taorun.sweeps.progress import Progress, counted_trials
from taorun.sweeps.roles import Ending, Pool, Source
from taorun.sweeps.standings import read_run, result_of, row_of
from taorun.sweeps.table import outcome_text, values_text

Event = dict[str, Any]
_HITS_EVERY_TRIAL = ("driver", "gpu_arch", "cpu_no_avx", "docker", "disk_full")
_SHORTEST_TICK, _LONGEST_TICK = 0.05, 2.0
_TELL_EVERY = 600.0
_TIME_TO_END = 300.0
_MOST_NAMED = 8  # of trials that start together


@dataclass
class Conductor:
    ledger: Ledger
    source: Source
    pool: Pool
    progress: Progress
    console: Console
    on_event: Callable[[Event], None]
    _halt: str | None = None

    def conduct(self) -> str | None:
        """Returns the cause that ended the sweep early, if one did. No trial outlives it."""
        tick = _SHORTEST_TICK
        try:
            while not self.console.signals.cancelled_by:
                has_ended = self._collect()
                if self._halt:
                    break
                has_started = self._start()
                if self.pool.is_idle and not self.source.waiting:
                    break
                self._prune()
                if has_ended or has_started or time.monotonic() - self.progress.told_at > _TELL_EVERY:
                    self._tell_progress()
                tick = _SHORTEST_TICK if has_ended or has_started else min(tick * 1.02, _LONGEST_TICK)
                self.console.wait(tick)
        except UsageError as error:
            self._halt = str(error)
        finally:
            self._cancel_the_rest()
        return self._halt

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
            cause = self._hear(ending)
            self._halt = self._halt or cause
        return bool(endings)

    def _hear(self, ending: Ending) -> str | None:
        """Returns why the sweep cannot go on, if it cannot."""
        trial, run = ending.trial, read_run(ending.trial)
        result = result_of(run, self.ledger)
        self.ledger.write("trial_ended", id=trial.id, result=result)
        self.progress.count(result, run)
        score = "" if result["metric"] is None else f", {result['metric_name']} {result['metric']:.5g}"
        if result["outcome"] == "succeeded" and not score:
            score = f", with no {self.ledger.heading['metric'] or 'score'}"
        if run:
            self._tell("trial_ended", trial, outcome_text(result) + score)
        dead_end = self.source.settle(trial, result)
        if ending.trouble:
            return ending.trouble
        if run is None:
            unrecorded = f"trial {trial.number} left no record; was its job cancelled, or is the disk full?"
            return None if self._is_ending else unrecorded
        kind = result["kind"]
        if kind in _HITS_EVERY_TRIAL or (kind == "gpu_hardware" and not self.pool.retire_gpus(trial)):
            return (
                f"{run.attempts[-1].cause} ({kind}), which every trial would meet. {run.attempts[-1].advice}"
            )
        return dead_end

    @property
    def _is_ending(self) -> bool:
        return bool(self._halt or self.console.signals.cancelled_by)

    def _prune(self) -> None:
        for trial in self.pool.running:
            if trial.id not in self.ledger.pruned and self.source.is_hopeless(trial):
                self.ledger.write("trial_pruned", id=trial.id)
                self.pool.cancel([trial])

    def _cancel_the_rest(self) -> None:
        if not self.pool.running:
            return
        self.console.say(
            f"ending {counted_trials(len(self.pool.running))}; the same command goes on from there"
        )
        self.pool.cancel(self.pool.running)
        self.console.linger(_TIME_TO_END, until=self._all_have_ended)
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
        row = row_of(self.ledger.as_recorded(trial), self.ledger)
        del row["metric_name"]
        self.on_event({"event": event, "text": self.ledger.masker.text(text), "trial": row})

    def _tell_progress(self) -> None:
        total = max(
            len(self.ledger.trials),
            self.progress.ended.total() + len(self.pool.running) + self.source.waiting,
        )
        self.console.say(self.progress.line(self.pool.running, total))
