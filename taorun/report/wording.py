"""Values and phrases that the page and the post spell alike."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from taorun.record.run import Attempt, Run

_OUTCOMES = {"succeeded": "finished", "gave_up": "gave up", "does_not_fit": "does not fit"}


def outcome(name: str) -> str:
    return _OUTCOMES.get(name, name)


def spelled(value: object) -> str:
    """A setting's value, as a spec would have it."""
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def score(value: float) -> str:
    return f"{value:.4g}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def effect(changes_results: bool) -> str:
    return "changes results" if changes_results else "keeps the experiment"


def short_change(change: Mapping[str, Any]) -> str:
    return f"{change['setting'].rpartition('.')[2]} {spelled(change['old'])} → {spelled(change['new'])}"


def fate(attempt: Attempt) -> str:
    """How an attempt ended, and how far it had got."""
    what = attempt.cause if attempt.outcome == "failed" and attempt.cause else outcome(attempt.outcome)
    if not attempt.epoch:
        return what
    epoch = f"epoch {attempt.nan_epoch or attempt.epoch}" + (
        f" of {attempt.epochs}" if attempt.epochs else ""
    )
    return f"{what} {'at' if attempt.outcome == 'succeeded' else 'in'} {epoch}"


def machine_facts(run: Run) -> Iterator[tuple[str, str | None]]:
    """Labels and values; None is a fact that is not on record."""
    cards = run.machine.get("gpus") or []
    names = [f"{cards.count(name)} x {name}" for name in dict.fromkeys(cards) if name]
    yield "Hardware", ", ".join(names) or None
    for label, key in (("Driver", "driver"), ("System", "os"), ("TAO launcher", "launcher")):
        yield label, run.machine.get(key)
    yield "TAO container", run.machine.get("image")
