"""Which checkpoint an attempt starts from, and in which folder it may write.

The rule is that no retry overwrites a checkpoint. Where it could, it goes to a fresh folder.
"""

import math
import posixpath
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import structs

from taorun.journal.events import Setup
from taorun.journal.state import Attempt, Run
from taorun.plan import Checkpoint, Plan, StartPoint
from taorun.retry.facts import Facts, Folders
from taorun.retry.ownership import intruders, own_checkpoints
from taorun.tao.checkpoints import found_by_itself
from taorun.tao.job import Job

_MOST_FAILED_STARTS = 4


def folders_to_list(run: Run, job: Job) -> set[str | None]:
    """The folders whose checkpoints a decision may need."""
    starts = [attempt.setup.start_point for attempt in run.attempts]
    named = job.text(job.network.resume)
    used = (start.checkpoint.folder for start in starts if start.checkpoint)
    return {job.results, named and posixpath.dirname(named), *(start.results for start in starts), *used}


def checkpoints_in(folders: Folders, results: str | None) -> tuple[Checkpoint, ...]:
    return listing.checkpoints if (listing := folders.get(results)) else ()


def typed_start_point(job: Job, folders: Folders) -> StartPoint:
    """Where the user's own command starts. It may already name a checkpoint to go on from."""
    network, named = job.network, job.text(job.network.resume)
    resumes = (job.count(network.resume_epoch) or 1) > 1 if network.resume_epoch else True
    if named and resumes and (network.resume_switch is None or job.value(network.resume_switch)):
        for folder in (job.results, posixpath.dirname(named)):
            for checkpoint in checkpoints_in(folders, folder):
                if job.to_host(checkpoint.path) == job.to_host(named):
                    return StartPoint(job.results, "resume", checkpoint)
    return StartPoint(job.results)


def first_start_point(run: Run, job: Job, facts: Facts, plan: Plan) -> StartPoint:
    """Where a first attempt starts: as typed, unless the changes of --reuse would overwrite what is there."""
    typed, listing = typed_start_point(job, facts.folders), facts.folders.get(job.results)
    if facts.script_removes_files:
        return typed
    if typed.checkpoint is None and (found := found_by_itself(job, listing)):
        typed = StartPoint(job.results, "resume", found)
    if plan == job.plan or not (listing and listing.checkpoints):
        return typed
    as_typed = Attempt(setup=Setup(job.plan, job.plan, typed))
    return _from_best_checkpoint(run, job, facts, as_typed, plan, can_resume=job.can_resume)


def next_start_point(run: Run, job: Job, facts: Facts, plan: Plan, remedy: str | None) -> StartPoint:
    """Where a retry starts. `remedy` is the one that leads to it, or None where a person resumes the run."""
    if remedy == "step_back":
        chosen = _step_back(run, job, facts)
    else:
        # Where stepping back did not help, no checkpoint was to blame, so a resume returns to the best.
        last = next(each for each in reversed(run.attempts) if remedy or not _stepped_back_in_vain(each))
        chosen = _from_best_checkpoint(run, job, facts, last, plan, can_resume=job.can_resume)
        if _cannot_be_copied(job, facts, chosen):
            chosen = _from_best_checkpoint(run, job, facts, last, plan, can_resume=False)
    if chosen.start == "resume" and chosen.checkpoint:
        origins = (each.checkpoint for each in _ancestry(run, chosen.checkpoint) if each.start == "weights")
        return structs.replace(chosen, warm_start=next(origins, None))
    return chosen


def lacks_a_folder(run: Run, job: Job, plan: Plan) -> bool:
    """Whether a retry would overwrite checkpoints, and the job names no folder that could be changed."""
    if job.results is not None or job.network.checkpoint is None or not run.attempts:
        return False
    last = run.attempts[-1]
    goes_on = job.network.resumes_by_itself and not _is_reshaped(job, last.setup.plan, plan)
    return _may_have_saved(last) and not goes_on


