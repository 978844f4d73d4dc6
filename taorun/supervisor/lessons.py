"""What a run's failures teach about the next run of the same model. Pure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

from taorun.options import REMEDIES, Options
from taorun.remedy.steps import STEPS, changes_results
from taorun.remedy.values import Facts, Tried
from taorun.tao.plan import Plan

Lessons = Mapping[str, float]  # for each strain, the least that was too much


def _strains() -> Iterator[tuple[str, Callable[[Plan, float], float]]]:
    for name, step in STEPS.items():
        if step.strain:
            yield name, step.strain
        if name == "batch":  # in validation, the same step eases this
            yield "eval_batch", lambda plan, _: plan.eval_batch or 0


_STRAINS = dict(_strains())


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
