"""Inline SVG, drawn by matplotlib. Importing this needs the extra `report`."""

from taorun.report.plots.curves import MOST_CURVES, plot_curves
from taorun.report.plots.timeline import plot_run
from taorun.report.plots.trials import plot_sweep

__all__ = ["MOST_CURVES", "plot_curves", "plot_run", "plot_sweep"]
