"""One run's or sweep's dealings with the line: waiting, taking cards in its turn, and leaving."""

import math
import time
from collections.abc import Callable, Collection, Sequence

from msgspec import structs

from taorun.host.suspension import is_suspended
from taorun.schedule.card_locks import CardLocks, is_held_by_older_sweep
from taorun.schedule.gpus import Card
from taorun.schedule.line import Line, Ticket
from taorun.schedule.line_file import LineFile

_LOOK_FOR_JOB_EVERY = 1.0


class Queue:
    """Keeps one ticket in the line. Never raises: where the line cannot be written, `trouble` says why."""

    def __init__(self, ticket: Ticket, has_job_left: Callable[[str], bool]) -> None:
        """`has_job_left` tells by a lost run's id whether its job still runs."""
        self.ticket = ticket
        self.trouble: str | None = None
        self._has_job_left = has_job_left
        self._file, self._locks = LineFile(), CardLocks()
        self._held: list[Card] = []
        self._written: Ticket | None = None
        self._looked_for_job: dict[str, float] = {}

    def line(self) -> Line:
        """The line as it bears on this ticket. A waiter under Ctrl-Z keeps its place, but is passed over."""
        line = self._file.read().with_ticket(self.ticket)
        asleep = [each for each in line.waiters if is_suspended(each.pid)]
        tickets = (structs.replace(each, needs=0) if each in asleep else each for each in line.tickets)
        return structs.replace(line, tickets=tuple(tickets))

    def hold(self, cards: Collection[Card], *, pool: Collection[Card] = (), needs: int = 0) -> None:
        """Holds these cards and no others, whoever else is on them, and waits for `needs` of a pool."""
        self._held = list(cards)
        self.ticket = structs.replace(self.ticket, holds=_names(cards), pool=_names(pool), needs=needs)
        self._locks.hold_only([card.index for card in cards])
        if self.ticket != self._written:
            self._change(lambda line: line.with_ticket(self.ticket))

    def offer(self, pool: Sequence[Card]) -> list[Card]:
        """The cards of a pool that no taorun job holds, and that are promised to nobody else."""
        asking = structs.replace(self.ticket, pool=_names(pool))
        line = self.line().with_ticket(asking)
        if ended := self._ended_holders(line, asking):
            # One that has been resumed meanwhile has a new ticket.
            self._change(lambda now: now.without([each.id for each in now.tickets if each in ended]))
            line = line.without([each.id for each in ended])
        by_name = {card.name: card for card in pool}
        return [
            by_name[name] for name in line.offer(asking) if not is_held_by_older_sweep(by_name[name].index)
        ]

    def take(self, cards: Collection[Card]) -> bool:
        """Adds cards that were offered to those that it holds. False where another has come first since."""
        asking = structs.replace(self.ticket, pool=self.ticket.pool or _names(cards))
        holding = structs.replace(self.ticket, holds=_names([*self._held, *cards]))
        try:
            with self._file.locked():
                if not set(_names(cards)) <= set(self.line().with_ticket(asking).offer(asking)):
                    return False
                self._file.write(self._file.read().with_ticket(holding, granted=_names(cards)))
        except TimeoutError:
            return False
        except OSError as error:
            self._note_trouble(error)
        self.ticket = self._written = holding
        self._held += cards
        self._locks.hold_only([card.index for card in self._held])
        return True

    def leave(self) -> None:
        self._locks.hold_only(())
        self._change(lambda line: line.without([self.ticket.id]))

    def _ended_holders(self, line: Line, asking: Ticket) -> list[Ticket]:
        """The lost runs whose jobs have ended too. Looking is slow, so only the next in line does it."""
        ended, now = [], time.monotonic()
        for lost in (each for each in line.tickets if each.is_lost):
            is_next = any(card in asking.pool and line.has_turn(asking, card) for card in lost.holds)
            if is_next and now - self._looked_for_job.get(lost.id, -math.inf) >= _LOOK_FOR_JOB_EVERY:
                self._looked_for_job[lost.id] = now
                ended += [] if self._has_job_left(lost.id) else [lost]
        return ended

    def _change(self, change: Callable[[Line], Line]) -> None:
        try:
            with self._file.locked():
                line = change(self._file.read())
                self._file.write(line)
            self._written = next((each for each in line.tickets if each.id == self.ticket.id), None)
        except OSError as error:
            self._note_trouble(error)

    def _note_trouble(self, error: OSError) -> None:
        reason = error.strerror or "a suspended process has locked it"
        self.trouble = f"cannot write the queue in {self._file.path} ({reason})"


def _names(cards: Collection[Card]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(card.name for card in cards))
