"""The loop."""

import time

from taorun.remedy.values import Start, Stop, Wait
from taorun.supervisor.attempt import run_attempt
from taorun.supervisor.closing import close_run
from taorun.supervisor.context import Context
from taorun.supervisor.facts import crowded_gpus, gather_facts
from taorun.supervisor.history import history
from taorun.supervisor.pins import decide_around_pins
from taorun.tao.plan import Plan


def supervise(context: Context, head_start: Plan | None = None) -> int:
    """Returns taorun's exit status. `head_start` takes the place of the typed settings."""
    waited = 0.0
    skipped: dict[str, str] = {}
    while True:
        match _obstacle(context) or decide_around_pins(
            context.settings, history(context.run), gather_facts(context, waited, head_start), context.options
        ):
            case Stop() as stop:
                return close_run(context, stop, {**skipped, **stop.skipped})
            case Wait() as wait:
                waited += _wait_for_room(context, wait)
            case Start() as start:
                skipped.update(start.skipped)
                if _pause(context, start.delay):
                    run_attempt(context, start)
                    waited = 0


def _obstacle(context: Context) -> Stop | None:
    """What rules out another attempt, whatever the last one's failure."""
    last = context.run.attempts[-1] if history(context.run) else None
    if last and last.outcome == "succeeded":
        return None
    if context.console.signals.cancelled_by:
        return Stop("cancelled")
    if context.deadline is not None and time.monotonic() >= context.deadline:
        return Stop("gave_up", "--max-time ran out")
    if last and last.state.get("failed_after_training"):
        return Stop("stopped", "the training finished, and a later command of the script failed")
    if last and (leftovers := last.state.get("leftovers")):
        return Stop("stopped", f"could not end {', '.join(leftovers)}, which may still hold a GPU")
    return None


def _pause(context: Context, seconds: float) -> bool:
    if seconds >= 1:
        context.console.say(f"waiting {seconds:g} s before the next attempt")
    context.console.wait(_within_deadline(context, seconds))
    return _obstacle(context) is None


def _wait_for_room(context: Context, wait: Wait) -> float:
    gpus = ", ".join(map(str, wait.gpus))
    context.note(
        f"another process holds much of GPU {gpus}; waiting up to {wait.at_most:.0f} s for it to leave"
    )
    before, began = crowded_gpus(context), time.monotonic()
    context.console.wait(
        _within_deadline(context, wait.at_most), until=lambda: crowded_gpus(context) != before, every=1
    )
    return time.monotonic() - began


def _within_deadline(context: Context, seconds: float) -> float:
    return seconds if context.deadline is None else min(seconds, context.deadline - time.monotonic())
