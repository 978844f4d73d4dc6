"""`status.json`, to which TAO appends a record of each stage and epoch, across runs too."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from taorun.files import GrowingFile
from taorun.plan import TRAININGS
from taorun.tao.scores import Score, score_in_record, score_of_evaluation

_LONGEST_LINE = 8 << 20
_FINISHED = re.compile(r"(?i)\b(train(ing)?|distill) finished successfully")
_TRAINING = re.compile(r"(?i)train|distill")
# How records name the other actions, which may be using the same folder.
_OTHER_ACTION = re.compile(r"(?i)\b(eval|inference|export|prun|conver)")


@dataclass(frozen=True)
class StatusRecord:
    status: str
    message: str
    epoch: int | None
    kpi: Mapping[str, Any]
    graphical: Mapping[str, Any]
    last_epoch: int | None
    shows_step: bool
    error: str | None

    @property
    def is_interruption(self) -> bool:
        return self.status == "FAILURE" and "interrupted" in self.message.lower()

    @property
    def score(self) -> Score | None:
        """The validation metric. detectnet_v2 4.0 has it among the plotted values."""
        return score_in_record(self.kpi, self.epoch) or score_in_record(self.graphical, self.epoch)


def status_paths(results: Path | None, actions: Iterable[str] = TRAININGS) -> list[Path]:
    """Where a results folder on the host may have the file of these actions."""
    return [results / folder / "status.json" for folder in ("", *actions)] if results else []


class StatusReader:
    """Follows the status files of a results folder, from the given offsets or else from their start."""

    def __init__(
        self, results: Path | None, offsets: Iterable[int] | None = None, actions: Iterable[str] = TRAININGS
    ) -> None:
        files = zip(status_paths(results, actions), repeat(0) if offsets is None else offsets, strict=False)
        self._unfinished = {GrowingFile(*each): b"" for each in files}

    def read(self) -> Iterator[StatusRecord]:
        """The records added since the last call. Lines that are no record are skipped."""
        for file in self._unfinished:
            while data := file.read():
                *lines, rest = (self._unfinished[file] + data).split(b"\n")
                # The last record need not end its line.
                if _parse(rest):
                    lines, rest = [*lines, rest], b""
                self._unfinished[file] = rest[-_LONGEST_LINE:]
                yield from filter(None, map(_parse, lines))


class Status:
    """What one attempt's records add up to. `epochs` is the job's number, where that is known."""

    def __init__(self, reader: StatusReader, epochs: int | None = None) -> None:
        self.finished = False
        self.was_interrupted = False
        self.was_restarted = False  # something started here after the training had begun
        self.was_retrained = False  # and that was a training too
        self.error: str | None = None  # the reason for a failure, which detectnet_v2 tells nowhere else
        self.epoch: int | None = None  # the last that a record names
        self.records = 0
        self.steps = 0  # records that show training going on
        self.losses: dict[int, float] = {}  # by epoch
        self._reader, self._epochs = reader, epochs
        self._starts: set[str] = set()
        self._scores: list[Score] = []
        self._last_validation: tuple[float, str] | None = None
        self._loss_follows_epoch = True

    def update(self) -> None:
        for record in self._reader.read():
            self._add(record)

    def take_scores(self) -> list[Score]:
        """The scores since the last call."""
        scores, self._scores = self._scores, []
        return scores

    def _add(self, record: StatusRecord) -> None:
        status, message = record.status, record.message.lower()
        self.records += 1
        if status == "STARTED":
            self._start(message)
        self.steps += record.shows_step
        self.was_interrupted |= record.is_interruption and not _OTHER_ACTION.search(message)
        self.was_retrained |= self.was_restarted and record.shows_step
        self.error = record.error or self.error
        # Evaluation during training reports SUCCESS too, and so do a script's other commands.
        if _FINISHED.search(message) or (status == "SUCCESS" and "evaluat" not in message):
            self.finished |= not self.was_restarted or bool(_TRAINING.search(message))
        elif status == "FAILURE" or record.shows_step or (status == "STARTED" and not self.steps):
            self.finished = False
        epoch = self._epoch_of(record)
        self.epoch = epoch or self.epoch
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            self._add_loss(record, epoch)
        if score := record.score:
            self._add_score(replace(score, epoch=epoch), record)

    def _add_loss(self, record: StatusRecord, epoch: int | None) -> None:
        if epoch is not None:
            self.losses[epoch] = float(record.graphical["loss"])
        elif "train metrics" in record.message.lower():
            # Lightning's names no epoch. Where it comes before the epoch's own record, the log must do.
            self._loss_follows_epoch &= self.epoch is not None
            if self.epoch and self._loss_follows_epoch:
                self.losses[self.epoch] = float(record.kpi["train_loss"])

    def _start(self, message: str) -> None:
        """One training announces several stages, but each only once."""
        is_new_training = bool(_TRAINING.search(message)) and message in self._starts
        self.was_restarted |= is_new_training or self.steps > 0
        if is_new_training:  # what came before was another's, as in a folder that a script has copied
            self.steps, self.losses, self._scores, self._starts = 0, {}, [], set()
        self._starts.add(message)

    def _epoch_of(self, record: StatusRecord) -> int | None:
        """Counted from 1. Lightning's records count from 0, as their last epoch shows."""
        counts_from_0 = self._epochs is not None and record.last_epoch == self._epochs - 1
        return None if record.epoch is None else record.epoch + counts_from_0

    def _add_score(self, score: Score, record: StatusRecord) -> None:
        """TAO repeats a validation's values in every record until the next. Its epoch comes with those."""
        # Keras networks announce none, and two may score the same. Their losses then tell them apart.
        last = self._last_validation or (None, "")
        validation = score.value, str(record.graphical.get("validation_loss", last[1]))
        if "metrics generated" in record.message.lower() or validation != last:
            self._last_validation = validation
            self._scores.append(score)
        elif score.epoch:
            self._scores = [replace(each, epoch=each.epoch or score.epoch) for each in self._scores]


class ActionStatus(Status):
    """The same for another action. Only its closing record counts, since a training may write there too."""

    def __init__(self, reader: StatusReader, action: str) -> None:
        super().__init__(reader)
        # TAO's words for an action vary: "Evaluate" and "Evalation", "Dataset convert" and "Data conversion".
        self._stem = action.rpartition("_")[2][:4]

    def _add(self, record: StatusRecord) -> None:
        message = record.message.lower()
        if self._stem not in message or record.shows_step:
            return
        self.records += 1
        self.was_interrupted |= record.is_interruption
        self.error = record.error or self.error
        if "finished successfully" in message:
            self.finished = True
            self._scores = [score] if (score := score_of_evaluation(record.kpi)) else []


def _parse(line: bytes) -> StatusRecord | None:
    """A line as a record. Its shape differs between releases, so a field of another type counts as absent."""
    try:
        record = json.loads(line)
        kpi, graphical = (
            table if isinstance(table := record.get(name), dict) else {} for name in ("kpi", "graphical")
        )
    except (ValueError, AttributeError, RecursionError):
        return None
    epoch, last_epoch = (
        number if isinstance(number := record.get(name), int) else None for name in ("epoch", "max_epoch")
    )
    return StatusRecord(
        str(record.get("status")),
        str(record.get("message", "")),
        epoch,
        kpi,
        graphical,
        last_epoch,
        shows_step=epoch is not None or "cur_epoch" in record,
        error=str(record["Error"]) if record.get("Error") else None,
    )
