"""The two parts that differ between sweeps: where trials come from, and where they run."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

from taorun.sweeps.ledger import Trial
from taorun.sweeps.standings import Row


class Source(Protocol):
    @property
    def waiting(self) -> int:
        """How many trials are still to start."""

    def take(self) -> Trial | None:
        """None where there is none for now."""

    def claim(self, trial: Trial) -> None:
        """Takes this very trial, which is running already."""

    def is_hopeless(self, trial: Trial) -> bool:
        """Whether a running trial is too weak to go on."""

    def settle(self, trial: Trial, result: Row) -> str | None:
        """Hears how a trial ended. Returns why the sweep cannot go on, if it cannot."""


class Ending(NamedTuple):
    trial: Trial
    trouble: str | None  # why its supervisor refused or broke down


class Pool(Protocol):
    @property
    def running(self) -> Collection[Trial]: ...

    @property
    def is_idle(self) -> bool:
        """Whether it holds no trial, running or about to."""

    def recover(self, source: Source, unfinished: list[Trial]) -> None:
        """Deals with what an earlier start of the sweep has left running."""

    def fill(self, source: Source) -> Iterator[Trial]:
        """Starts as many as there is room for."""

    def collect(self) -> list[Ending]:
        """Those that have ended since the last call."""

    def cancel(self, trials: Collection[Trial]) -> None: ...

    def retire_gpus(self, trial: Trial) -> bool:
        """Keeps later trials off this one's GPUs. Returns whether any others are left."""
