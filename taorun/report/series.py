"""A run's numbers against time, thinned for drawing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from taorun.journal.history import last_score
from taorun.journal.state import Run
from taorun.report.wording import seconds_between

Point = tuple[float, float]  # seconds since the first attempt began, and a value
_SLICES = 600  # of the whole run: about one for each pixel


@dataclass(frozen=True)
class Series:
    role: Literal["loss", "metric", "memory"]
    title: str
    lines: list[list[Point]]  # one for each attempt, so that none bridges a failure


def spans(run: Run) -> list[tuple[float, float]]:
    """When each attempt began and ended, in seconds. One without an end lasts to its last sign of life."""
    return [(_since_start(run, each.started), _since_start(run, each.last_seen)) for each in run.attempts]


def series_of(run: Run) -> list[Series]:
    """Those of loss, validation metric and GPU memory that the run has any numbers for."""
    width = max((end for _, end in spans(run)), default=0) / _SLICES or 1
    metric = last.metric if (last := last_score(run.attempts)) else ""

    def line(values: Iterable[tuple[str, float | None]], unit: float = 1) -> list[Point]:
        known = ((time, value) for time, value in values if value is not None and math.isfinite(value))
        return thinned([(_since_start(run, time), value / unit) for time, value in known], width)

    losses, scores, memory = [], [], []
    for attempt in run.attempts:
        losses.append(line((each.time, each.loss) for each in attempt.samples))
        scores.append(line((each.time, each.value) for each in attempt.scores if each.metric == metric))
        memory.append(line(((each.time, each.gpu_mib) for each in attempt.samples), 1024))
    candidates = [
        Series("loss", "Training loss", losses),
        Series("metric", f"Validation: {metric}", scores),
        Series("memory", "GPU memory, GiB", memory),
    ]
    return [series for series in candidates if any(series.lines)]


def _since_start(run: Run, time: str | None) -> float:
    """A night in the queue would squeeze the plot into its right edge."""
    return seconds_between(run.attempts[0].started, time)


def thinned(points: list[Point], width: float) -> list[Point]:
    """Both ends, and the lowest and highest point in each slice of time, so that every peak survives."""
    kept = {*points[:1], *points[-1:]}
    for _, in_slice in groupby(points, key=lambda point: point[0] // width):
        by_value = sorted(in_slice, key=lambda point: point[1])
        kept |= {by_value[0], by_value[-1]}
    return sorted(kept)
