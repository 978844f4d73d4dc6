"""A training's loss and score by epoch, as one curve across its attempts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from taorun.plan import Checkpoint

if TYPE_CHECKING:
    from taorun.journal.state import Attempt


@dataclass(frozen=True)
class Epoch:
    epoch: int | None  # as TAO numbered it, from 1; None for a network that counts only steps
    epochs_trained: int | None  # the same, but counted on after a restart from saved weights
    attempt: int
    time: str
    loss: float | None = None
    score: float | None = None


@dataclass(frozen=True)
class _Curve:
    epochs: list[Epoch]
    offset: int = 0  # the epochs that were trained before its schedule began


def history_of(attempts: Sequence["Attempt"]) -> list[Epoch]:
    """The epochs that led to the last attempt's weights. Of one that was trained twice, the later counts."""
    metric = next((each.scores[-1].metric for each in reversed(attempts) if each.scores), None)
    curves: list[_Curve] = []  # one for each attempt
    for index, attempt in enumerate(attempts):
        before, saved = _starting_point(attempts[:index], attempt, curves)
        kept = [each for each in before.epochs if (each.epochs_trained or 0) <= before.offset + saved]
        offset = before.offset + saved * bool(attempt.weights_from)
        own = (
            replace(each, epochs_trained=offset + number)
            for number, each in epochs_of(attempt, metric).items()
        )
        by_place = {each.epochs_trained or 0: each for each in kept}
        for each in own:
            # Resumed at an epoch's end, a network may show that epoch once more, without its score.
            known = by_place.get(each.epochs_trained or 0, each)
            by_place[each.epochs_trained or 0] = (
                known if each.score is None and known.score is not None else each
            )
        curves.append(_Curve([by_place[place] for place in sorted(by_place)], offset))
    if curves and curves[-1].epochs:
        return curves[-1].epochs
    return [
        Epoch(None, None, attempt.number, each.time, score=each.value)
        for attempt in attempts
        for each in attempt.scores
        if each.metric == metric and each.epoch is None
    ]


def epochs_of(attempt: "Attempt", metric: str | None) -> dict[int, Epoch]:
    """One attempt's epochs in order, each with its last loss and its last score."""
    found: dict[int, Epoch] = {}
    # Older records have only the samples.
    for each in attempt.epoch_ends or attempt.samples:
        if each.epoch and (each.loss is not None or attempt.epoch_ends):
            found[each.epoch] = Epoch(each.epoch, each.epoch, attempt.number, each.time, each.loss)
    for score in attempt.scores:
        if score.epoch and score.metric == metric:
            unscored = found.get(score.epoch) or Epoch(score.epoch, score.epoch, attempt.number, score.time)
            found[score.epoch] = replace(unscored, score=score.value)
    return dict(sorted(found.items()))


def epoch_at(attempts: Sequence["Attempt"], folder: str, step: int) -> int | None:
    """The epoch that ended on this step, for the networks that name a checkpoint by its step alone."""
    there = (each for each in reversed(attempts) if each.setup.start_point.results == folder)
    return next((end.epoch for each in there for end in each.epoch_ends if end.step == step), None)


def _starting_point(
    earlier: Sequence["Attempt"], attempt: "Attempt", curves: list[_Curve]
) -> tuple[_Curve, int]:
    """The curve of the attempt that saved this one's checkpoint, and that checkpoint's epoch."""
    if not (earlier and (attempt.resumed_from or attempt.weights_from)):
        return _Curve([]), 0
    checkpoint = attempt.setup.start_point.checkpoint or Checkpoint("", "", 0)
    writers = (
        curve for each, curve in zip(earlier, curves, strict=True) if checkpoint.stamp in (each.wrote or ())
    )
    curve = next(writers, curves[-1])
    last = (curve.epochs[-1].epoch or 0) if curve.epochs else 0
    return curve, checkpoint.epoch or epoch_at(earlier, checkpoint.folder, checkpoint.step) or last