def checkpoint_to_copy(job: Job, start: StartPoint) -> Checkpoint | None:
    """The checkpoint to copy into the results folder, for a network that resumes only from what is there."""
    needs_copy = start.start == "resume" and not job.resume_setting
    return (
        start.checkpoint
        if needs_copy and start.checkpoint and start.checkpoint.folder != start.results
        else None
    )


def _from_best_checkpoint(
    run: Run, job: Job, facts: Facts, last: Attempt, plan: Plan, *, can_resume: bool
) -> StartPoint:
    """The start from the best checkpoint that the last attempt left or began with."""
    previous, listing = last.setup.start_point, facts.folders.get(last.setup.start_point.results)
    resumes_by_itself = can_resume and job.network.resumes_by_itself
    is_reshaped = _is_reshaped(job, last.setup.plan, plan)
    if listing is None:
        would_overwrite = is_reshaped if resumes_by_itself else _may_have_saved(last)
        return StartPoint(facts.fresh_folder) if would_overwrite else previous

    usable = _usable(run, facts.folders, last, plan)
    # One in the last folder is newer than one that the last attempt started from, whatever its number.
    trained = [checkpoint for checkpoint in usable if checkpoint.is_trained]
    best = max(trained, key=lambda each: (each.folder == previous.results, each.order), default=None)
    chosen, in_the_way = StartPoint(previous.results), list(listing.checkpoints)
    if best is None:
        if resumes_by_itself and not is_reshaped:
            in_the_way = [each for each in in_the_way if each not in usable]
    else:
        is_reshaped |= previous.start == "weights" and best.folder != previous.results
        if can_resume and not is_reshaped and best.name.endswith(job.network.resume_suffixes or ""):
            chosen = StartPoint(previous.results, "resume", best)
            in_the_way = [each for each in in_the_way if each.order > best.order]
        elif job.can_warm_start and best.weights:
            chosen = StartPoint(previous.results, "weights", best)
    must_move = in_the_way or intruders(run, listing, previous.results)
    return structs.replace(chosen, results=facts.fresh_folder) if must_move else chosen


def _may_have_saved(attempt: Attempt) -> bool:
    return (attempt.epoch or 0) > 1 or attempt.assessment.phase == "validation"


def _is_reshaped(job: Job, before: Plan, after: Plan) -> bool:
    """Whether the plans differ in something that this network's checkpoints depend on."""
    changed = {
        "batch": after.batch != before.batch,
        "gpus": len(after.gpus) != len(before.gpus),
        "rate": after.rate_scale != before.rate_scale,
        "effective_batch": after.effective_batch != before.effective_batch,
    }
    # Where it cannot start from weights, a bent schedule beats starting over.
    bends_schedule = changed["effective_batch"] and job.schedule_counts_steps and job.can_warm_start
    return bends_schedule or any(changed[name] for name in job.network.resume_needs_same)


def _usable(run: Run, folders: Folders, last: Attempt, plan: Plan) -> list[Checkpoint]:
    """The checkpoints that are complete, sound and of this experiment, wherever they lie."""
    previous = last.setup.start_point
    saved = own_checkpoints(run, folders, previous.results)
    usable = [each for each in saved if _margin_before_divergence(each, last) >= 0]
    if last.assessment.phase == "validation" and plan.batch == last.setup.plan.batch:
        # Lightning cannot go on from one saved on an error in validation: it lacks the epoch's loss.
        usable = [each for each in usable if not each.step or each.epoch < (last.epoch or 1)]
    if (began_with := previous.checkpoint) is None:
        return usable
    beside = checkpoints_in(folders, began_with.folder)
    carried = next((each for each in beside if each.name == began_with.name), began_with)
    if folders.get(began_with.folder) is not None and carried not in beside:  # it was removed
        return usable
    # A NaN straight after resuming may have come with the checkpoint.
    was_unsound = previous.start == "resume" and _margin_before_divergence(carried, last) <= 0
    if (was_unsound or not carried.complete) and last.setup.chose_checkpoint:
        return [each for each in own_checkpoints(run, folders, carried.folder) if each.order < carried.order]
    # Written again since, it is someone else's, or else among the others.
    return [*usable, carried] if began_with.stamp in ("", carried.stamp) else usable


