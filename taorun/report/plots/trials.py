"""A sweep's metric against each swept value."""

from collections.abc import Sequence
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taorun.journal.sweep import RankedTrial, Ranking
from taorun.report.plots.svg import COLOURS, draw, label, needs_log_scale
from taorun.report.wording import spelled

_MOST_TICKS = 6


def plot_sweep(sweep: Ranking) -> dict[str, Markup]:
    """A drawing for each swept key that a trial with a score has a value for."""
    scored = [trial for trial in sweep.trials if trial.metric is not None]
    by_key = {key: [trial for trial in scored if key in trial.values] for key in sweep.keys}
    return {
        key: draw(partial(_paint, trials, key, sweep.metric or ""), 3.9, 2.6)
        for key, trials in by_key.items()
        if trials
    }


def _paint(trials: Sequence[RankedTrial], key: str, metric: str, figure: Figure) -> None:
    axes = figure.subplots()
    axes.margins(0.1)
    values = [trial.values[key] for trial in trials]
    is_numeric = all(type(value) in (int, float) for value in values)
    places = _place_numbers(axes, values) if is_numeric else _place_names(axes, [*map(spelled, values)])
    # The best comes last, and so lies on top.
    for place, trial in reversed(list(zip(places, trials, strict=True))):
        colour = COLOURS["good" if trial.rank == 1 else "loss"]
        is_comparable = trial.outcome == "succeeded" and not trial.changes_results
        axes.plot(
            place,
            trial.metric or 0,
            "D" if trial.rank == 1 else "o",
            color=colour,
            markerfacecolor=colour if is_comparable else "none",
            gid="trial",
        )
    axes.set_ylabel(label(metric, 32))


def _place_numbers(axes: Axes, numbers: list[float]) -> list[float]:
    if needs_log_scale(numbers, 30):
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(set(numbers)) <= _MOST_TICKS:
        axes.set_xticks(sorted(set(numbers)))
    axes.xaxis.set_major_formatter("{x:.4g}")
    return numbers


def _place_names(axes: Axes, names: list[str]) -> list[float]:
    order = sorted(set(names))
    axes.set_xticks(range(len(order)), [label(name, 18) for name in order])
    if len(order) > 2:
        axes.tick_params("x", labelrotation=30)
    return [order.index(name) for name in names]
