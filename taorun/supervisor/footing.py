"""Looks at what the last attempt left on disk, and prepares the ground for the next."""

import math
import os
from collections.abc import Sequence
from itertools import takewhile

from taorun.attempt.checkpoints import find_checkpoints, has_latest_link
from taorun.record.run import Attempt
from taorun.remedy.footing import Ground, ancestry, choose_footing
from taorun.remedy.step_back import FailedStart, step_back
from taorun.remedy.values import Start
from taorun.supervisor.context import Context
from taorun.supervisor.folders import copy_new, folder_for_retry
from taorun.supervisor.history import footing_of, plan_of
from taorun.tao.job import Job
from taorun.tao.plan import Checkpoint, Footing, Plan


def typed_footing(job: Job) -> Footing:
    """The user's own command may already name a checkpoint to go on from."""
    network, named = job.network, job.text(job.network.resume)
    resumes = (job.count(network.resume_epoch) or 1) > 1 if network.resume_epoch else True
    if named and resumes and (network.resume_switch is None or job.value(network.resume_switch)):
        parent = os.path.dirname(named)  # noqa: PTH120 - the job's path, not the host's
        for folder in (job.results, parent):
            for checkpoint in find_checkpoints(job, folder) or []:
                if job.to_host(checkpoint.path) == job.to_host(named):
                    return Footing(job.results, "resume", checkpoint)
    return Footing(job.results)


def next_footing(context: Context, start: Start) -> Footing:
    footings = [footing_of(attempt, context.masker) for attempt in context.run.attempts]
    fresh = folder_for_retry(context.job, len(footings) + 1)
    if start.step == "step_back":
        chosen = _step_back(context, footings, fresh)
    else:
        chosen = _go_on(context, _last_to_go_by(context.run.attempts, start), start.plan, fresh)
    if chosen.start == "resume" and chosen.checkpoint:
        origins = (
            each.checkpoint for each in ancestry(footings, chosen.checkpoint) if each.start == "weights"
        )
        return chosen._replace(warm_start=next(origins, None))
    return chosen


def _last_to_go_by(attempts: Sequence[Attempt], start: Start) -> Attempt:
    """Where stepping back did not help, no checkpoint was to blame: `taorun resume` returns to the best."""

    def is_vain(attempt: Attempt) -> bool:
        return attempt.state.get("step") == "step_back" and not attempt.state.get("has_stepped", True)

    is_resumed = start.step is None
    return next(each for each in reversed(attempts) if not (is_resumed and is_vain(each)))


def _go_on(context: Context, last: Attempt, plan: Plan, fresh: str | None) -> Footing:
    job, footing = context.job, footing_of(last, context.masker)
    network, present = job.network, find_checkpoints(job, footing.results)
    can_name, can_warm_start = job.resume_setting is not None, _can_warm_start(job)
    if job.schedule_counts_steps and can_warm_start:  # else a bent schedule beats starting over
        network = network._replace(resume_needs_same=(*network.resume_needs_same, "effective_batch"))
    for checkpoint in present or []:
        if not checkpoint.complete:
            context.note(f"{job.to_host(checkpoint.path)} was cut short; it is passed over, and kept")
    has_trained = (last.epoch or 0) > 1 or last.state.get("phase") == "validation"
    ground = Ground(footing, plan_of(last), present, _usable(context, last, footing, plan), has_trained)
    chosen = choose_footing(ground, plan, network, fresh, can_name=can_name, can_warm_start=can_warm_start)
    if not _put_in_place(job, chosen):
        network = network._replace(resumes_by_itself=False)
        chosen = choose_footing(ground, plan, network, fresh, can_name=False, can_warm_start=can_warm_start)
    return chosen


def _step_back(context: Context, footings: Sequence[Footing], fresh: str | None) -> Footing:
    job, attempts = context.job, context.run.attempts
    since_resumed = attempts[context.run.state.get("resumed_after", 0) :]
    in_a_row = takewhile(lambda attempt: attempt.state.get("start_failed"), reversed(since_resumed))
    failed = [FailedStart(footing_of(each, context.masker), each.kind) for each in in_a_row][::-1]
    saved = _saved_up_to(context, footings, failed[0].footing)
    results = footings[-1].results if find_checkpoints(job, footings[-1].results) == [] else fresh
    while True:
        chosen = step_back(failed, saved, results, can_warm_start=_can_warm_start(job))
        if _put_in_place(job, chosen):
            return chosen
        failed.append(FailedStart(chosen, None))


