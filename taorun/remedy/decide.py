"""From the attempts so far to what happens next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

from taorun.files import read_toml
from taorun.options import REMEDIES, Options
from taorun.remedy.steps import STEPS, changes_results
from taorun.remedy.values import Decision, Facts, Start, Stop, Tried, Wait
from taorun.tao.plan import Plan

FRUITLESS_ATTEMPTS = 8
_FIRST_BACKOFF, _LONGEST_BACKOFF = 5.0, 300.0
_SHORTEST_WAIT_FOR_ROOM, _WAIT_FOR_ROOM = 30.0, 1800.0


@cache
def ladders() -> dict[str, list[tuple[str, int | None]]]:
    """For each kind, its steps, each with the most turns that it gets."""
    return {
        kind: [
            (step, int(turns) if turns else None)
            for step, _, turns in (rung.partition("*") for rung in rungs)
        ]
        for kind, rungs in read_toml(Path(__file__).with_name("ladders.toml")).items()
    }


def decide(history: Sequence[Tried], facts: Facts, options: Options) -> Decision:
    if not history:
        return Start(facts.first_plan)
    last = history[-1]
    if last.outcome == "succeeded":
        return Stop("succeeded")
    if not _has_ladder(last, facts):
        return Stop("stopped", "the cause is unknown" if last.kind == "unknown" else "a retry cannot help")
    # Stepping back has an end of its own, which is a fresh start.
    since_progress = takewhile(lambda tried: not tried.progressed, reversed(history))
    fruitless = sum(not tried.start_failed for tried in since_progress)
    if options.max_attempts is not None and len(history) >= options.max_attempts:
        return Stop("gave_up", f"--max-attempts is {options.max_attempts}")
    if options.max_attempts is None and fruitless >= FRUITLESS_ATTEMPTS:
        return Stop("gave_up", f"{fruitless} attempts made no progress")
    return _climb(history, facts, options, fruitless)


def _has_ladder(last: Tried, facts: Facts) -> bool:
    possible = {"step_back": last.start_failed, "new_container": facts.in_container}
    return any(possible.get(step, True) for step, _ in ladders().get(last.kind or "", []))


def _climb(history: Sequence[Tried], facts: Facts, options: Options, fruitless: int) -> Decision:
    last = history[-1]
    tried = {attempt.plan for attempt in history}
    skipped: dict[str, str] = {}
    patience = _patience(options) - facts.waited
    for name in _steps_left(history):
        step = STEPS[name]
        plan = step.take(last, facts, options)
        if name == "room" and plan is None and last.crowded and patience > 0:
            return Wait(tuple(gpu for gpu in last.plan.gpus if gpu in facts.crowded), patience)
        if step.remedy is None:
            if plan is not None:
                return Start(plan, name, _delay(name, fruitless, options), skipped)
        elif step.remedy in facts.out_of_reach:
            skipped[step.remedy] = facts.out_of_reach[step.remedy]
        elif plan is None or plan in tried:
            continue
        elif objection := _objection(step.remedy, last.plan, plan, options):
            skipped[step.remedy] = objection
        else:
            return Start(plan, name, options.retry_delay or 0, skipped)
    return Stop("gave_up", "no remedy is left", skipped)


def _steps_left(history: Sequence[Tried]) -> Iterator[str]:
    """The ladder of the last failure, less the rungs that have had their turns."""
    kind = history[-1].kind or ""
    used: Counter[str] = Counter()
    for failed, retry in pairwise(history):
        if failed.kind == kind and retry.step:
            used[retry.step] += 1
        if retry.progressed:  # the fault did pass, so it may pass again
            used["again"] = used["new_container"] = 0
    for step, turns in ladders()[kind]:
        if turns is None or used[step] < turns:
            yield step
        else:
            used[step] -= turns


def _objection(remedy: str, before: Plan, after: Plan, options: Options) -> str | None:
    if remedy in options.deny:
        return f"--deny {remedy}"
    if options.same_results and any(changes_results(each, before, after) for each in REMEDIES):
        return "it changes results, which --same-results rules out"
    return None


def _delay(step: str, fruitless: int, options: Options) -> float:
    if options.retry_delay is not None:
        return options.retry_delay
    if step in ("room", "step_back"):
        return 0
    return float(min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2 ** min(max(fruitless - 1, 0), 10)))


def _patience(options: Options) -> float:
    if options.retry_delay is None:
        return _WAIT_FOR_ROOM
    return max(options.retry_delay, _SHORTEST_WAIT_FOR_ROOM)
