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
from taorun.remedy.footing import has_diverged, last_sound_epoch
from taorun.remedy.values import Start
from taorun.supervisor.advice import advise
from taorun.supervisor.changes import changes_between
from taorun.supervisor.context import Context
from taorun.supervisor.facts import visible_cards
from taorun.supervisor.footing import can_resume, next_footing, own_checkpoints, typed_footing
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
    footing = typed_footing(job) if is_first else next_footing(context, start.plan)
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
    may_retry = result.diagnosis.action == "retry"
    came_back = context.console.wait(_TIME_FOR_MEMORY if may_retry else 0, until=cards.has_settled)
    if may_retry and not came_back:
        context.note("GPU memory has not come back since the job ended")
    context.tell_nvml_troubles()
    _record_end(context, footing, result, cards)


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
    folder = f"attempt-{len(context.run.attempts) + 1}"
    spec, checkpoint = derive_spec(job, edits), footing.checkpoint
    log = journal.open_log(f"{folder}/output.log")
    journal.write(
        "attempt_started",
        number=len(context.run.attempts) + 1,
        argv=launch.invocation.argv,
        env=launch.invocation.env,
        changes=changes_between(
            context.settings, plan_of(last) if last else context.settings.typed, start.plan
        ),
        results_dir=context.host_path(footing.results),
        resumed_from=context.host_path(checkpoint.path) if checkpoint and footing.start == "resume" else None,
        weights_from=_weights_path(context, footing),
        reproduce=without_taorun(context, edits, folder),
        log=f"{folder}/output.log" if log else None,
        spec=spec and job.spec_path and journal.keep(f"{folder}/spec/{job.spec_path.name}", spec.data),
        state={
            "plan": start.plan._asdict(),
            "typed": context.settings.typed._asdict(),
            "footing": {**footing._asdict(), "checkpoint": checkpoint and checkpoint._asdict()},
            "step": start.step,
            "chose_checkpoint": checkpoint is not None and checkpoint != typed_footing(job).checkpoint,
            "is_fresh_folder": bool(
                last and last.state["footing"]["results"] != context.masker.value(footing.results)
            ),
            "environment": {edit.setting: edit.new for edit in edits if edit.place in ("env", "container")},
            "status_sizes": [size_of(path) for path in status_paths(job, footing.results)],
            "starts_over": bool(last and checkpoint is None and (last.epoch or 0) > 1),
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
    return context.host_path(f"{footing.checkpoint.folder}/{footing.checkpoint.weights}")


def _record_end(context: Context, footing: Footing, result: Result, cards: CardWatch) -> None:
    diagnosis, job = result.diagnosis, context.job
    outcome = "cancelled" if result.ending in ("cancel", "time") else diagnosis.outcome
    # However it ended: a cancelled attempt may have saved a NaN too.
    is_unsound = diagnosis.kind == "nan_loss" or has_diverged(result.losses)
    sound_epoch = last_sound_epoch(result.losses, result.progress.epoch) if is_unsound else None
    saved_epoch = _saved_epoch(context, footing, result)
    is_sequels_fault = job.command.has_later_commands and diagnosis.kind not in ("nan_loss", "interrupted")
    advice, evidence = None, diagnosis.evidence if outcome == "failed" else ()
    if outcome == "failed":
        seen = visible_cards(job, context.read_cards() or [])
        advice = advise(diagnosis, job, list(seen.values()), context.nvml.driver)
    context.journal.write(
        "attempt_ended",
        outcome=outcome,
        exit_status=result.exit_status,
        kind=diagnosis.kind,
        cause=context.catalogue.kinds[diagnosis.kind].title if diagnosis.kind else None,
        evidence=[{"line": each.line, "text": context.masker.excerpt(each.text)} for each in evidence],
        advice=advice,
        epoch=result.progress.epoch,
        epochs=result.progress.epochs,
        gpus=cards.report(),
        state={
            "verified": diagnosis.verified,
            "phase": diagnosis.phase,
            "details": dict(diagnosis.details),
            "progressed": can_resume(job)
            and sound_epoch is None
            and saved_epoch > _furthest(context, footing),
            "saved_epoch": saved_epoch,
            "failed_after_training": result.has_trained and is_sequels_fault,
            "sound_epoch": sound_epoch,
            "crowded": cards.crowded(),
            "leftovers": result.leftovers,
        },
    )


def _saved_epoch(context: Context, footing: Footing, result: Result) -> int:
    """The last whole epoch on disk. One saved on an error holds only part of the epoch under way."""
    under_way = result.progress.epoch
    saved = own_checkpoints(context, footing.results)
    return max((each.epoch - bool(each.step and each.epoch >= (under_way or 0)) for each in saved), default=0)


def _furthest(context: Context, footing: Footing) -> int:
    """The epoch to beat. It only ever rises for one plan, so a run cannot make progress for ever."""
    *earlier, this = context.run.attempts
    saved = [each.state.get("saved_epoch", 0) for each in earlier if each.state["plan"] == this.state["plan"]]
    return max([*saved, footing.checkpoint.epoch if footing.checkpoint and footing.start == "resume" else 0])
