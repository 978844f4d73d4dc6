"""What a run's failures teach about the next run of the same model. Pure."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from taorun.options import REMEDIES, Options
from taorun.remedy.steps import STEPS, changes_results
from taorun.remedy.values import Facts, Tried
from taorun.tao.plan import Plan

Lessons = Mapping[str, float]  # for each strain, the least that was too much

# How hard a plan strains the machine in each respect, in the order in which they are eased.
# All but `eval_batch` are named after the step that eases them.
_STRAINS: dict[str, Callable[[Plan, float], float]] = {
    "gpus": lambda plan, _: len(plan.gpus),
    "batch": lambda plan, _: plan.batch or 0,
    "eval_batch": lambda plan, _: plan.eval_batch or 0,
    "dali": lambda plan, _: plan.dali * (plan.batch or 1),  # it may well bear a smaller batch
    "xla": lambda plan, _: plan.xla,
    "growth": lambda plan, _: not plan.memory_growth,
    "nccl": lambda plan, _: plan.peer_to_peer and len(plan.gpus) > 1,
    "shm": lambda plan, _: 1 / plan.shm_bytes if plan.shm_bytes else 0,
    "workers": lambda plan, _: plan.workers or 0,
    "amp": lambda plan, _: plan.amp,
    "lr": lambda plan, rate: plan.rate_scale * rate,
}


def learn(known: Lessons, history: Sequence[Tried], rate: float) -> dict[str, float]:
    """From a history whose last plan worked, which also refutes any lesson that says it cannot."""
    lessons = dict(known)
    for failed, retry in pairwise(history):
        name = "eval_batch" if retry.plan.eval_batch != failed.plan.eval_batch else retry.step
        # What failed beside a stranger on the card says nothing of the card.
        if name in _STRAINS and not failed.crowded:
            too_much = float(_STRAINS[name](failed.plan, rate))
            if name in ("batch", "eval_batch"):  # the halves that were skipped had been ruled out
                too_much = min(too_much, 2 * _STRAINS[name](retry.plan, rate))
            lessons[name] = min(too_much, lessons.get(name, too_much))
    worked = history[-1].plan
    return {
        name: too_much
        for name, too_much in lessons.items()
        if name in _STRAINS and _STRAINS[name](worked, rate) < too_much
    }


def heed(
    lessons: Lessons, facts: Facts, options: Options, rate: float, is_allowed: Callable[[Plan], bool]
) -> Plan:
    """Takes the steps that the failures would lead to, within the same limits, without the failures."""
    plan = facts.first_plan
    for name, strain in _STRAINS.items():
        step, phase = ("batch", "validation") if name == "eval_batch" else (name, "training")
        if name not in lessons or step in options.deny or step in facts.out_of_reach:
            continue
        while strain(plan, rate) >= lessons[name]:
            eased = STEPS[step].take(Tried(plan, "failed", phase=phase), facts, options)
            if eased is None or strain(eased, rate) >= strain(plan, rate) or not is_allowed(eased):
                break
            if options.same_results and any(changes_results(each, plan, eased) for each in REMEDIES):
                break
            plan = eased
    return plan
