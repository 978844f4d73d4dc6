"""The end of a run: its model, its last event and its summary."""

import os
import signal
from pathlib import Path

from msgspec import structs

from taorun.journal.events import RunEnded
from taorun.journal.state import Run
from taorun.report.summary import summary
from taorun.retry.decide import Stop
from taorun.retry.start_point import own_checkpoints
from taorun.supervisor.context import Context
from taorun.supervisor.remembered_limits import remember_limits
from taorun.supervisor.rerun_command import next_time_command
from taorun.tao.checkpoints import Listing, final_model, list_folder
from taorun.tao.folders import copy_new

_EXIT_STATUS = {"succeeded": 0, "stopped": 1, "gave_up": 3}


def finish_run(context: Context, stop: Stop) -> Run:
    """Records the run's end and prints its summary. Returns its record."""
    run, journal = context.run, context.journal
    cancelled = 128 + (context.console.signals.cancelled_by or signal.SIGTERM)
    skipped = {name: why for attempt in run.history for name, why in attempt.setup.skipped.items()}
    ending = RunEnded(
        stop.outcome,
        exit_status=_EXIT_STATUS.get(stop.outcome, cancelled),
        reason=stop.reason,
        not_tried={**skipped, **stop.skipped},
        brief=structs.replace(run.brief, outcome=stop.outcome),
    )
    journal.record(_with_model(context, ending) if stop.outcome == "succeeded" else ending)
    context.console.say(summary(journal.recorded, is_recorded=journal.is_on_disk))
    remember_limits(context)
    return journal.recorded


def _with_model(context: Context, ending: RunEnded) -> RunEnded:
    """Adds what a finished training leaves: its model, and the command that worked."""
    job, last = context.job, context.run.attempts[-1]
    results, model, warning, next_time = last.setup.start_point.results, None, None, None
    try:
        model = final_model(job, results, own_checkpoints(context.run, job, context.list_folders(), results))
        if results != job.results:
            warning = _copy_to_typed_folder(context, results, model)
        next_time = next_time_command(context, last.setup.plan, results)
    except OSError as error:
        warning = f"cannot read {error.filename}: {error.strerror}."
    return structs.replace(
        ending,
        verified=last.assessment.verified,
        model=str(model) if model else None,
        warning=warning,
        next_time=next_time,
    )


def _copy_to_typed_folder(context: Context, results: str | None, model: Path | None) -> str | None:
    """Copies the model to where the user's next command looks. Returns a warning where that would mislead."""
    job = context.job
    typed, fresh = job.to_host(job.results), job.to_host(results)
    if model is None or typed is None or fresh is None:
        return f"the results are in {fresh or results}, not in {typed or job.results}."
    target = typed / model.relative_to(fresh)
    if os.path.lexists(target):
        return f"{target} is not from the finished training; the model is {model}."
    if not copy_new(model, target):
        return f"the model is {model}; it cannot be copied to {typed}."
    context.note(f"copied the model to {target}")
    listing = list_folder(job, job.results) or Listing()
    stale = [each for each in listing.checkpoints if typed / each.name != target]
    copied = [each for each in listing.checkpoints if typed / each.name == target]
    if listing.has_latest_link or (copied and any(each.order > copied[0].order for each in stale)):
        return f"the latest checkpoint in {typed} is not from the finished training; the model is {model}."
    return None
