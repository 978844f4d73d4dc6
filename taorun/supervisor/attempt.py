"""One attempt, from its plan to its record."""

from contextlib import closing, nullcontext
from pathlib import Path

from taorun.attempt.cards import CardWatch
from taorun.attempt.files import size_of, status_paths
from taorun.attempt.running import Launch, id_file_for
from taorun.attempt.watch import Result, Watcher
from taorun.diagnose import Diagnosis
from taorun.host.processes import new_marker
from taorun.host.scratch import scratch_folder, write_files
from taorun.record.log import Log
from taorun.record.summary import retry_notice
from taorun.remedy.values import Start
from taorun.supervisor.attempt_end import record_end, start_failure
from taorun.supervisor.changes import changes_between
from taorun.supervisor.context import Context
from taorun.supervisor.footing import next_footing, typed_footing
from taorun.supervisor.history import plan_of
from taorun.supervisor.leftovers import make_way
from taorun.supervisor.machine import describe_machine
from taorun.supervisor.pasteable import without_taorun
from taorun.supervisor.recorder import Recorder
from taorun.tao.edit import Edit
from taorun.tao.gpus import host_gpu
from taorun.tao.invocation import derive_spec, invoke, own_layout
from taorun.tao.plan import Footing

_TIME_FOR_MEMORY = 30.0


def run_attempt(context: Context, start: Start) -> None:
    job, is_first = context.job, not context.run.attempts
    footing = typed_footing(job) if is_first else next_footing(context, start)
    # With --reuse, the first plan is not the typed one either.
    edits = context.settings.edits(start.plan, Footing(job.results) if is_first else footing)
    if is_first:
        context.journal.write("machine_seen", machine=describe_machine(context))
    else:
        make_way(context)
    cards = CardWatch(context.nvml, {gpu: host_gpu(job, gpu) for gpu in start.plan.gpus})
    context.tell_nvml_troubles()
    with scratch_folder() as scratch:
        launch, trouble = _prepare(context, edits, scratch)
        log = _record_start(context, start, footing, edits, launch)
        with closing(log) if log else nullcontext():
            if trouble:
                result = Result(Diagnosis("failed", kind="disk_full", action="stop", advice=trouble))
            else:
                watcher = Watcher(job, context.options, context.catalogue, context.console, context.deadline)
                result = watcher.watch(launch, footing.results, cards, Recorder(context, log))
    if failed_start := start_failure(context, footing, edits, result):
        result = result._replace(diagnosis=failed_start)
    may_retry = result.diagnosis.action == "retry"
    came_back = context.console.wait(_TIME_FOR_MEMORY if may_retry else 0, until=cards.has_settled)
    if may_retry and not came_back:
        context.note("GPU memory has not come back since the job ended")
    context.tell_nvml_troubles()
    record_end(context, footing, result, cards, start_failed=failed_start is not None)


def _prepare(context: Context, edits: list[Edit], scratch: Path | None) -> tuple[Launch, str | None]:
    """Writes the derived files. Also says why the attempt cannot start, if it cannot."""
    job, marker = context.job, new_marker()
    # Docker refuses a --cidfile that exists, so the user's own serves the first attempt only.
    id_file = id_file_for(job.command, scratch, keep_users=not context.run.attempts)
    layout = own_layout(job, scratch or Path("/nowhere"), context.run.id, id_file)
    invocation, trouble = invoke(job, edits, layout, is_rerun=bool(context.run.attempts)), None
    try:
        if invocation.files and scratch is None:
            raise OSError(0, "no temporary folder is writable")
        write_files(invocation.files)
    except OSError as error:
        trouble = f"taorun cannot write the derived spec: {error.strerror}. Make room, or set TMPDIR."
    return Launch(job.command, invocation, scratch, marker), trouble


def _record_start(
    context: Context, start: Start, footing: Footing, edits: list[Edit], launch: Launch
) -> Log | None:
    """Before the job starts, so that a crash leaves a trail to it."""
    job, journal = context.job, context.journal
    last = context.run.attempts[-1] if context.run.attempts else None
    number = len(context.run.attempts) + 1
    folder = f"attempt-{number}"
    spec, checkpoint = derive_spec(job, edits), footing.checkpoint
    typed, before = typed_footing(job), plan_of(last) if last else context.settings.typed
    had_checkpoints = last is not None and ((last.epoch or 0) > 1 or start.step == "step_back")
    has_new_steps = before.effective_batch != start.plan.effective_batch
    log = journal.open_log(f"{folder}/output.log")
    journal.write(
        "attempt_started",
        number=number,
        argv=launch.invocation.argv,
        env=launch.invocation.env,
        changes=changes_between(context.settings, before, start.plan),
        results_dir=context.host_path(footing.results),
        resumed_from=context.host_path(checkpoint.path) if checkpoint and footing.start == "resume" else None,
        weights_from=_weights_path(context, footing),
        reproduce=without_taorun(context, start.plan, footing if last else Footing(job.results), number),
        log=f"{folder}/output.log" if log else None,
        spec=spec and job.spec_path and journal.keep(f"{folder}/spec/{job.spec_path.name}", spec.data),
        state={
            "plan": start.plan._asdict(),
            "typed": context.settings.typed._asdict(),
            "footing": {
                "results": footing.results,
                "start": footing.start,
                "checkpoint": checkpoint and checkpoint._asdict(),
            },
            "step": start.step,
            "chose_checkpoint": footing.start == "weights" or checkpoint not in (None, typed.checkpoint),
            "is_fresh_folder": bool(
                last and last.state["footing"]["results"] != context.masker.value(footing.results)
            ),
            "environment": {edit.setting: edit.new for edit in edits if edit.place in ("env", "container")},
            "status_sizes": [size_of(path) for path in status_paths(job, footing.results)],
            "starts_over": had_checkpoints and checkpoint is None,
            "bends_schedule": has_new_steps and footing.start == "resume" and job.schedule_counts_steps,
            "marker": launch.marker,
            "scratch": launch.scratch and str(launch.scratch),
        },
    )
    if last:
        context.console.say(retry_notice(last, context.run.attempts[-1]))
    if footing.results != job.results and job.command.has_later_commands:
        context.note(
            f"warning: the script's later commands do not know that the results move to {footing.results}"
        )
    return log


def _weights_path(context: Context, footing: Footing) -> str | None:
    if footing.start != "weights" or footing.checkpoint is None:
        return None
    return context.host_path(footing.checkpoint.weights_path)
