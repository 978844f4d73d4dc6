"""A script's steps in words."""

from taorun.journal.brief import seconds_taken
from taorun.journal.state import Run
from taorun.journal.steps import step_number
from taorun.report.wording import duration, score, shell_line

_LONGEST_NAME = 40


def script_name(run: Run) -> str:
    line = shell_line(run.command)
    return line if len(line) <= _LONGEST_NAME and "\n" not in line else "the script"


def step_title(step: Run) -> str:
    return f"step {step_number(step.id)} ({step.network} {step.action})"


def step_news(step: Run) -> str:
    """How a step has fared, in a few words."""
    last, took = step.attempts[-1:], duration(seconds_taken(step))
    if step.same_as:
        parts = [f"skipped, as run {step.same_as} has finished it"]
    elif step.outcome == "succeeded":
        parts = ["finished" + (f" on attempt {len(step.attempts)}" if len(step.attempts) > 1 else ""), took]
    elif step.outcome in ("stopped", "gave_up"):
        cause = next((f"{each.cause} ({each.kind})" for each in last if each.cause), step.reason)
        parts = [f"FAILED: {cause}"]
    elif step.waiting:
        parts = [f"waiting for {step.waiting}"]
    else:
        parts = [
            step.outcome,
            *(f"epoch {each.epoch} of {each.epochs or '?'}" for each in last if each.epoch),
        ]
    if metric := step.metric:
        parts.append(f"{metric.name} = {score(metric.last)}")
    return ", ".join(parts)


def status_line(step: Run | None) -> str:
    """What --quiet shows in place of a script's output."""
    return f"{step_title(step)}: {step_news(step)}" if step else "no step has begun"


def rest_of_script(run: Run) -> str:
    """The command that runs a script again, less its finished steps."""
    settings = (word for each in run.origin.options.get("set", ()) for word in ("--set", each))
    return shell_line(["taorun", "--skip-finished", *settings, *run.command])
