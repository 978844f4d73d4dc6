"""The comparison of the runs that a user has named."""

from collections.abc import Iterator, Sequence

from taorun.errors import UsageError
from taorun.journal.state import Run
from taorun.journal.steps import main_step
from taorun.journal.store import Store
from taorun.journal.sweep import Ranking
from taorun.records.models import with_model_checked
from taorun.records.settings import settings_of
from taorun.report.comparison import Comparison, differences_in
from taorun.report.sweep_summary import other_measure

_MOST_RUNS = 100


def comparison_of(subjects: Sequence[Run | Ranking]) -> Comparison:
    """A sweep stands for its trials, the best first."""
    count = sum(len(_trial_ids(each)) if isinstance(each, Ranking) else 1 for each in subjects)
    if count > _MOST_RUNS:
        raise UsageError(f"that is {count} runs, and {_MOST_RUNS} is the most; name the ones to compare")
    runs = list({run.id: with_model_checked(run) for each in subjects for run in _runs_of(each)}.values())
    if len(runs) < 2:
        gone = " (the other trials' records have been pruned)" if count > len(subjects) else ""
        raise UsageError(f"give two different runs or more, or a sweep that has that many{gone}")
    jobs = [Store().as_trained(main_step(run.steps) or run) for run in runs]
    sweeps = (each for each in subjects if isinstance(each, Ranking))
    notes = (other_measure(sweep, run) for sweep in sweeps for run in runs if run.id in _trial_ids(sweep))
    differences = differences_in(runs, list(map(settings_of, jobs)))
    return Comparison(runs, jobs, differences, list(dict.fromkeys(filter(None, notes))))


def _runs_of(subject: Run | Ranking) -> Iterator[Run]:
    return Store().readable(_trial_ids(subject)) if isinstance(subject, Ranking) else iter([subject])


def _trial_ids(sweep: Ranking) -> list[str]:
    return [trial.run for trial in sweep.trials if trial.run]
