"""`decide`: from a run's attempts so far to what happens next."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Literal

from msgspec import structs

from taorun.files import read_toml
from taorun.journal.events import Change, Setup
from taorun.journal.state import Attempt, Run
from taorun.options import Options
from taorun.plan import Plan, StartPoint
from taorun.retry.edits import broken_pin, changes_between, changes_results, derive_job
from taorun.retry.effective_batch import rate_ratio, without_stale_rate
from taorun.retry.facts import Facts
from taorun.retry.remedies import REMEDIES
from taorun.retry.remedies.unpickling import FullUnpickling, reason_to_distrust
from taorun.retry.remedy import NO_HOPE, Failure, Remedy
from taorun.retry.reuse import plan_within
from taorun.retry.start_point import first_start_point, lacks_a_folder, next_start_point, typed_start_point
from taorun.tao.job import Job

_FRUITLESS_ATTEMPTS = 8
_FIRST_BACKOFF, _LONGEST_BACKOFF = 5.0, 300.0
_NO_FOLDER = "a retry would overwrite its checkpoints, and the job names no results folder to change"
_SHORTEST_WAIT_FOR_ROOM, _WAIT_FOR_ROOM = 30.0, 1800.0


@dataclass(frozen=True)
class Start:
    """Start an attempt."""

    setup: Setup
    job: Job  # with the edits of its plan and its start point
    changes: tuple[Change, ...]  # since the last attempt


@dataclass(frozen=True)
class Wait:
    """Decide again after this long, or as soon as another process comes to a GPU or leaves one."""

    seconds: float
    for_gpus: tuple[int, ...] = ()


@dataclass(frozen=True)
class Stop:
    """End the run."""

    outcome: Literal["succeeded", "stopped", "gave_up", "cancelled"]
    reason: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)  # remedies that were passed over now, and why


def decide(run: Run, job: Job, facts: Facts, options: Options) -> Start | Wait | Stop:
    """What to do next with a run of this job."""
    last = run.current_attempts[-1] if run.current_attempts else None
    if last and last.outcome == "succeeded":
        return Stop("succeeded")
    if facts.is_cancelled:
        return Stop("cancelled")
    if facts.is_out_of_time:
        return Stop("gave_up", "--max-time ran out")
    if last is None:
        return _start(run, job, facts, _first_plan(run, job, facts, options))
    if last.assessment.failed_after_training:
        return Stop("stopped", "the training finished, and a later command of the script failed")
    if leftovers := last.assessment.leftovers:
        return Stop("stopped", f"could not end {', '.join(leftovers)}, which may still hold a GPU")

    failure = Failure(job, last.setup.plan, options, facts, last.kind, last.assessment, run)
    if reason := _why_hopeless(failure):
        return Stop("stopped", reason)
    if options.max_attempts is not None and len(run.current_attempts) >= options.max_attempts:
        return Stop("gave_up", f"--max-attempts is {options.max_attempts}")
    if (
        options.max_attempts is None
        and (fruitless := _count_fruitless(run.current_attempts)) >= _FRUITLESS_ATTEMPTS
    ):
        return Stop("gave_up", f"{fruitless} attempts made no progress")
    return _climb_ladder(run, failure)


def ladder(kind: str | None) -> list[tuple[Remedy, int | None]]:
    """A kind's remedies in order, each with the most turns that it gets."""
    rungs = (rung.partition("*") for rung in ladders().get(kind or "", ()))
    return [(REMEDIES[name], int(turns) if turns else None) for name, _, turns in rungs]


@cache
def ladders() -> dict[str, list[str]]:
    return read_toml(Path(__file__).with_name("ladders.toml"))


def _first_plan(run: Run, job: Job, facts: Facts, options: Options) -> Plan:
    if not run.attempts:
        return plan_within(facts.limits, job, options, facts.found_batch) if options.reuse else job.plan
    # A resumed run keeps its remedies, but for settings that the user has changed since.
    last, now = run.attempts[-1].setup, structs.asdict(job.plan)
    untouched = (name for name, value in structs.asdict(last.typed).items() if value == now[name])
    return structs.replace(job.plan, **{name: getattr(last.plan, name) for name in untouched})


def _why_hopeless(failure: Failure) -> str | None:
    """Why no remedy could cure a failure, whatever the options allowed."""
    remedies = [remedy for remedy, _ in ladder(failure.kind)]
    reasons = [remedy.futility(failure) for remedy in remedies]
    for remedy, reason in zip(remedies, reasons, strict=True):
        if reason is None and (remedy.is_adjustment or remedy.next_plan(failure)):
            return None
    return next(filter(None, reasons), "the cause is unknown" if failure.kind == "unknown" else NO_HOPE)


