"""What there is to say of a run's score, beyond its value."""

from taorun.journal.history import last_score
from taorun.journal.state import Run
from taorun.report.wording import score


def unscored_model(run: Run) -> str | None:
    """Says so where a training that validates has no score of the model's epoch."""
    if run.model_epoch is None or not run.attempts:
        return None
    scored = run.metric.of_epoch if run.metric else 0
    validates = any(each.scores or each.assessment.phase == "validation" for each in run.lineage)
    if scored is None or scored >= run.model_epoch or not validates:
        return None
    earlier = f"; that score is of epoch {scored}" if scored else ""
    return f"the model, of epoch {run.model_epoch}, was not scored{earlier}"


def score_name(run: Run) -> str:
    """The metric's name, also where only an attempt that was given up has a score."""
    last = last_score(run.attempts) or next(reversed(run.earlier.scores), None)
    return last.metric if last else "score"


def unsaved_best(run: Run) -> str | None:
    """Says so where an epoch scored better than any file that is on record."""
    scored = [each for each in run.history if each.score is not None]
    if not (scored and (metric := run.metric)):
        return None
    sign, known = 1 if metric.higher_is_better else -1, run.best_model_score
    top = max(scored, key=lambda each: sign * (each.score or 0))
    if top.score is None or sign * top.score <= sign * (metric.last if known is None else known):
        return None
    which = f"epoch {top.epoch}" if top.epoch else "an earlier validation"
    return f"{which} scored {score(top.score)}" + ("" if known is None else ", but left no checkpoint")
