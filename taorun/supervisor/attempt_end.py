"""How an attempt ended: the verdict in the light of its start, and what the next attempt can build on."""

import re
from collections.abc import Sequence

from taorun.attempt.cards import CardWatch
from taorun.attempt.watch import Result
from taorun.diagnose import Diagnosis
from taorun.remedy.divergence import first_nan_epoch, has_diverged, last_sound_epoch, last_sound_step
from taorun.remedy.step_back import kind_of_failed_start
from taorun.supervisor.advice import advise
from taorun.supervisor.context import Context
from taorun.supervisor.facts import visible_cards
from taorun.supervisor.footing import can_resume, own_checkpoints
from taorun.tao.edit import Edit
from taorun.tao.job import Job
from taorun.tao.plan import Checkpoint, Footing


def start_failure(
    context: Context, footing: Footing, edits: Sequence[Edit], result: Result
) -> Diagnosis | None:
    """A new diagnosis for an attempt that died before its first step, from taorun's choice of checkpoint."""
    checkpoint = footing.checkpoint if context.run.attempts[-1].state["chose_checkpoint"] else None
    if checkpoint is None or result.diagnosis.outcome != "failed" or result.has_stepped:
        return None
    if _saved_epoch(context, footing, result) > _furthest(context, footing):  # its output may be out of sight
        return None
    path, key = (result.diagnosis.details.get(name) for name in ("path", "key"))
    if path and not _is_file_of_start(context.job, path, [checkpoint.folder, footing.results]):
        return None
    if key and not any(f".{key}." in f".{edit.setting}." for edit in edits if edit.remedy == "resume"):
        return None
    kind = kind_of_failed_start(result.diagnosis, result.exit_status)
    advice = context.catalogue.kinds["resume_failed"].advice
    return result.diagnosis._replace(kind=kind, action="retry", advice=advice, details={}) if kind else None


def _is_file_of_start(job: Job, path: str, folders: Sequence[str | None]) -> bool:
    """In one of its results folders, or in the temporary one into which TAO unpacks a checkpoint."""
    file = job.to_host(path)
    if file and any(file.is_relative_to(folder) for folder in map(job.to_host, folders) if folder):
        return True
    temporary = re.match(r"/tmp/tmp\w+", path)
    typed = [*job.command.argv, *(str(leaf.value) for leaf in job.leaves)]
    return temporary is not None and not any(temporary[0] in word for word in typed)


def record_end(
    context: Context, footing: Footing, result: Result, cards: CardWatch, *, start_failed: bool
) -> None:
    diagnosis, job = result.diagnosis, context.job
    outcome = "cancelled" if result.ending in ("cancel", "time") else diagnosis.outcome
    losses, reached = result.losses, result.progress.epoch
    nan_epoch = (first_nan_epoch(losses) or reached) if diagnosis.kind == "nan_loss" else None
    sound_epoch = sound_step = None
    # However it ended: a cancelled attempt may have saved a NaN too.
    if diagnosis.kind == "nan_loss" or has_diverged(losses):
        sound_epoch = last_sound_epoch(losses, reached)
        sound_step = last_sound_step(losses, result.finite_steps, reached)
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
        nan_epoch=nan_epoch,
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
            "sound_step": sound_step,
            "has_stepped": result.has_stepped,
            "start_failed": start_failed,
            "crowded": cards.crowded(),
            "leftovers": result.leftovers,
        },
    )


def _saved_epoch(context: Context, footing: Footing, result: Result) -> int:
    """The last whole epoch on disk, or the last step where checkpoints are named by theirs."""

    def reach(checkpoint: Checkpoint) -> int:
        # One saved on an error holds only part of the epoch under way.
        is_partial = checkpoint.step > 0 and checkpoint.epoch >= (result.progress.epoch or 0)
        return checkpoint.epoch - is_partial if checkpoint.epoch else checkpoint.step

    return max(map(reach, own_checkpoints(context, footing.results)), default=0)


def _furthest(context: Context, footing: Footing) -> int:
    """The epoch to beat. It only ever rises for one plan, so a run cannot make progress for ever."""
    *earlier, this = context.run.attempts
    saved = [each.state.get("saved_epoch", 0) for each in earlier if each.state["plan"] == this.state["plan"]]
    resumed = footing.checkpoint if footing.start == "resume" else None
    return max([*saved, (resumed.epoch or resumed.step) if resumed else 0])
