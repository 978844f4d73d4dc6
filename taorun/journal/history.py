"""A training's loss and score by epoch, as one curve across its attempts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from taorun.plan import Checkpoint

if TYPE_CHECKING:
    from taorun.journal.events import Scored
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
    epochs: dict[int, Epoch]  # by `epochs_trained`
    offset: int = 0  # the epochs that were trained before its schedule began

    def up_to(self, epoch: int) -> dict[int, Epoch]:
        return {place: each for place, each in self.epochs.items() if place <= self.offset + epoch}

    def continued(self, more: dict[int, Epoch]) -> "_Curve":
        epochs = dict(self.epochs)
        for number, each in more.items():
            place = self.offset + number
            # Resumed at an epoch's end, a network may show that epoch once more, without its score.
            if each.score is not None or epochs.get(place, each).score is None:
                epochs[place] = replace(each, epochs_trained=place)
        return _Curve(epochs, self.offset)


def last_score(attempts: Sequence["Attempt"]) -> "Scored | None":
    """The latest of any attempt. Its metric is the one that a run's curves and its best checkpoint go by."""
    return next((each.scores[-1] for each in reversed(attempts) if each.scores), None)


def history_of(attempts: Sequence["Attempt"]) -> list[Epoch]:
    """The epochs that led to the last attempt's weights. Of one that was trained twice, the later counts."""
    metric = last.metric if (last := last_score(attempts)) else None
    curves = [_Curve({})]  # then one as each attempt left it
    for index, attempt in enumerate(attempts):
        start = _curve_at_start(attempt, attempts[:index], curves[1:])
        curves.append(start.continued(epochs_of(attempt, metric)))
    if epochs := curves[-1].epochs:
        return [epochs[place] for place in sorted(epochs)]
    return [
        Epoch(None, None, attempt.number, each.time, score=each.value)
        for attempt in attempts
        for each in attempt.scores
        if each.metric == metric and each.epoch is None
    ]


def epochs_of(attempt: "Attempt", metric: str | None) -> dict[int, Epoch]:
    """One attempt's epochs in order, each with its last loss and its last score."""
    found: dict[int, Epoch] = {}
    is_older = attempt.setup.arguments is None  # such a record has only the samples
    for each in attempt.epoch_ends or (attempt.samples if is_older else ()):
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


def _curve_at_start(attempt: "Attempt", earlier: Sequence["Attempt"], curves: Sequence[_Curve]) -> _Curve:
    """The curve up to the checkpoint that an attempt started from, as the attempt that saved it had it."""
    if not (earlier and (attempt.resumed_from or attempt.weights_from)):
        return _Curve({})
    checkpoint = attempt.setup.start_point.checkpoint or Checkpoint("", "", 0)
    writer = next((index for index, each in enumerate(earlier) if checkpoint.stamp in (each.wrote or ())), -1)
    curve = curves[writer]
    reached = max(curve.epochs, default=curve.offset) - curve.offset
    saved = checkpoint.epoch or epoch_at(earlier, checkpoint.folder, checkpoint.step) or reached
    return _Curve(curve.up_to(saved), curve.offset + (saved if attempt.weights_from else 0))
