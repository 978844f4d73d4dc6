"""The steps that ladders are made of. Each gives the next plan, or None where it does not apply."""

from collections.abc import Callable
from typing import Any, NamedTuple

from taorun.options import Options
from taorun.remedy.values import Facts, Tried
from taorun.tao.plan import Plan

_AMPLE_SHM = 16 << 30  # what NVIDIA's tutorials ask for; it is a cap, and reserves nothing


class Step(NamedTuple):
    take: Callable[[Tried, Facts, Options], Plan | None]
    remedy: str | None = None  # its name for --deny; None where the cause passes by itself
    title: str = ""
    alters: Callable[[Plan], object] = lambda _: None  # what it changes about the experiment, if anything
    # How hard a plan, with the spec's learning rate, presses on what this step eases. --reuse learns from it.
    strain: Callable[[Plan, float], float] | None = None


def smaller_batch(last: Tried, facts: Facts, options: Options) -> Plan | None:
    plan = last.plan
    if last.phase == "validation" and plan.eval_batch and plan.eval_batch > 1:
        return plan._replace(eval_batch=max(1, _shrink(plan.eval_batch, last, facts)))
    if plan.batch is None:
        return None
    unit = facts.batch_unit
    floor = max(-(-options.min_batch // unit), facts.smallest_batch) * unit
    batch = max(floor, _shrink(plan.batch, last, facts) // unit * unit)
    if batch >= plan.batch:
        return None
    if plan.accumulation:  # only a divisor keeps the effective batch exactly
        batch = next((size for size in range(batch, floor - 1, -unit) if plan.batch % size == 0), batch)
    return _compensate(plan, plan._replace(batch=batch), facts, options)


def _shrink(batch: int, last: Tried, facts: Facts) -> int:
    """Halves, and skips the halves that the allocator's figures already rule out."""
    needed = sum(_figure(last, name) for name in ("requested_bytes", "held_bytes"))
    capacity = _figure(last, "total_bytes") or facts.card_bytes
    smaller = batch // 2
    # Memory grows at most in step with the batch, so this passes over no size that could fit.
    while last.kind == "gpu_oom" and capacity and smaller > 1 and needed * smaller / batch > capacity:
        smaller //= 2
    return smaller


def _figure(last: Tried, name: str) -> int:
    text = last.details.get(name, "")
    return int(text) if text.isdecimal() else 0


def fewer_gpus(last: Tried, facts: Facts, options: Options) -> Plan | None:
    gpus = last.plan.gpus
    busy = {*last.crowded, *facts.crowded}.intersection(gpus) if facts.can_choose_gpus else set()
    count = max(options.min_gpus, len(gpus) - len(busy) if 0 < len(busy) < len(gpus) else len(gpus) // 2)
    if count >= len(gpus):
        return None
    # Every rank calls its first card device 0, so only another number points at one.
    device = _figure(last, "device") if last.kind == "xla" and facts.can_choose_gpus else 0
    named = gpus[device : device + 1] if device else ()
    kept = sorted(gpus, key=lambda gpu: (gpu in busy, gpu in named))[:count]
    return _compensate(last.plan, last.plan._replace(gpus=tuple(sorted(kept))), facts, options)


def existing_gpus(last: Tried, facts: Facts, options: Options) -> Plan | None:
    gpus = last.plan.gpus
    existing = tuple(range(_figure(last, "gpus_available"))) or facts.gpus
    if not existing or set(gpus) <= set(existing):
        return fewer_gpus(last, facts, options)
    allowed = [gpu for gpu in dict.fromkeys((*gpus, *options.gpu_pool)) if gpu in existing]
    kept = tuple(sorted(allowed[: len(gpus)])) or existing[: len(gpus)]
    if len(kept) < options.min_gpus:
        return None
    return _compensate(last.plan, last.plan._replace(gpus=kept), facts, options)


def room(last: Tried, facts: Facts, options: Options) -> Plan | None:
    """The same work, on cards that nobody else holds: these once they are free, or others from the pool."""
    if not last.crowded:
        return None
    gpus = last.plan.gpus
    kept = [gpu for gpu in gpus if gpu not in facts.crowded]
    free = [
        gpu for gpu in options.gpu_pool if gpu in (facts.gpus or ()) and gpu not in (*gpus, *facts.crowded)
    ]
    moved = [*kept, *(free if facts.can_choose_gpus else [])][: len(gpus)]
    if len(moved) < len(gpus):
        return None
    return last.plan if len(kept) == len(gpus) else last.plan._replace(gpus=tuple(sorted(moved)))


def _compensate(before: Plan, after: Plan, facts: Facts, options: Options) -> Plan:
    """Makes up for a smaller effective batch: by accumulation where there is any, else by the rate."""
    factor, remainder = divmod(before.effective_batch, after.effective_batch)
    if after.accumulation and not remainder:
        return after._replace(accumulation=after.accumulation * factor)
    if not options.scale_lr or "lr" in options.deny or "lr" in facts.out_of_reach:
        return after
    ratio = after.effective_batch / before.effective_batch
    if facts.rate_follows_gpus:
        ratio *= len(before.gpus) / len(after.gpus)
    if facts.rate_follows_batch:
        ratio *= (before.batch or 1) / (after.batch or 1)
    return after._replace(rate_scale=after.rate_scale * ratio)


def fewer_workers(last: Tried, facts: Facts, options: Options) -> Plan | None:
    workers = last.plan.workers
    if workers is None or workers <= facts.fewest_workers:
        return None
    return last.plan._replace(workers=max(facts.fewest_workers, workers // 4 or workers // 2))


def more_shm(last: Tried, facts: Facts, options: Options) -> Plan | None:
    size = last.plan.shm_bytes
    return last.plan._replace(shm_bytes=max(_AMPLE_SHM, 2 * size)) if size else None


def no_peer_to_peer(last: Tried, facts: Facts, options: Options) -> Plan | None:
    return last.plan._replace(peer_to_peer=False) if len(last.plan.gpus) > 1 else None


def lower_rate(last: Tried, facts: Facts, options: Options) -> Plan | None:
    return last.plan._replace(rate_scale=last.plan.rate_scale / 2)


def _setting(**fields: Any) -> Callable[[Tried, Facts, Options], Plan]:
    return lambda last, *_: last.plan._replace(**fields)


STEPS = {
    "again": Step(lambda last, *_: last.plan, title="again, unchanged"),
    "new_container": Step(
        lambda last, facts, _: last.plan if facts.in_container else None, title="again, in a new container"
    ),
    "step_back": Step(
        lambda last, *_: last.plan if last.start_failed else None,
        title="the checkpoint before, then weights alone, then a fresh start",
    ),
    "room": Step(room, title="the same work on GPUs that are free"),
    # --reuse takes those with a strain in this order.
    "gpus": Step(
        fewer_gpus,
        "gpus",
        "fewer GPUs",
        alters=lambda plan: plan.effective_batch,
        strain=lambda plan, _: len(plan.gpus),
    ),
    "existing_gpus": Step(existing_gpus, "gpus", "the GPUs that exist"),
    "batch": Step(
        smaller_batch,
        "batch",
        "a smaller batch",
        alters=lambda plan: plan.effective_batch,
        strain=lambda plan, _: plan.batch or 0,
    ),
    "dali": Step(
        _setting(dali=False),
        "dali",
        "DALI off",
        alters=lambda plan: plan.dali,  # the two loaders augment differently
        strain=lambda plan, _: plan.dali * (plan.batch or 1),  # it may well bear a smaller batch
    ),
    "xla": Step(_setting(xla=False), "xla", "XLA off", strain=lambda plan, _: plan.xla),
    "growth": Step(
        _setting(memory_growth=True),
        "growth",
        "GPU memory growth",
        strain=lambda plan, _: not plan.memory_growth,
    ),
    "nccl": Step(
        no_peer_to_peer,
        "nccl",
        "NCCL without peer-to-peer",
        strain=lambda plan, _: plan.peer_to_peer and len(plan.gpus) > 1,
    ),
    "shm": Step(
        more_shm,
        "shm",
        "more shared memory",
        strain=lambda plan, _: 1 / plan.shm_bytes if plan.shm_bytes else 0,
    ),
    "workers": Step(
        fewer_workers, "workers", "fewer loader workers", strain=lambda plan, _: plan.workers or 0
    ),
    "amp": Step(
        _setting(amp=False),
        "amp",
        "mixed precision off",
        alters=lambda plan: plan.amp,
        strain=lambda plan, _: plan.amp,
    ),
    "lr": Step(
        lower_rate,
        "lr",
        "a lower learning rate",
        alters=lambda plan: plan.rate_scale,
        strain=lambda plan, rate: plan.rate_scale * rate,
    ),
}


def changes_results(remedy: str, before: Plan, after: Plan) -> bool:
    """Whether this remedy's part in going from one plan to the other alters the experiment."""
    return any(step.alters(before) != step.alters(after) for step in STEPS.values() if step.remedy == remedy)