def _saved_up_to(context: Context, footings: Sequence[Footing], first: Footing) -> list[Checkpoint]:
    """The checkpoint of a start and this run's before it, newest first, in whichever folders they lie."""
    resumed = ancestry(footings, first.checkpoint) if first.checkpoint else ()
    ends = [first.checkpoint, *(each.checkpoint for each in resumed if each.start == "resume")]
    own_folders = {each.results for each in footings}
    saved = {
        each.order: each
        for end in reversed(ends)
        if end and end.folder in own_folders
        for each in own_checkpoints(context, end.folder)
        if each.is_trained and each.order <= end.order
    }
    return [saved[order] for order in sorted(saved, reverse=True)]


def _can_warm_start(job: Job) -> bool:
    return job.can_set(job.network.weights) and not job.text(job.network.pruned)


def newest_ns(job: Job) -> int:
    """Checkpoints no newer than this were there before the run. The file system's clock need not be ours."""
    return max((each.written_ns for each in find_checkpoints(job, job.results) or []), default=0)


def own_checkpoints(context: Context, results: str | None) -> list[Checkpoint]:
    """The complete ones that belong to this experiment, oldest first."""
    job = context.job
    # What the typed command resumes from by itself is part of the experiment too.
    needs_link = job.network.framework == "pytorch" and job.network.resume is not None
    inherits = (
        job.network.resumes_by_itself
        and not job.text(job.network.resume)
        and (not needs_link or has_latest_link(job, results))
    )
    since = 0 if inherits or results != job.results else context.run.state["newest_checkpoint_ns"]
    return [
        each for each in find_checkpoints(job, results) or [] if each.complete and each.written_ns > since
    ]


def can_resume(job: Job) -> bool:
    return job.network.resumes_by_itself or job.resume_setting is not None


def _usable(context: Context, last: Attempt, footing: Footing, plan: Plan) -> list[Checkpoint]:
    usable = [each for each in own_checkpoints(context, footing.results) if _sound_past(each, last) >= 0]
    if last.state.get("phase") == "validation" and plan.batch == plan_of(last).batch:
        # Lightning cannot go on from one saved on an error in validation: it lacks the epoch's loss.
        usable = [each for each in usable if not each.step or each.epoch < (last.epoch or 1)]
    if footing.checkpoint is None:
        return usable
    beside = find_checkpoints(context.job, footing.checkpoint.folder) or []
    carried = next((each for each in beside if each.name == footing.checkpoint.name), footing.checkpoint)
    # A NaN straight after resuming may have come with the checkpoint.
    was_unsound = footing.start == "resume" and _sound_past(carried, last) <= 0
    if (was_unsound or not carried.complete) and last.state["chose_checkpoint"]:
        return [each for each in own_checkpoints(context, carried.folder) if each.order < carried.order]
    return [*usable, carried]


def _sound_past(checkpoint: Checkpoint, last: Attempt) -> float:
    """For how many epochs or steps after it the loss stayed sound. Below 0, it had diverged by then."""
    sound_epoch: int | None = last.state.get("sound_epoch")
    if sound_epoch is None:
        return math.inf
    sound_step: int = last.state.get("sound_step") or 0
    return sound_epoch - checkpoint.epoch if checkpoint.epoch else sound_step - checkpoint.step


def _put_in_place(job: Job, footing: Footing) -> bool:
    """A network that resumes only by itself needs a copy of the checkpoint in its new folder."""
    if footing.checkpoint is None or footing.start != "resume" or job.resume_setting:
        return True
    source = job.to_host(footing.checkpoint.path)
    target = job.to_host(f"{footing.results}/{footing.checkpoint.name}")
    return source is not None and target is not None and (os.path.lexists(target) or copy_new(source, target))
