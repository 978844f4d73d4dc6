"""A run's claim on its GPUs: on those that it names or, with --queue, on those that its turn brings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs

from taorun.errors import UsageError
from taorun.host.gpus import Nvml
from taorun.journal.events import Waited
from taorun.journal.file import DamagedRecordError
from taorun.journal.store import Store
from taorun.plan import Plan
from taorun.retry.facts import Facts
from taorun.schedule.gpus import Card, cards_of, pool_of, visible_gpus
from taorun.schedule.queue import Queue
from taorun.schedule.tickets import run_ticket
from taorun.schedule.wording import gpus_text, obstacle, obstacles_text, place_text, wish_text
from taorun.supervisor.context import Context
from taorun.supervisor.leftovers import find_leftovers
from taorun.supervisor.request import RunRequest
from taorun.tao.gpus import can_choose_gpus, gpu_settings, spans_machines

_POLL_WHEN_NEXT, _POLL_FURTHER_BACK = 0.25, 1.0


class TypedClaim:
    """Holds the GPUs of each plan, whoever else is on them. Only a retry's move waits its turn."""

    def __init__(self, context: Context, queue: Queue, *, warns: bool) -> None:
        self._context, self._queue, self._warns = context, queue, warns
        self._held: tuple[int, ...] = ()
        self._offered: list[Card] = []

    def observe(self, facts: Facts) -> Facts:
        """Adds which GPUs of the pool a retry cannot have."""
        pool = self._cards(
            self._context.request.options.gpu_pool if self._context.run.current_attempts else ()
        )
        self._offered = [card for card in self._queue.offer(pool) if not card.is_busy] if pool else []
        return replace(facts, taken=tuple(card.number for card in pool if card not in self._offered))

    def covers(self, plan: Plan) -> bool:
        return self._held == plan.gpus

    def take(self, plan: Plan) -> bool:
        """Claims a plan's GPUs. False where another run has just taken one, so that the plan must change."""
        moves = [card for card in self._offered if card.number in plan.gpus]
        if moves and not self._queue.take(moves):
            return False
        cards = self._cards(plan.gpus)
        self._queue.hold(cards)
        if self._warns and not self._held:
            self._warn_if_busy(cards)
        self._held = plan.gpus
        return True

    def _cards(self, numbers: Sequence[int]) -> list[Card]:
        job, context = self._context.job, self._context
        return cards_of(job, numbers, visible_gpus(job, context.nvml.latest, context.gpus_seen))

    def _warn_if_busy(self, cards: list[Card]) -> None:
        job, ticket = self._context.job, self._queue.ticket
        visible, named = visible_gpus(job, self._context.nvml.latest), self._context.request.options.gpu_pool
        pool = [number for number in named if number in visible] if named and visible else named
        others = [card for card in self._cards(pool or pool_of(job, (), visible)) if card not in cards]
        # Whether a lost run's job is still there takes long to find out, and NVML shows it anyway.
        line = self._queue.line()
        line = line.without([each.id for each in line.tickets if each.is_lost])
        asking = structs.replace(ticket, pool=tuple(card.name for card in (*cards, *others)))
        free = [card for card in others if not obstacle(line, asking, card)]
        if free and (busy := obstacles_text(line, asking, cards)):
            advice = "; --queue would give the job a free one" if can_be_placed(self._context.request) else ""
            self._context.note(f"warning: {busy}, while {gpus_text(free)} is free{advice}")


