"""Draws SVG that takes its colours from the page, and whose labels stay text."""

import io
import re
import warnings
from collections.abc import Callable, Sequence

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from taorun.report.excerpts import shortened
from taorun.report.wording import plain

# matplotlib knows no CSS variables, so it draws in placeholder colours, which are then swapped for them.
RUN_COLOURS = ("run1", "run2", "run3", "run4", "run5", "run6")
_VARIABLES = (
    "text",
    "muted",
    "rule",
    "card",
    "good",
    "care",
    "bad",
    "open",
    "loss",
    "metric",
    "memory",
    *RUN_COLOURS,
)
COLOURS = {name: f"#fe01{number:02x}" for number, name in enumerate(_VARIABLES)}
# Text in an SVG shrinks with it, so a phone gets a drawing of its own.
INCHES = {"wide": 10.4, "narrow": 3.7}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "path.simplify": False,
    "font.size": 9,
    "text.color": COLOURS["text"],
    "axes.edgecolor": COLOURS["rule"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": COLOURS["rule"],
    "xtick.color": COLOURS["muted"],
    "ytick.color": COLOURS["muted"],
    "ytick.left": False,
}


def draw(paint: Callable[[Figure], None], width: float, height: float) -> Markup:
    """The SVG of a figure. Sizes are in inches."""
    output = io.StringIO()
    # "default" sets the user's matplotlibrc aside, which may ask for LaTeX.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that it lacks, and the browser has
        figure = Figure(figsize=(width, height), layout="constrained")
        paint(figure)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(output, format="svg", transparent=True, metadata=no_metadata)
    document = output.getvalue()
    # matplotlib has escaped every label, so whatever stands in angle brackets is its own.
    return Markup(re.sub("<[^>]*>", lambda tag: _for_the_page(tag[0]), document[document.index("<svg") :]))


def label(text: str, length: int) -> str:
    return shortened(" ".join(plain(text).split()), length)


def needs_log_scale(values: Sequence[float], ratio: float) -> bool:
    return min(values) > 0 and max(values) / min(values) >= ratio


def scale_loss_axis(axes: Axes, losses: Sequence[float]) -> None:
    """A loss that starts in the thousands would flatten the rest of its curve."""
    if needs_log_scale(losses, 200):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())


def _for_the_page(tag: str) -> str:
    for name, colour in COLOURS.items():
        tag = tag.replace(colour, f"var(--{name})")
    return tag.replace("<g id=", "<g class=")  # the same ids come in every drawing
