"""A run against time: a strip of its attempts, above its loss, validation metric and GPU memory."""

from dataclasses import dataclass
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from taorun.journal.state import Run
from taorun.report.plots.svg import COLOURS, INCHES, draw, label, scale_loss_axis
from taorun.report.series import Series, series_of, spans
from taorun.report.wording import outcome, short_change

_CHARACTERS_PER_INCH = 13
_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"))
_TONES = {"succeeded": "good", "failed": "bad", "lost": "bad"}
_MOST_DOTS = 120


@dataclass(frozen=True)
class _TimeAxis:
    """The time axis, in a unit that suits the run's length."""

    seconds: int
    unit: str
    spans: list[tuple[float, float]]
    length: float


def plot_run(run: Run) -> dict[str, Markup]:
    """A drawing for each width of screen, or none where the run has no numbers."""
    series = series_of(run)
    if not series:
        return {}
    paint, height = partial(_paint, run, series, _time_axis(run)), 1.1 + 1.5 * len(series)
    return {name: draw(paint, width, height) for name, width in INCHES.items()}


def _time_axis(run: Run) -> _TimeAxis:
    times = spans(run)
    length = max(end for _, end in times) or 1
    seconds, unit = next((each for each in _UNITS if length >= 3 * each[0]), (1, "seconds"))
    return _TimeAxis(
        seconds, unit, [(start / seconds, end / seconds) for start, end in times], length / seconds
    )


def _paint(run: Run, series: list[Series], axis: _TimeAxis, figure: Figure) -> None:
    strip, *panels = figure.subplots(1 + len(series), sharex=True, height_ratios=[1] + [2.2] * len(series))
    strip.set_xlim(-0.01 * axis.length, 1.01 * axis.length)
    _paint_attempts(strip, run, axis, (figure.get_figwidth() - 0.5) * _CHARACTERS_PER_INCH)
    for panel, each in zip(panels, series, strict=True):
        _paint_series(panel, each, axis, is_wide=figure.get_figwidth() == INCHES["wide"])
        _mark_events(panel, run, axis)
        if each.role == "memory":
            _mark_capacity(panel, run)
    panels[-1].set_xlabel(f"{axis.unit} since the start")


def _paint_attempts(strip: Axes, run: Run, axis: _TimeAxis, characters: float) -> None:
    """Draws each attempt as a bar, which holds as much of its label as fits."""
    strip.set_axis_off()
    strip.set_ylim(0, 2)
    bars = [(start, end - start) for start, end in axis.spans]
    colours = [COLOURS[_TONES.get(attempt.outcome, "open")] for attempt in run.attempts]
    strip.broken_barh(bars, (0, 1), facecolors=colours, edgecolors=COLOURS["card"], gid="attempts")
    free_until = axis.length
    for attempt, (start, length) in reversed(list(zip(run.attempts, bars, strict=True))):
        ending = attempt.kind or outcome(attempt.outcome)
        names = (f"attempt {attempt.number}: {ending}", f"{attempt.number}: {ending}", f"{attempt.number}")
        if name := next((each for each in names if len(each) < characters * length / axis.length), None):
            middle = start + length / 2
            strip.text(middle, 0.45, label(name, 60), ha="center", va="center", color=COLOURS["card"])
        if attempt.changes:
            strip.plot(start, 1.45, "v", color=COLOURS["care"], markersize=6, gid="change")
            room = int(characters * (free_until - start) / axis.length) - 2
            if room >= 12:
                text = label(", ".join(map(short_change, attempt.changes)), room)
                strip.annotate(text, (start, 1.45), (6, 0), textcoords="offset points", va="center")
            free_until = start


def _paint_series(panel: Axes, series: Series, axis: _TimeAxis, *, is_wide: bool) -> None:
    values = [value for line in series.lines for _, value in line]
    for line in filter(None, series.lines):
        panel.plot(
            [time / axis.seconds for time, _ in line],
            [value for _, value in line],
            color=COLOURS[series.role],
            linewidth=1.4,
            marker="o" if len(values) <= _MOST_DOTS or len(line) == 1 else "",
            markersize=3,
            gid=series.role,
        )
    panel.set_title(label(series.title, 80 if is_wide else 34))
    if is_wide:
        extent = f"{min(values):.4g} to {max(values):.4g}"
        panel.set_title(extent, loc="right", color=COLOURS["muted"], fontsize=9, fontweight="normal")
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if series.role == "loss":
        scale_loss_axis(panel, values)


def _mark_events(panel: Axes, run: Run, axis: _TimeAxis) -> None:
    timed = list(zip(run.attempts, axis.spans, strict=True))
    failures = [end for attempt, (_, end) in timed if attempt.outcome == "failed"]
    changes = [start for attempt, (start, _) in timed if attempt.changes]
    upright = partial(panel.vlines, ymin=0, ymax=1, transform=panel.get_xaxis_transform(), linewidth=1)
    upright(changes, colors=COLOURS["care"], alpha=0.6, gid="changes")
    upright(failures, colors=COLOURS["bad"], linestyles="dashed", gid="failures")


def _mark_capacity(panel: Axes, run: Run) -> None:
    sizes = [gpu.total_mib for attempt in run.attempts for gpu in attempt.gpus if gpu.total_mib]
    if sizes:
        panel.axhline(max(sizes) / 1024, color=COLOURS["muted"], linestyle="dotted", gid="capacity")
    panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
