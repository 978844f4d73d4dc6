"""`status.json`, to which TAO appends a record of each stage and epoch, across runs too."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taorun.files import GrowingFile
from taorun.tao.scores import Score, score_in_record

_LONGEST_LINE = 8 << 20
_FINISHED = re.compile(r"(?i)\btrain(ing)? finished successfully")


@dataclass(frozen=True)
class StatusRecord:
    status: str
    message: str
    epoch: int | None
    kpi: Mapping[str, Any]
    graphical: Mapping[str, Any]

    @property
    def score(self) -> Score | None:
        """The validation metric. detectnet_v2 4.0 has it among the plotted values."""
        return score_in_record(self.kpi, self.epoch) or score_in_record(self.graphical, self.epoch)


def status_paths(results: Path | None) -> list[Path]:
    """Where a results folder on the host may have the file."""
    return [results / "status.json", results / "train" / "status.json"] if results else []


class StatusReader:
    """Follows the status files of a results folder, from the given offsets or else from their start."""

    def __init__(self, results: Path | None, offsets: Iterable[int] = (0, 0)) -> None:
        self._unfinished = {
            GrowingFile(*each): b"" for each in zip(status_paths(results), offsets, strict=False)
        }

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
    """What one attempt's records add up to."""

    def __init__(self, reader: StatusReader) -> None:
        self.finished = False
        self.was_interrupted = False
        self.has_records = False
        self.has_epochs = False
        self.starts = 0
        self.steps = 0  # records that show training going on
        self.losses: dict[int, float] = {}  # by epoch
        self._reader = reader
        self._is_starting = False
        self._scores: list[Score] = []
        self._last_score: float | None = None

    def update(self) -> None:
        for record in self._reader.read():
            self._add(record)

    def take_scores(self) -> list[Score]:
        """The scores since the last call."""
        scores, self._scores = self._scores, []
        return scores

    def _add(self, record: StatusRecord) -> None:
        status, message = record.status, record.message.lower()
        self.was_interrupted |= status == "FAILURE" and "interrupted" in message
        # Evaluation during training reports SUCCESS too, so only the last word counts.
        ends = bool(_FINISHED.search(message)) or (status == "SUCCESS" and "evaluat" not in message)
        self.finished = ends or (self.finished and status != "FAILURE" and record.epoch is None)
        self.steps += status == "RUNNING"
        self.starts += status == "STARTED" and not self._is_starting
        self._is_starting = status == "STARTED"
        self.has_records = True
        if record.epoch is not None:
            self.has_epochs = True
            with suppress(KeyError, TypeError, ValueError, OverflowError):
                self.losses[record.epoch] = float(record.graphical["loss"])
        # TAO repeats the last validation's values in every record until the next.
        if (score := record.score) and score.value != self._last_score:
            self._last_score = score.value
            self._scores.append(score)


def _parse(line: bytes) -> StatusRecord | None:
    """A line as a record. Its shape differs between releases, so a field of another type counts as absent."""
    try:
        record = json.loads(line)
        kpi, graphical = (
            table if isinstance(table := record.get(name), dict) else {} for name in ("kpi", "graphical")
        )
    except (ValueError, AttributeError, RecursionError):
        return None
    epoch = record["epoch"] if isinstance(record.get("epoch"), int) else None
    return StatusRecord(str(record.get("status")), str(record.get("message", "")), epoch, kpi, graphical)