def _margin_before_divergence(checkpoint: Checkpoint, last: Attempt) -> float:
    """For how many epochs or steps after a checkpoint the loss stayed sound. Below 0, it had diverged."""
    epoch, step = last.assessment.sound_epoch, last.assessment.sound_step or 0
    if epoch is None:
        return math.inf
    return epoch - checkpoint.epoch if checkpoint.epoch else step - checkpoint.step


def _step_back(run: Run, job: Job, facts: Facts) -> StartPoint:
    """After starts that died of their checkpoint: the one before, then weights alone, then a fresh start."""
    failed = list(takewhile(lambda attempt: attempt.assessment.start_failed, reversed(run.current_attempts)))
    first, last = failed[-1].setup.start_point, failed[0].setup.start_point
    listing = facts.folders.get(last.results)
    is_free = listing and not listing.checkpoints and not intruders(run, listing, last.results)
    results = last.results if is_free else facts.fresh_folder
    tried = {_source(each.setup.start_point) for each in failed}
    damaged = {_source(each.setup.start_point)[1] for each in failed if each.kind == "corrupt_checkpoint"}
    intact = [each for each in _saved_up_to(run, facts.folders, first) if each.path not in damaged]
    is_of_format = failed[-1].kind == "checkpoint_mismatch"  # which the one before shares
    ways = [StartPoint(results, first.start, each) for each in intact[: 1 if is_of_format else 2]]
    ways += [StartPoint(results, "weights", checkpoint) for checkpoint in intact[:1]]
    for way in ways if len(failed) < _MOST_FAILED_STARTS else ():
        is_possible = way.start == "resume" or (
            job.can_warm_start and way.checkpoint and way.checkpoint.weights
        )
        if is_possible and _source(way) not in tried and not _cannot_be_copied(job, facts, way):
            return way
    return StartPoint(results)


def _saved_up_to(run: Run, folders: Folders, start: StartPoint) -> Sequence[Checkpoint]:
    """The checkpoint of a start and this run's before it, newest first, in whichever folders they lie."""
    earlier = _ancestry(run, start.checkpoint) if start.checkpoint else ()
    ends = [start.checkpoint, *(each.checkpoint for each in earlier if each.start == "resume")]
    own_folders = {attempt.setup.start_point.results for attempt in run.attempts}
    saved = {
        each.order: each
        for end in reversed(ends)
        if end and end.folder in own_folders
        for each in own_checkpoints(run, folders, end.folder)
        if each.is_trained and each.order <= end.order
    }
    return [saved[order] for order in sorted(saved, reverse=True)]


def _ancestry(run: Run, checkpoint: Checkpoint) -> Iterator[StartPoint]:
    """The starts that led to a checkpoint: the latest first, back to its first epoch."""
    for start in (attempt.setup.start_point for attempt in reversed(run.attempts)):
        if start.results == checkpoint.folder:
            yield start
            if start.start != "resume" or start.checkpoint is None:
                return
            checkpoint = start.checkpoint


def _stepped_back_in_vain(attempt: Attempt) -> bool:
    return attempt.setup.remedy == "step_back" and not attempt.assessment.has_stepped


def _cannot_be_copied(job: Job, facts: Facts, start: StartPoint) -> bool:
    checkpoint = checkpoint_to_copy(job, start)
    return checkpoint is not None and checkpoint.path in facts.uncopyable


def _source(start: StartPoint) -> tuple[str, str | None]:
    return start.start, start.checkpoint.path if start.checkpoint else None
