"""Which checkpoint a retry starts from, and whether it may write where the last attempt did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from taorun.tao.networks import Network
from taorun.tao.plan import Checkpoint, Footing, Plan


class Ground(NamedTuple):
    """What the last attempt left."""

    footing: Footing
    plan: Plan
    present: Sequence[Checkpoint] | None  # in its results folder; None where the host cannot look
    usable: Sequence[Checkpoint]  # complete, sound and of this experiment, wherever they lie
    has_trained: bool = False  # for long enough to have saved a checkpoint


def choose_footing(
    ground: Ground, plan: Plan, network: Network, fresh: str | None, *, can_name: bool, can_warm_start: bool
) -> Footing:
    """Never lets a retry overwrite a checkpoint: where it could, the retry goes to the `fresh` folder."""
    last = ground.footing
    changed = {
        "batch": plan.batch != ground.plan.batch,
        "gpus": len(plan.gpus) != len(ground.plan.gpus),
        "rate": plan.rate_scale != ground.plan.rate_scale,
        "effective_batch": plan.effective_batch != ground.plan.effective_batch,
    }
    reshaped = any(changed[name] for name in network.resume_needs_same)
    if ground.present is None:
        would_overwrite = reshaped if network.resumes_by_itself else ground.has_trained
        return Footing(fresh) if would_overwrite else last

    # One in the last folder is newer than one that the last attempt started from, whatever its number.
    trained = [checkpoint for checkpoint in ground.usable if checkpoint.is_trained]
    best = max(trained, key=lambda each: (each.folder == last.results, each.order), default=None)
    from_other_shape = best is not None and last.start == "weights" and best.folder != last.results
    if best is None:
        footing = Footing(last.results)
    elif not reshaped and not from_other_shape and _can_resume_from(best, network, can_name=can_name):
        footing = Footing(last.results, "resume", best)
    elif can_warm_start and best.weights:
        footing = Footing(last.results, "weights", best)
    else:
        footing = Footing(last.results)

    if footing.start == "resume" and best is not None:
        in_the_way = [each for each in ground.present if each.order > best.order]
    elif network.resumes_by_itself and not reshaped and best is None:
        in_the_way = [each for each in ground.present if each not in ground.usable]
    else:
        in_the_way = list(ground.present)
    return footing._replace(results=fresh) if in_the_way else footing


def _can_resume_from(checkpoint: Checkpoint, network: Network, *, can_name: bool) -> bool:
    return (can_name or network.resumes_by_itself) and checkpoint.name.endswith(network.resume_suffixes or "")


def ancestry(footings: Sequence[Footing], checkpoint: Checkpoint) -> Iterator[Footing]:
    """Of a run's starts, those that led to a checkpoint: latest first, back to its first epoch."""
    for footing in reversed(footings):
        if footing.results == checkpoint.folder:
            yield footing
            if footing.start != "resume" or footing.checkpoint is None:
                return
            checkpoint = footing.checkpoint
