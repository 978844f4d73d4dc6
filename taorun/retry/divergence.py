"""Where a training's loss began to diverge, and so which checkpoints are worth going on from."""

import math
from collections.abc import Mapping

_DIVERGING = 1.5  # times the lowest loss so far


def has_diverged(losses: Mapping[int, float]) -> bool:
    return bool(losses) and not math.isfinite(losses[max(losses)])


def first_nan_epoch(losses: Mapping[int, float]) -> int | None:
    return min((epoch for epoch, loss in losses.items() if not math.isfinite(loss)), default=None)


def last_sound_epoch(losses: Mapping[int, float], reached: int | None) -> int:
    """The last epoch from before the loss began to diverge, given the last loss of each."""
    epoch = (first_nan_epoch(losses) or reached or 1) - 1
    while epoch in losses:
        lowest = min(loss for earlier, loss in losses.items() if earlier <= epoch)
        if losses[epoch] - lowest <= abs(lowest) * (_DIVERGING - 1):
            break
        epoch -= 1
    return epoch


def last_sound_step(losses: Mapping[int, float], finite_steps: Mapping[int, int], reached: int | None) -> int:
    """The last step from before the loss began to diverge, for checkpoints named by step."""
    sound, broken = last_sound_epoch(losses, reached), first_nan_epoch(losses) or reached or 1
    # Where the NaN came out of the blue, the steps of its own epoch that came before it are sound too.
    last = broken if broken == sound + 1 else sound
    return max((step for epoch, step in finite_steps.items() if epoch <= last), default=0)
