"""`taorun show --model` and `--best`: a path for the next TAO command."""

from taorun.cli.common import say
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.sweep import Ranking
from taorun.records.models import path_in_job, trouble_with
from taorun.report.sweep_summary import other_measure
from taorun.report.wording import outcome


class _NoModelError(Exception):
    """Why there is no path to print."""


def print_model(subject: Run | Ranking, *, is_best: bool) -> int:
    """Prints nothing and fails, rather than hand a wrong file to `-m "$(taorun show --model)"`."""
    try:
        run = subject if isinstance(subject, Run) else _best_trial(subject)
        print(_model_path(run, is_best=is_best))
    except _NoModelError as error:
        say(str(error))
        return 1
    if is_best and isinstance(subject, Ranking) and (note := other_measure(subject, run)):
        say(note)
    return 0


def _best_trial(sweep: Ranking) -> Run:
    best = sweep.best
    if best is None:
        raise _NoModelError(f"no trial of sweep {sweep.id} has finished with a score")
    if (run := next(Store().readable([best.run or ""]), None)) is None:
        raise _NoModelError(f"the record of trial {best.number} is gone; its model was {best.model}")
    return run


def _model_path(run: Run, *, is_best: bool) -> str:
    if (path := run.best_model if is_best else run.model) is None:
        raise _NoModelError(_why_none(run, is_best=is_best))
    if trouble := trouble_with(run, path):
        raise _NoModelError(trouble)
    if (in_job := path_in_job(run, path)) is None:
        raise _NoModelError(f"the record does not tell what the job calls {path}")
    return in_job


def _why_none(run: Run, *, is_best: bool) -> str:
    if run.outcome in ("running", "lost"):
        way_on = f"; taorun resume {run.id} continues it" if run.outcome == "lost" else ""
        return f"run {run.id} is {run.outcome}, and only a run that has ended has its files on record{way_on}"
    if is_best:
        hint = "; --model gives its model" if run.model else ""
        return f"run {run.id} has no checkpoint with a score on record{hint}"
    why = "" if run.outcome == "succeeded" else f" ({outcome(run.outcome)})"
    hint = "; --best gives its best checkpoint" if run.best_model else ""
    return f"run {run.id}{why} left no model{hint}"
