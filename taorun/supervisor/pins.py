"""A value that was set for a run stays as given: a remedy that would change it is passed over."""

from collections.abc import Sequence

from taorun.options import Options
from taorun.remedy.decide import decide
from taorun.remedy.steps import STEPS
from taorun.remedy.values import Decision, Facts, Start, Tried
from taorun.tao.assignments import pinned_among
from taorun.tao.plan import Footing, Plan
from taorun.tao.settings import Settings

STAYS_AS_GIVEN = "is set for this run, and stays as given"


def decide_around_pins(
    settings: Settings, history: Sequence[Tried], facts: Facts, options: Options
) -> Decision:
    """Judges the plan, not the remedy: with the batch pinned, the evaluation batch may still shrink."""
    while True:
        decision = decide(history, facts, options)
        if not isinstance(decision, Start) or decision.step is None:
            return decision
        if (setting := broken_pin(settings, decision.plan)) is None:
            return decision
        if remedy := STEPS[decision.step].remedy:
            facts = facts._replace(out_of_reach={**facts.out_of_reach, remedy: f"{setting} {STAYS_AS_GIVEN}"})
        elif facts.can_choose_gpus:  # a move to other cards
            facts = facts._replace(can_choose_gpus=False)
        else:
            return decision


def broken_pin(settings: Settings, plan: Plan) -> str | None:
    job = settings.job
    return pinned_among(job, settings.edits(plan, Footing(job.results))) if job.pinned else None
