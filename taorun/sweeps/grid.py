"""Trials that are all known at the start."""

from taorun.sweeps.ledger import Trial
from taorun.sweeps.standings import Row


class Grid:
    def __init__(self, trials: list[Trial]) -> None:
        self._queue = {trial.id: trial for trial in reversed(trials)}

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def take(self) -> Trial | None:
        return self._queue.popitem()[1] if self._queue else None

    def claim(self, trial: Trial) -> None:
        del self._queue[trial.id]

    def is_hopeless(self, trial: Trial) -> bool:
        return False

    def settle(self, trial: Trial, result: Row) -> None:
        return None
