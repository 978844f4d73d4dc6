"""Trials that Optuna chooses from the results so far, and prunes by their scores along the way."""

import json
import warnings
from typing import Any

import optuna
from msgspec.structs import asdict
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from taorun.journal.sweep import SweepJournal, Trial, TrialResult, Values
from taorun.sweeps.definition import Range, Search
from taorun.sweeps.failures import is_to_run
from taorun.sweeps.ids import digest, trial_for
from taorun.sweeps.ranking import direction_of, read_run, row_of, scores_of

STUDY_FILE = "study.log"
_MOST_REPEATS = 100  # in a row; then the ranges are taken to hold nothing new


class _NoLock:
    """A lock that does nothing. The sweep has its own, and Optuna's would go stale under kill -9."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


class Study:
    """A source of trials, backed by an Optuna study in the sweep's folder."""

    def __init__(
        self,
        search: Search,
        ranges: dict[str, Range | list[Any]],
        journal: SweepJournal,
        *,
        retry_failed: bool,
    ) -> None:
        self._search, self._ranges, self._journal = search, ranges, journal
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that the last step falls short of `high`
            self._space = {key: _distribution(each) for key, each in self._ranges.items()}
        self._study = self._open()
        self._asked: dict[str, optuna.Trial] = {}
        self._reported: dict[str, set[int]] = {}
        self._is_exhausted = False
        self._drawn: dict[str, tuple[Trial, dict[str, Any]]] = {}
        told = set()
        for past in self._study.get_trials(deepcopy=False):
            if past.state == TrialState.RUNNING:  # it was cut short, and is asked for again
                self._study.tell(past.number, state=TrialState.FAIL)
            if past.params.keys() == self._space.keys():
                trial = self._trial_for(past.params)
                self._drawn[trial.id] = trial, past.params
                told |= {trial.id} if past.state in (TrialState.COMPLETE, TrialState.PRUNED) else set()
        journal.enrol(trial for trial, _ in self._drawn.values())
        self._unfinished: dict[str, Trial] = {}
        for trial, _ in list(self._drawn.values()):
            if is_to_run(row := row_of(trial, journal), retry_failed=retry_failed):
                self._unfinished[trial.id] = trial
            elif row.is_finished and trial.id not in told:
                self.claim(trial)
                self.settle(trial, row)

    @property
    def waiting(self) -> int:
        undrawn = 0 if self._is_exhausted else max(0, self._search.trials - len(self._drawn))
        return len(self._unfinished) + undrawn

    def take(self) -> Trial | None:
        if trial := next(iter(self._unfinished.values()), None):
            self.claim(trial)
            return trial
        repeats = 0
        while self.waiting and repeats < _MOST_REPEATS:
            asked = self._study.ask(self._space) if repeats < _MOST_REPEATS // 10 else self._ask_at_random()
            trial = self._trial_for(asked.params)
            if trial.id in self._drawn:
                self._study.tell(asked, state=TrialState.FAIL)
                repeats += 1
                continue
            self._drawn[trial.id], self._asked[trial.id] = (trial, asked.params), asked
            self._journal.enrol([trial])
            return trial
        self._is_exhausted = True
        return None

    def claim(self, trial: Trial) -> None:
        self._unfinished.pop(trial.id, None)
        self._study.enqueue_trial(self._drawn[trial.id][1])
        self._asked[trial.id] = self._study.ask(self._space)

    def is_hopeless(self, trial: Trial) -> bool:
        return self._report_scores(trial) and self._asked[trial.id].should_prune()

    def settle(self, trial: Trial, result: TrialResult) -> str | None:
        self._report_scores(trial)
        asked, outcome = self._asked.pop(trial.id), result.outcome
        if outcome == "succeeded" and result.metric is not None:
            self._study.tell(asked, self._sign(result.metric_name) * result.metric)
            return None
        # The sampler avoids what was pruned, but would go on drawing what merely failed.
        is_weak = outcome in ("pruned", "does_not_fit") or result.kind == "nan_loss"
        self._study.tell(asked, state=TrialState.PRUNED if is_weak else TrialState.FAIL)
        if outcome != "succeeded":
            return None
        return (
            f"trial {trial.number} reported no {self._journal.definition.metric or 'validation metric'}, "
            'so the search has nothing to go by; as the metric, give a name from its status.json, or "loss"'
        )

    def _open(self) -> optuna.Study:
        search, sweep = self._search, self._journal.definition
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        path = self._journal.folder / STUDY_FILE
        path.touch(mode=0o600)
        # A line that a crash has torn would make all later ones unreadable.
        with path.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)
        ranges = {
            key: asdict(each) if isinstance(each, Range) else each for key, each in self._ranges.items()
        }
        identity = [sweep.salt, sweep.base, sweep.metric, sweep.higher_is_better, ranges]
        study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(path), _NoLock())),  # type: ignore[arg-type]
            study_name=digest(identity)[:8],
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(search.warmup_trials, search.warmup_epochs + 1)
            if search.prune
            else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        # With the same seed, a resumed search would draw its first trials again.
        seed = None if search.seed is None else (search.seed + len(study.get_trials(deepcopy=False))) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        self._random = optuna.samplers.RandomSampler(seed)
        return study

    def _ask_at_random(self) -> optuna.Trial:
        """Draws at random. Among few choices, the usual sampler comes back to the best again and again."""
        sampler, self._study.sampler = self._study.sampler, self._random
        asked = self._study.ask(self._space)
        self._study.sampler = sampler
        return asked

    def _trial_for(self, params: dict[str, Any]) -> Trial:
        values: Values = {}
        for key, each in self._ranges.items():
            if isinstance(each, Range):
                values[key] = params[key] if each.is_whole else float(f"{params[key]:.6g}")
            else:
                values[key] = json.loads(params[key])
        return trial_for(self._journal, values)

    def _report_scores(self, trial: Trial) -> bool:
        """Reports a trial's new scores. Returns whether there were any, with epochs left to prune."""
        run, reported = read_run(trial), self._reported.setdefault(trial.id, set())
        if run is None or not run.attempts:
            return False
        scores = enumerate(scores_of(run, self._journal), 1)
        new = {step: score for index, score in scores if (step := score.epoch or index) not in reported}
        for step, score in new.items():
            self._asked[trial.id].report(self._sign(score.name) * score.value, step)
        reported.update(new)
        epochs = run.attempts[-1].epochs
        return bool(new) and run.outcome == "running" and (epochs is None or max(new) < epochs)

    def _sign(self, metric: str | None) -> int:
        """1 or -1. The study always maximizes, since the metric may be known only once it is reported."""
        return 1 if direction_of(self._journal, metric) else -1


def _distribution(values: Range | list[Any]) -> BaseDistribution:
    if isinstance(values, list):
        # As JSON, since Optuna can store no list, and takes true for 1.
        return CategoricalDistribution(list(dict.fromkeys(map(json.dumps, values))))
    if values.is_whole:
        return IntDistribution(int(values.low), int(values.high), values.log, int(values.step or 1))
    return FloatDistribution(values.low, values.high, values.log, values.step)