class QueuedClaim:
    """Waits in line for as many GPUs as a plan has. The plan keeps its numbers; `placement` maps them."""

    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue = context, queue
        self._held: dict[int, Card] = {}  # by the plan's numbers
        self._attempts_before = 0  # it got them
        self._told: set[str] = set()

    def observe(self, facts: Facts) -> Facts:
        """Gives up the cards if others have crowded one, so that a retry waits for free ones."""
        has_run_on_them = len(self._context.run.attempts) > self._attempts_before
        if facts.crowded and has_run_on_them:
            self._held = {}  # the ticket follows as it rejoins the line, lest another slip in between
        return replace(facts, crowded=(), placement=self._context.placement)

    def covers(self, plan: Plan) -> bool:
        return set(self._held) == set(plan.gpus)

    def take(self, plan: Plan) -> bool:
        """Claims GPUs for a plan, or waits until the run must end. Always False: the placement is new."""
        if set(plan.gpus) <= set(self._held):
            self._hold({gpu: self._held[gpu] for gpu in plan.gpus})
        else:
            self._wait_for_turn(plan)
        return False

    def _wait_for_turn(self, plan: Plan) -> None:
        context, queue, pool = self._context, self._queue, self._read_pool(plan)
        while not context.console.signals.cancelled_by and context.time_left > 0:
            # A resumed run may need more than there are now, and then fails as it would without the queue.
            needs = min(len(plan.gpus), len(pool))
            queue.hold((), pool=pool, needs=needs)
            free = [card for card in queue.offer(pool) if not card.is_busy]
            if len(free) >= needs and queue.take(cards := free[:needs]):
                self._settle_on(plan, sorted(cards, key=lambda card: card.number))
                break
            self._tell_of_waiting(pool)
            is_next = len(queue.line().ahead_of(queue.ticket)) < len(pool)
            context.console.wait(min(_POLL_WHEN_NEXT if is_next else _POLL_FURTHER_BACK, context.time_left))
            context.follow_checks()
            pool = self._read_pool(plan)
        else:
            self._hold({})
        if context.run.waiting:
            context.journal.record(Waited(None))

    def _read_pool(self, plan: Plan) -> list[Card]:
        """The cards that it may get, as they are now, those that it names first."""
        context, request = self._context, self._context.request
        visible = visible_gpus(context.job, context.nvml.read_or_recall())
        context.note_nvml_troubles()
        named = [number for number in request.options.gpu_pool if number in visible or not visible]
        numbers = pool_of(context.job, named, visible) if can_be_placed(request) else []
        pool = cards_of(context.job, sorted(numbers or plan.gpus, key=lambda n: n not in plan.gpus), visible)
        if not visible:
            only = "" if request.options.gpu_pool else "; give --gpu-pool to use other GPUs"
            self._tell(f"without NVML the queue sees only taorun's own jobs, on {gpus_text(pool)}{only}")
        elif not numbers and len(visible) > len(pool):
            self._tell(f"the job cannot be moved to other GPUs, so it queues for {gpus_text(pool)}")
        return pool

    def _settle_on(self, plan: Plan, cards: list[Card]) -> None:
        numbers = sorted(plan.gpus)
        if len(cards) < len(numbers):
            job = self._context.job
            cards = cards_of(job, numbers, visible_gpus(job, self._context.nvml.latest))
        self._hold(dict(zip(numbers, cards, strict=True)))
        self._attempts_before = len(self._context.run.attempts)
        self._tell(self._queue.trouble)
        self._context.note(f"the queue gives it {gpus_text(cards)}")

    def _hold(self, cards: dict[int, Card]) -> None:
        self._held = cards
        self._context.placement = {gpu: card.number for gpu, card in cards.items()}
        self._queue.hold(cards.values())

    def _tell_of_waiting(self, pool: list[Card]) -> None:
        context, line, ticket = self._context, self._queue.line(), self._queue.ticket
        self._tell(self._queue.trouble)
        if not context.run.waiting:
            why = obstacles_text(line, ticket, pool)
            context.note(f"queued as {ticket.id}, {place_text(line, ticket)}" + (f"; {why}" if why else ""))
        if (wish := wish_text(line, ticket, pool)) != context.run.waiting:
            context.journal.record(Waited(wish))

    def _tell(self, text: str | None) -> None:
        if text and text not in self._told:
            self._told.add(text)
            self._context.note(text)


class NoClaim:
    """For a job that uses none of this machine's GPUs, as the demo's."""

    def observe(self, facts: Facts) -> Facts:
        return facts

    def covers(self, plan: Plan) -> bool:
        return True

    def take(self, plan: Plan) -> bool:
        return True


Claim = TypedClaim | QueuedClaim | NoClaim


@contextmanager
def claiming_gpus(context: Context, *, is_trial: bool) -> Iterator[Claim]:
    """Keeps the run's ticket in the line for the length of the block."""
    request = context.request
    if not request.watches_gpus:
        yield NoClaim()
        return
    queue = Queue(run_ticket(request.id, request.script_id), has_job_left)
    yield (
        QueuedClaim(context, queue)
        if request.options.queue
        else TypedClaim(context, queue, warns=not is_trial)
    )
    # The ticket of a job that would not end stays, as after a crash, until that job is gone.
    if not (context.run.attempts and context.run.attempts[-1].assessment.leftovers):
        queue.leave()


def refuse_endless_wait(request: RunRequest) -> None:
    """Raises UsageError for a queued job that its pool could never serve."""
    job, named = request.job, request.options.gpu_pool
    if not (request.options.queue and request.watches_gpus) or request.is_resumed:
        return
    visible = visible_gpus(job, Nvml().read())
    pool, needs = pool_of(job, named, visible), len(job.plan.gpus)
    if not can_be_placed(request):
        if outside := [gpu for gpu in job.plan.gpus if named and gpu not in named]:
            raise UsageError(f"the job cannot be moved off GPU {outside[0]}, which is not in --gpu-pool")
    elif 0 < len(pool) < needs:
        raise UsageError(f"the job needs {needs} GPUs, and --queue has only {pool}; ask for fewer")


def has_job_left(run_id: str) -> bool:
    """Whether a run that has lost its supervisor may still be on its GPUs."""
    try:
        run = Store().read(run_id)
    except DamagedRecordError:
        return False
    return run.outcome == "running" or bool(find_leftovers(run))  # running: it is just being resumed


def can_be_placed(request: RunRequest) -> bool:
    """Whether the queue may choose the job's GPUs. It may not where --set has named them."""
    job = request.job
    is_set = any(each.startswith("on_gpus=") for each in request.options.set)
    is_pinned = any(map(job.is_pinned, gpu_settings(job)[1]))
    return can_choose_gpus(job) and not (is_set or is_pinned or spans_machines(job))
