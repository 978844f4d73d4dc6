"""The job and the machine, as `decide` needs them."""

from collections.abc import Sequence

from taorun.attempt.cards import is_crowded, pick
from taorun.host.nvml import Card
from taorun.remedy.values import Facts
from taorun.supervisor.context import Context
from taorun.supervisor.history import first_plan
from taorun.tao.gpus import can_choose_gpus, host_gpu
from taorun.tao.job import Job
from taorun.tao.plan import Plan
from taorun.tao.settings import Settings


def job_facts(settings: Settings) -> Facts:
    """Those that need no look at the machine."""
    job = settings.job
    return Facts(
        settings.typed,
        settings.out_of_reach,
        batch_unit=max(1, job.count(job.network.batch_unit) or 1),
        smallest_batch=job.network.smallest_batch,
        fewest_workers=job.network.fewest_workers,
        rate_follows_gpus=job.network.rate_follows_gpus,
        rate_follows_batch=job.network.rate_follows_batch,
        in_container=job.site.in_container,
        can_choose_gpus=can_choose_gpus(job),
    )


def gather_facts(context: Context, waited: float, head_start: Plan | None) -> Facts:
    plan = head_start or first_plan(context.run, context.settings.typed)
    facts = job_facts(context.settings)._replace(first_plan=plan)
    if not context.run.attempts:
        return facts
    cards = visible_cards(context.job, context.read_cards() or [])
    return facts._replace(
        gpus=tuple(cards) or None,
        crowded=_crowded(cards),
        # The largest, so that no batch that could fit is passed over.
        card_bytes=max((card.total_mib or 0 for card in cards.values()), default=0) << 20 or None,
        waited=waited,
    )


def crowded_gpus(context: Context) -> tuple[int, ...]:
    return _crowded(visible_cards(context.job, context.read_cards() or []))


def visible_cards(job: Job, cards: Sequence[Card]) -> dict[int, Card]:
    """By the numbers that the job knows them by."""
    return {gpu: card for gpu in range(len(cards)) if (card := pick(cards, host_gpu(job, gpu)))}


def _crowded(cards: dict[int, Card]) -> tuple[int, ...]:
    return tuple(gpu for gpu, card in cards.items() if is_crowded(card, card.used_mib))
