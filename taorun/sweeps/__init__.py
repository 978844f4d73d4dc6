"""Many runs of one job, each in a process of its own, and their ranking."""

from taorun.sweeps.standings import read_sweep

__all__ = ["read_sweep"]
