"""One attempt: prepare it, record its start, watch it, record its end."""

import os
import time
from contextlib import closing, nullcontext

from msgspec import structs

from taorun.diagnose import Diagnosis
from taorun.files import size_of
from taorun.host.scratch import scratch_folder, write_files
from taorun.journal.events import AttemptEnded, AttemptStarted, FilesWritten, Quote
from taorun.journal.log import Log
from taorun.report.summary import retry_notice
from taorun.retry.assess import Result, assess, blame_checkpoint
from taorun.retry.decide import Start
from taorun.retry.divergence import first_nan_epoch
from taorun.retry.ownership import written_by
from taorun.retry.start_point import checkpoint_to_copy, checkpoints_in
from taorun.runtime.running import Launch, place_for_scratch, prepare_launch
from taorun.supervisor.action_verdict import require_output
from taorun.supervisor.advice import advise
from taorun.supervisor.context import Context
from taorun.supervisor.gpu_watch import GpuWatch
from taorun.supervisor.leftovers import clear_last_container
from taorun.supervisor.other_runs import finished_by
from taorun.supervisor.outputs import look_at_outputs, record_outputs, set_aside_partial_model
from taorun.supervisor.rerun_command import reproduce_command
from taorun.supervisor.verdict import require_kept_results, require_training
from taorun.supervisor.watch import watch
from taorun.tao.checkpoints import Listing
from taorun.tao.outputs import Outputs
from taorun.tao.status import status_paths

_TIME_FOR_MEMORY = 30.0


def run_attempt(context: Context, start: Start) -> None:
    """Runs an attempt to its end. Starts none if its checkpoint cannot be copied: `decide` chooses again."""
    if not _place_checkpoint(context, start):
        return
    if is_rerun := bool(context.run.attempts):
        _note_cut_checkpoints(context)
        clear_last_container(context)
        set_aside_partial_model(context)
    outputs = look_at_outputs(context)
    gpus = GpuWatch(context.nvml, context.read_gpus(), start.setup.plan.gpus)
    command = context.request.command
    with scratch_folder(place_for_scratch(command, is_mounted=is_rerun or bool(start.job.edits))) as scratch:
        launch = prepare_launch(command, start.job, scratch, context.run.id, is_rerun=is_rerun)
        log = _record_start(context, start, launch)
        with closing(log) if log else nullcontext():
            result = _write_derived_files(launch) or watch(context, start.job, launch, gpus, log)
    result = _check_training(context, result) if start.job.trains else _check_output(context, result, outputs)
    _record_end(context, result, gpus)
    context.gpus_seen |= gpus.corrections
    context.last_attempt_ended = time.monotonic()


def _place_checkpoint(context: Context, start: Start) -> bool:
    """Copies the checkpoint to where the network will look for it, if need be. False where that fails."""
    job, start_point = context.job, start.setup.start_point
    checkpoint = checkpoint_to_copy(job, start_point)
    if checkpoint is None or checkpoint.path in context.uncopyable:
        return True
    source, target = job.to_host(checkpoint.path), job.to_host(f"{start_point.results}/{checkpoint.name}")
    if source and target and context.disk.copy(source, target):
        copied = context.list_folder(start_point.results) or Listing()
        stamps = tuple(each.stamp for each in copied.files if each.name == checkpoint.name)
        context.journal.record(FilesWritten(stamps))
        return True
    if target and os.path.lexists(target):
        return True
    context.uncopyable |= {checkpoint.path}
    return False


def _note_cut_checkpoints(context: Context) -> None:
    for checkpoint in checkpoints_in(
        context.list_folders(), context.run.attempts[-1].setup.start_point.results
    ):
        text = f"{context.host_path(checkpoint.path)} was cut short; it is skipped, not deleted"
        if not checkpoint.complete and text not in context.run.notes:
            context.note(text)


def _write_derived_files(launch: Launch) -> Result | None:
    """Writes the derived spec and the like. Returns a failure where that cannot be done."""
    try:
        if launch.invocation.files and launch.state is None:
            raise OSError(0, "no temporary folder is writable")
        write_files(launch.invocation.files)
    except OSError as error:
        advice = f"taorun cannot write the changed spec: {error.strerror}. Make room, or set TMPDIR."
        return Result(Diagnosis("failed", kind="disk_full", action="stop", advice=advice))
    return None


