"""Supervise NVIDIA TAO Toolkit training."""

from taorun.errors import UsageError

__version__ = "0.1.0"
__all__ = ["Event", "Explanation", "Run", "Sweep", "Trial", "UsageError", "explain", "run", "sweep"]

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from taorun.api import Event, Explanation, Run, Sweep, Trial, explain, run, sweep
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'taorun' has no attribute {name!r}")
        from taorun import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
