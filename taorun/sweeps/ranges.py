"""The `[search]` table of a sweep file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from taorun.errors import UsageError
from taorun.sweeps.tables import Table, flatten

_KEYS = ("trials", "metric", "direction", "ranges", "seed", "prune", "warmup_trials", "warmup_epochs")
_MOST_STEPS = 1e15  # about what a float tells apart


@dataclass(frozen=True)
class Range:
    """Of whole numbers, where both ends and the step are."""

    low: float
    high: float
    log: bool
    step: float | None

    @property
    def is_whole(self) -> bool:
        return all(isinstance(each, int) for each in (self.low, self.high, self.step or 1))


@dataclass(frozen=True)
class Search:
    table: Table
    trials: int
    ranges: dict[str, Range | list[Any]]  # a list is a choice
    seed: int | None
    prunes: bool
    warmup_trials: int  # must finish before any is pruned
    warmup_epochs: int  # no trial is pruned in these


def read_search(content: object) -> Search:
    table = Table(content, "[search]", _KEYS)
    if (trials := table.count("trials")) is None:
        raise table.refusal("trials", "the number of trials to run")
    ranges = flatten(table.content.get("ranges", {}), "[search.ranges]", ends_at="low")
    if not ranges:
        raise UsageError("[search.ranges] is empty; give, say, learning_rate = { low = 1e-4, high = 1e-2 }")
    warmup_epochs = table.count("warmup_epochs", least=0)
    return Search(
        table,
        trials,
        {key: _range(key, value) for key, value in ranges.items()},
        seed=table.count("seed", least=0),
        prunes=table.get("prune", bool) is not False,
        warmup_trials=table.count("warmup_trials") or 3,
        warmup_epochs=1 if warmup_epochs is None else warmup_epochs,
    )


def _range(key: str, value: object) -> Range | list[Any]:
    if isinstance(value, list) and value:
        return value
    if not isinstance(value, Mapping):
        raise UsageError(f"{key} in [search.ranges] needs a list of choices, or {{ low = ..., high = ... }}")
    table = Table(value, f"the range of {key}", ("low", "high", "log", "step"))
    for name in ("low", "high", *(["step"] if "step" in value else [])):
        if type(value.get(name)) not in (int, float) or not abs(value[name]) < math.inf:
            raise table.refusal(name, "a number")
    found = Range(value["low"], value["high"], bool(table.get("log", bool)), value.get("step"))
    if found.high <= found.low:
        raise table.refusal("high", "more than low")
    if found.log and found.low <= 0:
        raise table.refusal("low", "more than 0, for a logarithmic range")
    if found.step is not None and (found.step <= 0 or found.log):
        raise table.refusal("step", "more than 0, and none in a logarithmic range")
    if found.step is not None and (found.high - found.low) / found.step > _MOST_STEPS:
        raise table.refusal("step", "a larger one, or none")
    return found
