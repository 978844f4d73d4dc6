"""A smaller batch, and what makes up for one: accumulation, a scaled rate, a longer schedule."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from taorun.plan import Plan
from taorun.retry.batch_dependence import is_of_eval_batch, why_batch_is_innocent
from taorun.retry.remedies.precision import LowerRate
from taorun.retry.remedy import Failure, Remedy
from taorun.spec import Value
from taorun.tao.job import Job
from taorun.tao.settings import Edit


class SmallerBatch(Remedy):
    """Halves the batch size, or cuts it further if the error's memory figures show that half cannot fit.

    Changes results, unless gradient accumulation makes up for it. After a failure in validation,
    `evaluate` or `inference`, it lowers the evaluation batch size, with the same results. If BatchNorm
    refuses a last batch of one image, it takes the nearest size that avoids one, which changes results.
    """

    name = "batch"
    title = "a smaller batch"

    def next_plan(self, failure: Failure) -> Plan | None:
        plan, network = failure.plan, failure.job.network
        if plan.eval_batch and is_of_eval_batch(failure):
            smaller = max(1, _shrink(plan.eval_batch, failure))
            return structs.replace(plan, eval_batch=smaller) if smaller < plan.eval_batch else None
        if plan.batch is None:
            return None
        unit = failure.job.batch_unit
        floor = max(-(-failure.options.min_batch // unit), network.smallest_batch) * unit
        batch = max(floor, _shrink(plan.batch, failure) // unit * unit)
        if batch >= plan.batch:
            return None
        if plan.accumulation:  # only a divisor keeps the effective batch exactly
            batch = next((size for size in range(batch, floor - 1, -unit) if plan.batch % size == 0), batch)
        return compensate(failure, structs.replace(plan, batch=batch))

    def edits(self, job: Job, plan: Plan) -> Iterator[Edit]:
        if plan.batch != job.plan.batch and job.batch_setting:
            yield replace(job.edit(job.batch_setting, plan.batch), old=job.plan.batch)
            yield from compensating_edits(job, plan)
        if plan.eval_batch != job.plan.eval_batch and job.eval_batch_setting:
            yield replace(job.edit(job.eval_batch_setting, plan.eval_batch), old=job.plan.eval_batch)

    def obstacle(self, job: Job) -> str | None:
        if not job.trains:
            is_known = job.plan.batch or job.plan.eval_batch
            return (
                None if is_known else job.trouble or f"this {job.action} has no batch size that taorun knows"
            )
        if job.plan.batch is None:
            return job.trouble or "the spec holds no batch size that taorun knows"
        if job.network.pruning_fixes_batch and job.text(job.network.pruned):
            return "a pruned graph fixes its batch size"
        return None

    def futility(self, failure: Failure) -> str | None:
        return why_batch_is_innocent(failure)

    def changes_results(self, before: Plan, after: Plan) -> bool:
        return before.effective_batch != after.effective_batch

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {"batch": plan.batch or 0, "eval_batch": plan.eval_batch or 0}


def compensate(failure: Failure, smaller: Plan) -> Plan:
    """Makes up for a smaller effective batch: by accumulation where there is any, else by the rate."""
    before, job, options = failure.plan, failure.job, failure.options
    factor, remainder = divmod(before.effective_batch, smaller.effective_batch)
    if smaller.accumulation and not remainder:
        return structs.replace(smaller, accumulation=smaller.accumulation * factor)
    if not options.scale_lr or LowerRate.name in options.deny or LowerRate().obstacle(job):
        return smaller
    ratio = smaller.effective_batch / before.effective_batch
    if job.network.rate_follows_gpus:
        ratio *= len(before.gpus) / len(smaller.gpus)
    if job.network.rate_follows_batch:
        ratio *= (before.batch or 1) / (smaller.batch or 1)
    return structs.replace(smaller, rate_scale=smaller.rate_scale * ratio)


def compensating_edits(job: Job, plan: Plan) -> Iterator[Edit]:
    """The plan's accumulation, and a schedule in steps that covers the same samples."""
    network = job.network
    if plan.accumulation != job.plan.accumulation and network.accumulation:
        yield job.edit(network.accumulation, plan.accumulation)
    more_steps = job.plan.effective_batch / plan.effective_batch
    # A schedule stretches as a whole or not at all, lest a decay come after the last step.
    if more_steps != 1 and not any(map(job.is_pinned, network.steps)):
        for setting in job.held(network.steps):
            yield job.edit(setting, _scale_steps(job.value(setting), more_steps))


def _shrink(batch: int, failure: Failure) -> int:
    """Halves a batch, and skips the halves that the allocator's figures already rule out."""
    needed = failure.figure("requested_bytes") + failure.figure("held_bytes")
    capacity = failure.figure("total_bytes") or failure.facts.gpu_bytes
    smaller = batch // 2
    # Memory grows at most in step with the batch, so this passes over no size that could fit.
    while failure.kind == "gpu_oom" and capacity and smaller > 1 and needed * smaller / batch > capacity:
        smaller //= 2
    return smaller


def _scale_steps(steps: Value, factor: float) -> Value:
    if isinstance(steps, int):
        return round(steps * factor)
    return re.sub(r"\d+", lambda number: str(round(int(number[0]) * factor)), str(steps))  # "[100, 200]"
