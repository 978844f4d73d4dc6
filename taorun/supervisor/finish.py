"""The end of a run: its model, its last event and its summary."""

import signal

from msgspec import structs

from taorun.journal.events import RunEnded
from taorun.journal.state import Run
from taorun.report.summary import summary
from taorun.retry.decide import Stop
from taorun.retry.ownership import Model, own_model
from taorun.supervisor.context import Context
from taorun.supervisor.leftovers import note_kept_container
from taorun.supervisor.remembered_limits import remember_limits
from taorun.supervisor.rerun_command import next_time_command
from taorun.supervisor.start_checks import PATIENCE
from taorun.supervisor.typed_folder import bring_model_back

_EXIT_STATUS = {"succeeded": 0, "stopped": 1, "gave_up": 3}


def finish_run(context: Context, stop: Stop) -> Run:
    """Records the run's end and prints its summary. Returns its record."""
    context.console.wait(PATIENCE, until=context.follow_checks, every=0.05)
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
    note_kept_container(context)
    journal.record(_with_model(context, ending) if stop.outcome == "succeeded" else ending)
    context.console.say(summary(journal.recorded, is_recorded=journal.is_on_disk))
    remember_limits(context)
    return journal.recorded


def _with_model(context: Context, ending: RunEnded) -> RunEnded:
    """Adds what a finished training leaves: its model, and the command that worked."""
    job, last = context.job, context.run.attempts[-1]
    results, folders = last.setup.start_point.results, context.list_folders()
    model = own_model(context.run, job, folders)
    warnings = [last.assessment.note]
    if model:
        warnings.append(_if_last_epoch_is_unsaved(context, model))
        warnings.append(bring_model_back(context, model) if model.folder != job.results else None)
    elif results != job.results:
        typed, fresh = (context.host_path(each) or each for each in (job.results, results))
        warnings.append(f"the results are in {fresh}, not in {typed}.")
    elif folders.get(results) and (job.network.checkpoint or job.network.model) and not last.assessment.note:
        warnings.append("it left no whole model in its results folder.")
    return structs.replace(
        ending,
        verified=last.assessment.verified,
        model=context.host_path(f"{model.folder}/{model.name}") if model else None,
        model_epoch=model.epoch if model else None,
        warning=" Also, ".join(filter(None, warnings)) or None,
        next_time=next_time_command(context, last.setup.plan, results) if not last.assessment.note else None,
    )


def _if_last_epoch_is_unsaved(context: Context, model: Model) -> str | None:
    job, reached = context.job, context.run.attempts[-1].epoch
    if (
        model.epoch is None
        or reached is None
        or model.epoch >= reached
        or job.is_true(job.network.keeps_only_best)
    ):
        return None
    return f"the last epoch was not saved: the model is of epoch {model.epoch} of {reached}."