def _record_start(context: Context, start: Start, launch: Launch) -> Log | None:
    """Records the attempt before it starts, so that a crash leaves a trail to it. Returns its log."""
    job, journal, start_point = start.job, context.journal, start.setup.start_point
    number, checkpoint = len(context.run.attempts) + 1, start_point.checkpoint
    log_name = f"attempt-{number}/output.log"
    log = journal.open_log(log_name)
    spec = (
        journal.keep(f"attempt-{number}/spec/{job.spec_path.name}", job.spec.data)
        if job.spec and job.spec_path
        else None
    )
    listing = context.list_folder(start_point.results)
    setup = structs.replace(
        start.setup,
        arguments=job.arguments.words,
        environment={edit.setting: edit.new for edit in job.edits if edit.place in ("env", "container")},
        status_sizes=tuple(map(size_of, status_paths(job.to_host(start_point.results), [job.action]))),
        found=None if listing is None else tuple(sorted(listing.stamps)),
        reads_users_spec=job.spec is not None and job.spec.data not in launch.invocation.files.values(),
        marker=launch.marker,
        scratch=str(launch.state.folder) if launch.state else None,
    )
    resumed_from = checkpoint.path if checkpoint and start_point.start == "resume" else None
    weights_from = checkpoint.weights_path if checkpoint and start_point.start == "weights" else None
    edits, context.edits_by_user = context.edits_by_user, ()
    settings = {change.setting for change in start.changes}
    journal.record(
        AttemptStarted(
            number,
            argv=launch.invocation.argv,
            env=dict(launch.invocation.env),
            changes=(*(each for each in edits if each.setting not in settings), *start.changes),
            results_dir=context.host_path(start_point.results),
            resumed_from=context.host_path(resumed_from),
            weights_from=context.host_path(weights_from),
            reproduce=reproduce_command(context, setup, number),
            log=log_name if log else None,
            spec=spec,
            setup=setup,
        )
    )
    if number > 1:
        context.console.say(retry_notice(*journal.recorded.attempts[-2:]))
    if start_point.results != context.job.results and launch.command.info.has_later_commands:
        moved = f"the results move to {start_point.results}"
        context.note(f"warning: the script's later commands do not know that {moved}")
    return log


def _check_training(context: Context, result: Result) -> Result:
    """Records the checkpoints that an attempt wrote, and holds its result against them."""
    request, folders, last = context.request, context.list_folders(), context.run.attempts[-1]
    context.journal.record(
        FilesWritten(tuple(sorted(written_by(last, folders[last.setup.start_point.results]))))
    )
    run, job, catalogue = context.run, context.job, request.catalogue
    result = require_training(catalogue, run, job, result, folders, finished_by(context))
    result = require_kept_results(catalogue, job, request.command.info, result)
    return blame_checkpoint(run, job, result, folders, catalogue)


def _check_output(context: Context, result: Result, before: Outputs) -> Result:
    """The same for the output of another action."""
    after = look_at_outputs(context)
    result = require_output(context.request.catalogue, context.job, result, before, after)
    record_outputs(context, before, after, has_succeeded=result.diagnosis.outcome == "succeeded")
    return result


def _record_end(context: Context, result: Result, gpus: GpuWatch) -> None:
    request, folders = context.request, context.list_folders()
    for leftover in result.leftovers:
        context.note(f"warning: {leftover} may still be running")
    diagnosis, progress = result.diagnosis, result.progress
    needs_room = diagnosis.action == "retry" or context.stopwatch is not None
    if not context.console.wait(_TIME_FOR_MEMORY * needs_room, until=gpus.has_settled) and needs_room:
        context.note("GPU memory has not come back since the job ended")
    outcome = "cancelled" if result.ending in ("cancel", "time") else diagnosis.outcome
    evidence = diagnosis.evidence if outcome == "failed" else ()
    context.journal.record(
        AttemptEnded(
            outcome,
            exit_status=result.exit_status,
            kind=diagnosis.kind,
            cause=request.catalogue.kinds[diagnosis.kind].title if diagnosis.kind else None,
            evidence=tuple(Quote(each.line, request.masker.excerpt(each.text)) for each in evidence),
            advice=advise(context, diagnosis) if outcome == "failed" else None,
            epoch=progress.epoch,
            epochs=progress.epochs,
            nan_epoch=(first_nan_epoch(result.losses) or progress.epoch)
            if diagnosis.kind == "nan_loss"
            else None,
            gpus=gpus.report(),
            assessment=assess(context.run, context.job, result, folders, gpus.crowded()),
        )
    )
