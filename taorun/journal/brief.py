"""A run's line in a list. Its last event repeats that, so that a list reads only the end of each journal."""

import math
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from taorun.journal.events import Brief
from taorun.journal.file import moment
from taorun.journal.state import Attempt, Run

NO_MODEL = "it left no whole model in its results folder."  # a finished run's warning


def brief_of(run: Run) -> Brief:
    last = run.attempts[-1] if run.attempts else Attempt()
    unfinished = next((step for step in run.steps if step.outcome != "succeeded"), None)
    failure = next(reversed((unfinished or run).attempts), Attempt())
    has_failed = run.outcome in ("stopped", "gave_up") and failure.outcome == "failed"
    # That of the first attempt that trained: a resume's own --set counts as typed from there on.
    metric, typed = run.metric, next((each for each in run.attempts if each.epoch), last).setup.typed
    return Brief(
        run.id,
        run.outcome,
        run.started or "",
        run.name,
        run.network,
        attempts=len(run.attempts),
        epoch=max([last.epoch or 0, *(each.epoch for each in last.epoch_ends)]) or None,
        epochs=last.epochs,
        remedies=",".join(dict.fromkeys(change.remedy for change in run.changes)),
        expected_end=last.expected_end,
        action=run.action,
        steps=len(run.steps),
        script=_script_name(run) if run.is_script else None,
        unfinished_step=unfinished.action if unfinished else None,
        ended=run.ended,
        seconds=seconds_taken(run),
        waiting=run.waiting,
        kind=failure.kind if has_failed else None,
        cause=failure.cause if has_failed else run.reason,
        metric=metric.name if metric else None,
        score=metric.last if metric else None,
        higher_is_better=metric.higher_is_better if metric else True,
        typed_batch=typed.effective_batch if run.effective_batch and typed.batch else None,
        effective_batch=run.effective_batch,
        changes_results=run.changes_results,
        results_dir=run.results_dir,
        model=run.model,
        stamp=next((each.stamp for each in run.model_files if each.path == run.model), None),
        has_zero_step=any(step.has_scored_zero for step in run.steps),
        lacks_model=NO_MODEL in (run.warning or ""),
        best_model=run.best_model,
        best_model_score=run.best_model_score,
    )


def seconds_taken(run: Run) -> float:
    """The time in which its jobs ran: without a wait in the queue, or the days before a resume."""
    return seconds_covered(_span(each) for job in run.steps or [run] for each in job.attempts)


def seconds_covered(spans: Iterable[tuple[float, float]]) -> float:
    """How long at least one of these spans lasted. Steps and trials may run side by side."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total, reached = total + max(0.0, end - max(start, reached)), max(reached, end)
    return round(total, 1)


def _span(attempt: Attempt) -> tuple[float, float]:
    return moment(attempt.started).timestamp(), moment(attempt.last_seen).timestamp()


def _script_name(run: Run) -> str:
    """The script's file, as in `bash flow.sh`, or else its program."""
    files = (word for word in run.command if re.fullmatch(r"[^-\s]\S*\.(sh|bash|py|ipynb)", word))
    return PurePosixPath(next(files, "".join(run.command[:1]))).name
