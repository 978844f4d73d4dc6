"""Supervise NVIDIA TAO Toolkit training."""

from taorun.api import (
    Event,
    Explanation,
    Run,
    RunRow,
    Sweep,
    Trial,
    explain,
    load,
    load_sweep,
    run,
    runs,
    sweep,
)
from taorun.api.notebook import load_ipython_extension as load_ipython_extension
from taorun.api.notebook import unload_ipython_extension as unload_ipython_extension
from taorun.errors import UsageError
from taorun.version import __version__ as __version__

__all__ = [
    "Event",
    "Explanation",
    "Run",
    "RunRow",
    "Sweep",
    "Trial",
    "UsageError",
    "explain",
    "load",
    "load_sweep",
    "run",
    "runs",
    "sweep",
]
