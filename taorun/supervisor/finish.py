"""The end of a run: its model or its outputs, its last event and its summary."""

import signal
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from taorun.journal.brief import NO_MODEL
from taorun.journal.events import ModelFile, RunEnded
from taorun.journal.history import last_score
from taorun.journal.state import Run
from taorun.report.summary import summary
from taorun.retry.best_model import best_model
from taorun.retry.decide import Stop
from taorun.retry.facts import Folders
from taorun.retry.ownership import Model, own_model
from taorun.supervisor.context import Context
from taorun.supervisor.leftovers import note_kept_container
from taorun.supervisor.outputs import with_outputs
from taorun.supervisor.remembered_limits import remember_limits
from taorun.supervisor.rerun_command import next_time_command
from taorun.supervisor.start_checks import PATIENCE
from taorun.supervisor.typed_folder import bring_model_back
from taorun.tao.disk import stamp_of

_EXIT_STATUS = {"succeeded": 0, "stopped": 1, "gave_up": 3}


def finish_run(context: Context, stop: Stop) -> Run:
    """Records the run's end and prints its summary. Returns its record."""
    holds_up_script = context.request.script_id and stop.outcome == "succeeded"
    context.console.wait(0 if holds_up_script else PATIENCE, until=context.follow_checks, every=0.05)
    run, journal = context.run, context.journal
    skipped = {name: why for attempt in run.current_attempts for name, why in attempt.setup.skipped.items()}
    ending = RunEnded(
        stop.outcome,
        exit_status=_exit_status(context, stop),
        reason=stop.reason,
        not_tried={**skipped, **stop.skipped},
    )
    note_kept_container(context)
    if stop.outcome == "succeeded":
        ending = _with_results(context, ending)
    elif run.trains and last_score(run.attempts):
        ending = _with_best_model(context, ending, context.list_folders(), None)
    journal.record(structs.replace(ending, model_files=tuple(_model_files(context, ending))))
    context.console.say(summary(journal.recorded, is_recorded=journal.is_on_disk))
    if run.trains:
        remember_limits(context)
    return journal.recorded


def _exit_status(context: Context, stop: Stop) -> int:
    """A command other than a training that fails keeps the job's own status, as scripts expect."""
    run = context.run
    if stop.outcome == "cancelled":
        return 128 + (context.console.signals.cancelled_by or signal.SIGTERM)
    if run.trains or stop.outcome == "succeeded":
        return _EXIT_STATUS[stop.outcome]
    return (run.attempts[-1].exit_status if run.attempts else None) or 1


def _with_results(context: Context, ending: RunEnded) -> RunEnded:
    """Adds what a finished job leaves, and the command that worked."""
    last = context.run.attempts[-1]
    ending = (_with_model if context.run.trains else with_outputs)(context, ending)
    if last.assessment.note:
        return ending
    command = next_time_command(context, last.setup.plan, last.setup.start_point.results)
    return structs.replace(ending, next_time=command)


def _with_model(context: Context, ending: RunEnded) -> RunEnded:
    """Adds a finished training's model, which it brings to the typed folder if need be."""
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
        warnings.append(NO_MODEL)
    return structs.replace(
        _with_best_model(context, ending, folders, model),
        verified=last.assessment.verified,
        model=context.host_path(model.path) if model else None,
        model_epoch=model.epoch if model else None,
        warning=" Also, ".join(filter(None, warnings)) or None,
    )


def _with_best_model(context: Context, ending: RunEnded, folders: Folders, model: Model | None) -> RunEnded:
    if (best := best_model(context.run, context.job, folders, model)) is None:
        return ending
    return structs.replace(
        ending,
        best_model=context.host_path(best.model.path),
        best_model_epoch=best.model.epoch,
        best_model_score=best.score,
    )


def _model_files(context: Context, ending: RunEnded) -> Iterator[ModelFile]:
    for path in dict.fromkeys(filter(None, [ending.model, ending.best_model])):
        yield ModelFile(path, context.job.site.from_host(Path(path)), stamp_of(path))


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