def _climb_ladder(run: Run, failure: Failure) -> Start | Wait | Stop:
    """The first remedy that applies, is allowed, and gives a plan that has not been tried."""
    job, facts, options = failure.job, failure.facts, failure.options
    tried = {attempt.setup.plan for attempt in run.current_attempts}
    skipped: dict[str, str] = {}
    futility = None
    for remedy in _remedies_left(run.current_attempts):
        if reason := remedy.futility(failure):
            if reason != NO_HOPE:
                skipped[remedy.family] = futility = reason
            continue
        if plan := remedy.next_plan(failure):
            plan = without_stale_rate(failure, plan)
        if remedy.waits_for_gpus and failure.assessment.crowded and (plan is None or broken_pin(job, plan)):
            if (patience := _patience_for_room(options) - facts.waited) > 0:
                return Wait(patience, tuple(gpu for gpu in failure.plan.gpus if gpu in facts.crowded))
        elif obstacle := remedy.obstacle(job):
            skipped[remedy.family] = obstacle
        elif plan is None or (remedy.is_adjustment and plan in tried):
            continue
        elif remedy.is_adjustment and (objection := _objection(remedy, failure, plan)):
            skipped[remedy.family] = objection
        elif (delay := _delay(remedy, run.current_attempts, options) - facts.waited) > 0:
            return Wait(delay)
        else:
            return _start(run, job, facts, plan, remedy.name, skipped)
    if (
        futility and len(run.current_attempts) == len(skipped) == 1
    ):  # nothing was tried, and nothing ruled out
        return Stop("stopped", futility)
    return Stop("gave_up", "no remedy is left", skipped)


def _remedies_left(history: Sequence[Attempt]) -> Iterator[Remedy]:
    """The ladder of the last failure, less the rungs that have had their turns."""
    kind = history[-1].kind
    used: Counter[str | None] = Counter()
    for failed, retry in pairwise(history):
        used[retry.setup.remedy] += failed.kind == kind
        if retry.assessment.progressed:  # the fault did pass, so it may pass again
            used.subtract({name: used[name] for name, remedy in REMEDIES.items() if remedy.backs_off})
    for remedy, turns in ladder(kind):
        if turns is None or used[remedy.name] < turns:
            yield remedy
        else:
            used[remedy.name] -= turns


def _objection(remedy: Remedy, failure: Failure, plan: Plan) -> str | None:
    """Why the user's options rule a plan out."""
    if remedy.family in failure.options.deny:
        return f"--deny {remedy.family}"
    if failure.options.same_results and changes_results(failure.job, failure.plan, plan):
        return "it changes results, which --same-results rules out"
    # The plan is judged, not the remedy: with the batch pinned, the evaluation batch may still shrink.
    if setting := broken_pin(failure.job, plan):
        return f"{setting} is fixed by --set or the sweep"
    return None


def _count_fruitless(history: Sequence[Attempt]) -> int:
    """The attempts since the last progress. Stepping back has an end of its own, which is a fresh start."""
    since_progress = takewhile(lambda attempt: not attempt.assessment.progressed, reversed(history))
    return sum(not attempt.assessment.start_failed for attempt in since_progress)


def _delay(remedy: Remedy, history: Sequence[Attempt], options: Options) -> float:
    if options.retry_delay is not None:
        return options.retry_delay
    doublings = min(max(_count_fruitless(history) - 1, 0), 10)
    return min(_LONGEST_BACKOFF, _FIRST_BACKOFF * (1 << doublings)) if remedy.backs_off else 0


def _patience_for_room(options: Options) -> float:
    return (
        _WAIT_FOR_ROOM if options.retry_delay is None else max(options.retry_delay, _SHORTEST_WAIT_FOR_ROOM)
    )


def _start(
    run: Run, job: Job, facts: Facts, plan: Plan, remedy: str | None = None, skipped: Mapping[str, str] = {}
) -> Start | Stop:
    if lacks_a_folder(run, job, plan):
        return Stop("stopped", _NO_FOLDER)
    rates = {"typed_rate": max(job.rates.values(), default=None), "rate_ratio": rate_ratio(job, plan)}
    if not run.attempts:
        start = first_start_point(run, job, facts, plan)
        moves = start.results != job.results
        setup = Setup(plan, job.plan, start, chose_checkpoint=start.start == "weights", is_fresh_folder=moves)
        derived = _placed_job(job, facts, plan, start if moves else StartPoint(job.results))
        return Start(structs.replace(setup, **rates), derived, changes_between(job, job.plan, plan))
    last, start = run.attempts[-1], next_start_point(run, job, facts, plan, remedy)
    if reason_to_distrust(run, job, start):  # it is granted anew for each start
        plan = plan.without_remedy(FullUnpickling.name)
    users = (
        None,
        typed_start_point(job, facts.folders).checkpoint,
        run.attempts[0].setup.start_point.checkpoint,
    )
    has_new_steps = last.setup.plan.effective_batch != plan.effective_batch
    setup = Setup(
        plan,
        job.plan,
        start,
        remedy,
        dict(skipped),
        chose_checkpoint=start.start == "weights" or start.checkpoint not in users,
        is_fresh_folder=start.results != last.setup.start_point.results,
        starts_over=start.checkpoint is None and ((last.epoch or 0) > 1 or remedy == "step_back"),
        bends_schedule=has_new_steps and start.start == "resume" and job.schedule_counts_steps,
    )
    changes = changes_between(job, last.setup.plan, plan)
    return Start(structs.replace(setup, **rates), _placed_job(job, facts, plan, start), changes)


def _placed_job(job: Job, facts: Facts, plan: Plan, start: StartPoint) -> Job:
    """The job to start. Where the queue has put it is no part of the experiment, and so of no plan."""
    derived = derive_job(job, plan.placed(facts.placement), start)
    if facts.placement and facts.has_unlike_gpus:
        return derived.with_edits([job.env_edit("CUDA_DEVICE_ORDER", "PCI_BUS_ID")])
    return derived
