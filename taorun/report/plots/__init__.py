"""Inline SVG, drawn by matplotlib. Importing this needs the extra `report`."""

from taorun.report.plots.timeline import plot_run
from taorun.report.plots.trials import plot_sweep

__all__ = ["plot_run", "plot_sweep"]
