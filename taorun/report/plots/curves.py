"""Several runs' loss and score against the epoch, in one drawing."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from taorun.journal.state import Run
from taorun.report.plots.svg import COLOURS, INCHES, RUN_COLOURS, draw, label, scale_loss_axis
from taorun.report.score_notes import score_name
from taorun.report.series import Point, thinned

MOST_CURVES = 2 * len(RUN_COLOURS)  # solid, and then dashed
_SLICES, _MOST_DOTS = 300, 40


class _Curve(NamedTuple):
    place: int  # its run's
    points: list[Point]
    retries: list[Point]  # the first point of each further attempt


def plot_curves(jobs: Sequence[Run]) -> dict[str, Markup]:
    """A drawing for each width of screen, or none where no run has a curve. Each metric has a panel."""
    panels: dict[str, list[_Curve]] = {}
    for role in ("score", "loss"):
        for place, job in enumerate(jobs[:MOST_CURVES]):
            if (curve := _curve(place, job, role)).points:
                title = f"Validation: {score_name(job)}" if role == "score" else "Training loss"
                panels.setdefault(title, []).append(curve)
    height = 0.5 + 2.2 * len(panels)
    return {name: draw(partial(_paint, panels), width, height) for name, width in INCHES.items() if panels}


def _curve(place: int, job: Run, role: str) -> _Curve:
    known = [
        ((float(each.epochs_trained or number), value), each.attempt)
        for number, each in enumerate(job.history, 1)
        if (value := getattr(each, role)) is not None
    ]
    retries = [point for (_, before), (point, attempt) in pairwise(known) if attempt != before]
    points = [point for point, _ in known]
    return _Curve(place, thinned(points, max(1, len(points) / _SLICES)), retries)


def _paint(panels: dict[str, list[_Curve]], figure: Figure) -> None:
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(grid, panels.items(), strict=True):
        axes.set_title(label(title, int(figure.get_figwidth() * 9)))
        for curve in curves:
            _paint_curve(axes, curve)
        if title == "Training loss":
            scale_loss_axis(axes, [value for curve in curves for _, value in curve.points])
    grid[-1].set_xlabel("epochs trained")
    grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _paint_curve(axes: Axes, curve: _Curve) -> None:
    is_dashed, index = divmod(curve.place, len(RUN_COLOURS))
    colour = COLOURS[RUN_COLOURS[index]]
    axes.plot(
        *zip(*curve.points, strict=True),
        color=colour,
        linestyle="dashed" if is_dashed else "solid",
        linewidth=1.6,
        marker="o" if len(curve.points) <= _MOST_DOTS else "",
        markersize=3,
        gid=f"curve curve-{curve.place + 1}",
    )
    for point in curve.retries:
        axes.plot(*point, "o", color=colour, markerfacecolor="none", markersize=10, gid="retry")
