"""A script and its steps. Each step is a run of its own, recorded inside the script's record."""

from collections.abc import Sequence
from dataclasses import replace

from taorun.journal.state import BEST_MODEL, Run

_OF_THE_LAST_TRAINING = (
    *("network", "action", "verified", "results_dir", "model", "model_epoch", "outputs", "warning"),
    *("earlier", "not_tried", "next_time", "machine", "findings", "attempts", "model_files", *BEST_MODEL),
)


def step_id(script_id: str, number: int) -> str:
    return f"{script_id}.{number}"


def split_step_id(run_id: str) -> tuple[str, int] | None:
    """A step's script and its number there. None for the id of any other run."""
    script_id, _, number = run_id.rpartition(".")
    return (script_id, int(number)) if script_id.isalnum() and number.isdecimal() else None


def step_number(run_id: str) -> int:
    return int(run_id.rpartition(".")[2])


def find_step(script: Run, number: int) -> Run | None:
    return next((step for step in script.steps if step_number(step.id) == number), None)


def main_step(steps: Sequence[Run]) -> Run | None:
    """The last training, or else the last step."""
    return next((step for step in reversed(steps) if step.trains), steps[-1] if steps else None)


def with_steps(script: Run, steps: Sequence[Run]) -> Run:
    """A script's run with its steps. What only a job can have, it takes from its main step."""
    if (main := main_step(steps)) is None:
        return script
    waiting = next((step.waiting for step in steps if step.waiting), None)
    taken = {name: getattr(main, name) for name in _OF_THE_LAST_TRAINING}
    notes = tuple(dict.fromkeys([*script.notes, *main.notes]))
    return replace(script, **taken, notes=notes, steps=tuple(steps), waiting=waiting)
