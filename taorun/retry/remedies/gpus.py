"""Fewer GPUs, or other ones."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from taorun.plan import Plan
from taorun.retry.effective_batch import on_fewer_gpus
from taorun.retry.remedies.batch import compensating_edits
from taorun.retry.remedy import NO_HOPE, Failure, Remedy
from taorun.tao.gpus import can_choose_gpus, gpu_edits, why_gpus_are_fixed
from taorun.tao.job import Job
from taorun.tao.settings import Edit


class FewerGpus(Remedy):
    """Uses fewer GPUs: drops those that other processes hold, or else half of them.

    Goes to one GPU if DDP finds unused parameters. Changes results, unless gradient accumulation or a
    larger batch on each GPU keeps the effective batch.
    """

    name = "gpus"
    title = "fewer GPUs"

    def next_plan(self, failure: Failure) -> Plan | None:
        gpus, can_choose = failure.plan.gpus, can_choose_gpus(failure.job)
        busy = {*failure.assessment.crowded, *failure.facts.crowded}.intersection(gpus if can_choose else ())
        count = len(gpus) - len(busy) if 0 < len(busy) < len(gpus) else len(gpus) // 2
        count = max(count, failure.options.min_gpus)
        if count >= len(gpus):
            return None
        # Every rank calls its first card device 0, so only another number points at one.
        device = failure.figure("device") if failure.kind == "xla" and can_choose else 0
        named = gpus[device : device + 1] if device else ()
        kept = sorted(gpus, key=lambda gpu: (gpu in busy, gpu in named))[:count]
        return on_fewer_gpus(failure, kept)

    def edits(self, job: Job, plan: Plan) -> Iterator[Edit]:
        if plan.gpus == job.plan.gpus:
            return
        yield from gpu_edits(job, plan.gpus)
        if (setting := job.network.examples_per_gpu) and (examples := job.count(setting)):
            yield job.edit(setting, examples * len(job.plan.gpus) // len(plan.gpus))
        if plan.batch == job.plan.batch:  # else the new batch brings these
            yield from compensating_edits(job, plan)

    def obstacle(self, job: Job) -> str | None:
        return why_gpus_are_fixed(job)

    def changes_results(self, before: Plan, after: Plan) -> bool:
        return before.effective_batch != after.effective_batch or before.rate_scale != after.rate_scale

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {self.name: len(plan.gpus)}


class FewerRanks(Remedy):
    """Fewer GPUs, where NCCL reported the fault: it then lies between the cards, and not in the batch."""

    name = "ranks"
    title = "fewer GPUs, if NCCL reported it"
    family = FewerGpus.name

    def next_plan(self, failure: Failure) -> Plan | None:
        is_open = failure.quotes("NCCL") and not why_gpus_are_fixed(failure.job)
        return FewerGpus().next_plan(failure) if is_open else None


class OneGpu(Remedy):
    """A single GPU, on which the model is not wrapped in DDP at all."""

    name = "one_gpu"
    title = "one GPU"
    family = FewerGpus.name

    def next_plan(self, failure: Failure) -> Plan | None:
        gpus = failure.plan.gpus
        if len(gpus) == 1 or failure.options.min_gpus > 1:
            return None
        busy = failure.facts.crowded if can_choose_gpus(failure.job) else ()
        return on_fewer_gpus(failure, [min(gpus, key=lambda gpu: gpu in busy)])

    def futility(self, failure: Failure) -> str | None:
        return None if len(failure.job.plan.gpus) > 1 else NO_HOPE

    def obstacle(self, job: Job) -> str | None:
        return why_gpus_are_fixed(job)


class ExistingGpus(Remedy):
    """Drops the GPUs that the machine does not have."""

    name = "existing_gpus"
    title = "dropping the GPUs that do not exist"
    family = FewerGpus.name

    def next_plan(self, failure: Failure) -> Plan | None:
        gpus = failure.plan.gpus
        existing = tuple(range(failure.figure("gpus_available"))) or failure.facts.gpus
        if not existing or set(gpus) <= set(existing):
            return FewerGpus().next_plan(failure)
        pool = (gpu for gpu in failure.options.gpu_pool if gpu not in failure.facts.taken)
        allowed = [gpu for gpu in dict.fromkeys((*gpus, *pool)) if gpu in existing]
        kept = tuple(sorted(allowed[: len(gpus)])) or existing[: len(gpus)]
        if len(kept) < failure.options.min_gpus:
            return None
        return on_fewer_gpus(failure, kept)

    def obstacle(self, job: Job) -> str | None:
        return why_gpus_are_fixed(job)


class FreeGpus(Remedy):
    """The same work on GPUs that nobody else holds: its own once they are free, or others from the pool."""

    name = "room"
    title = "a move to free GPUs, or a wait for them"
    is_adjustment = False
    waits_for_gpus = True

    def next_plan(self, failure: Failure) -> Plan | None:
        usable = _usable_gpus(failure)
        if not failure.assessment.crowded or len(usable) < len(failure.plan.gpus):
            return None
        return structs.replace(failure.plan, gpus=usable)


class IdleGpus(Remedy):
    """Fewer GPUs, where others have stayed on some of the job's and too few are free to move to."""

    name = "idle_gpus"
    title = "dropping the busy GPUs"
    family = FewerGpus.name

    def next_plan(self, failure: Failure) -> Plan | None:
        job, usable = failure.job, _usable_gpus(failure)
        can_leave = failure.assessment.crowded and can_choose_gpus(job) and not why_gpus_are_fixed(job)
        is_fewer = failure.options.min_gpus <= len(usable) < len(failure.plan.gpus)
        return on_fewer_gpus(failure, usable) if can_leave and is_fewer else None


def _usable_gpus(failure: Failure) -> tuple[int, ...]:
    """The job's GPUs that are not crowded, and in place of the others as many free ones as the pool has."""
    gpus, facts = failure.plan.gpus, failure.facts
    kept = [gpu for gpu in gpus if gpu not in facts.crowded]
    if len(kept) == len(gpus):
        return gpus
    pool = dict.fromkeys(failure.options.gpu_pool if can_choose_gpus(failure.job) else ())
    free = [gpu for gpu in pool if gpu in facts.gpus and gpu not in (*gpus, *facts.crowded, *facts.taken)]
    return tuple(sorted([*kept, *free][: len(gpus)]))
