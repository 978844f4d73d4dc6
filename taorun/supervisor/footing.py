"""Looks at what the last attempt left on disk, and prepares the ground for the next."""

import os
import shutil
from itertools import count
from pathlib import Path

from taorun.attempt.checkpoints import find_checkpoints, has_latest_link
from taorun.record.run import Attempt
from taorun.remedy.footing import Ground, choose_footing
from taorun.supervisor.context import Context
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


def next_footing(context: Context, plan: Plan) -> Footing:
    job, last = context.job, context.run.attempts[-1]
    network, footing = job.network, footing_of(last, context.masker)
    present = find_checkpoints(job, footing.results)
    for checkpoint in present or []:
        if not checkpoint.complete:
            context.note(f"{job.to_host(checkpoint.path)} was cut short; it is passed over, and kept")
    has_trained = (last.epoch or 0) > 1 or last.state.get("phase") == "validation"
    ground = Ground(footing, plan_of(last), present, _usable(context, last, footing, plan), has_trained)
    can_name = job.can_set(network.resume)
    can_warm_start = any(map(job.can_set, network.weights)) and not job.text(network.pruned)
    fresh = _fresh_folder(job, last.number + 1)
    chosen = choose_footing(ground, plan, network, fresh, can_name=can_name, can_warm_start=can_warm_start)
    if chosen.start == "resume" and not can_name and not _put_in_place(job, chosen):
        network = network._replace(resumes_by_itself=False)
        chosen = choose_footing(ground, plan, network, fresh, can_name=False, can_warm_start=can_warm_start)
    return chosen


def newest_ns(job: Job) -> int:
    """Checkpoints no newer than this were there before the run. The file system's clock need not be ours."""
    return max((each.written_ns for each in find_checkpoints(job, job.results) or []), default=0)


def own_checkpoints(context: Context, results: str | None) -> list[Checkpoint]:
    """The complete ones that belong to this experiment, oldest first."""
    job = context.job
    # What the typed command resumes from by itself is part of the experiment too.
    inherits = job.network.resumes_by_itself and (
        job.network.resume is None or (has_latest_link(job, results) and not job.text(job.network.resume))
    )
    since = 0 if inherits or results != job.results else context.run.state["newest_checkpoint_ns"]
    return [
        each for each in find_checkpoints(job, results) or [] if each.complete and each.written_ns > since
    ]


def can_resume(job: Job) -> bool:
    return job.network.resumes_by_itself or job.can_set(job.network.resume)


def _usable(context: Context, last: Attempt, footing: Footing, plan: Plan) -> list[Checkpoint]:
    usable = own_checkpoints(context, footing.results)
    if (sound := last.state.get("sound_epoch")) is not None:
        usable = [each for each in usable if each.epoch <= sound]
    if last.state.get("phase") == "validation" and plan.batch == plan_of(last).batch:
        # Lightning cannot go on from one saved on an error in validation: it lacks the epoch's loss.
        usable = [each for each in usable if not each.step or each.epoch < (last.epoch or 0)]
    if carried := footing.checkpoint:
        was_refused = last.kind in ("corrupt_checkpoint", "wrong_key") and last.state["chose_checkpoint"]
        # A NaN straight after resuming may have come with the checkpoint.
        was_unsound = footing.start == "resume" and sound is not None and sound <= carried.epoch
        if was_refused or (was_unsound and last.state["chose_checkpoint"]):
            elders = own_checkpoints(context, carried.folder)
            return [each for each in elders if each.order < carried.order]
        usable.append(carried)
    return usable


def _fresh_folder(job: Job, attempt: int) -> str | None:
    """Below the typed one, which is the only place sure to be mounted and writable."""
    if job.results is None:
        return None
    names = (f"{job.results.rstrip('/')}/retry-{number}" for number in count(attempt))
    return next(name for name in names if not (path := job.to_host(name)) or not os.path.lexists(path))


def _put_in_place(job: Job, footing: Footing) -> bool:
    """A network that resumes only by itself needs a copy of the checkpoint in its new folder."""
    if footing.checkpoint is None:
        return False
    source = job.to_host(footing.checkpoint.path)
    target = job.to_host(f"{footing.results}/{footing.checkpoint.name}")
    return source is not None and target is not None and (os.path.lexists(target) or copy_new(source, target))


def copy_new(source: Path, target: Path) -> bool:
    """A copy, since TAO writes files in place; it appears under its name whole or not at all."""
    draft = target.with_name(".taorun-copy")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, draft)
        else:
            shutil.copyfile(source, draft)
        draft.rename(target)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if os.path.isfile(draft):  # noqa: PTH113
            draft.unlink()
        return False
    return True
