"""The line in words: who has a card, and what a waiter waits for."""

from collections.abc import Sequence

from taorun.findings import size_text
from taorun.schedule.card_locks import is_held_by_older_sweep
from taorun.schedule.gpus import Card
from taorun.schedule.line import Line, Ticket

_MOST_NAMED = 4


def gpus_text(cards: Sequence[Card]) -> str:
    return f"GPU {','.join(card.index for card in cards)}"


def wish_text(line: Line, ticket: Ticket, pool: Sequence[Card]) -> str:
    """Such as "2 free GPUs of 0,1,2 (3rd in line)"."""
    some = f"{ticket.needs} free GPU{'s' * (ticket.needs > 1)} of {','.join(card.index for card in pool)}"
    return f"{gpus_text(pool) if ticket.needs == len(pool) else some} ({place_text(line, ticket)})"


def place_text(line: Line, ticket: Ticket) -> str:
    place = len(line.ahead_of(ticket)) + 1
    ending = "th" if place % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place}{ending} in line"


def obstacles_text(line: Line, ticket: Ticket, cards: Sequence[Card]) -> str:
    """What keeps a ticket off each of these cards."""
    told = [f"{gpus_text([card])} {why}" for card in cards if (why := obstacle(line, ticket, card))]
    more = [f"{len(told) - _MOST_NAMED} more are taken"] if len(told) > _MOST_NAMED else []
    return ", ".join([*told[:_MOST_NAMED], *more])


def obstacle(line: Line, ticket: Ticket, card: Card) -> str | None:
    """Why a card is not free for a ticket, to follow "GPU 0". None where it is."""
    holders = [each for each in line.holders_of(card.name) if each.id != ticket.id]
    if holder := min(holders, key=lambda each: each.is_sweep, default=None):
        if holder.is_lost:
            return f"still runs the job of the lost run {holder.id} (taorun cancel {holder.id} ends it)"
        return f"runs {'sweep ' * holder.is_sweep}{holder.id}"
    if card.gpu and card.is_busy:
        if card.gpu.used_mib is None and not card.gpu.holders:
            return "does not answer"
        holder_text = (
            f"pid {', '.join(map(str, card.gpu.holders))}" if card.gpu.holders else "another process"
        )
        return f"is held by {holder_text}" + (
            f" ({size_text(mib << 20)})" if (mib := card.gpu.used_mib) else ""
        )
    if is_held_by_older_sweep(card.index):
        return "is held by a sweep"
    if line.has_turn(ticket, card.name):
        return None
    if (script := line.reserved_for(card.name)) and script != ticket.script:
        return f"is reserved for the script {script}"
    waiter = next(each.id for each in line.ahead_of(ticket) if card.name in each.pool)
    return f"is reserved for {waiter}, which queued earlier"
