"""Files that the job appends to, across runs too: `status.json` and its logs."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from taorun.attempt.scores import Score, score_in_record
from taorun.lazy import lazy_pattern
from taorun.tao.job import Job

_MOST_AT_ONCE = 8 << 20
_FINISHED = lazy_pattern(r"(?i)\btrain(ing)? finished successfully")


def status_paths(job: Job, results: str | None) -> list[Path]:
    root = job.to_host(results)
    return [root / "status.json", root / "train" / "status.json"] if root else []


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


class GrowingFile:
    """Gives what is added after the offset. The file need not exist yet."""

    def __init__(self, path: Path, offset: int) -> None:
        self._path, self._offset = path, offset

    def read(self) -> bytes:
        try:
            size = self._path.stat().st_size
            if size == self._offset or not self._path.is_file():
                return b""
            with self._path.open("rb") as file:
                file.seek(self._offset if size > self._offset else 0)
                data = file.read(_MOST_AT_ONCE)
                self._offset = file.tell()
        except OSError:
            return b""
        return data


class RewrittenFile(GrowingFile):
    """One that the job empties first, as `> FILE` does. What it held before does not count."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 0)
        self._stale = self._stamp()

    def read(self) -> bytes:
        return b"" if self._stamp() == self._stale else super().read()

    def _stamp(self) -> int | None:
        try:
            return self._path.stat().st_mtime_ns
        except OSError:
            return None


class StatusFiles:
    """What this attempt has written to `status.json`."""

    def __init__(self, paths: Iterable[Path], offsets: Iterable[int]) -> None:
        self.finished = False
        self.was_interrupted = False
        self.losses: dict[int, float] = {}  # by epoch
        self.starts = 0
        self.has_records = False
        self.has_epochs = False
        self.scores: list[Score] = []  # for the caller to take away
        self._is_starting = False
        self._last_value: float | None = None
        self.steps = 0  # records that show training going on
        self._unfinished = {GrowingFile(*each): b"" for each in zip(paths, offsets, strict=False)}

    def read(self) -> None:
        for file, unfinished in self._unfinished.items():
            while data := file.read():
                *lines, unfinished = (unfinished + data).split(b"\n")
                unfinished = self._unfinished[file] = unfinished[-_MOST_AT_ONCE:]
                for line in lines:
                    self._take(line)

    def _take(self, line: bytes) -> None:
        try:
            record = json.loads(line)
            status, message = record.get("status"), str(record.get("message", ""))
        except (ValueError, AttributeError, RecursionError):
            return
        self.was_interrupted |= status == "FAILURE" and "interrupted" in message.lower()
        # Evaluation during training reports SUCCESS too, so only the last word counts.
        ends = bool(_FINISHED.search(message)) or (status == "SUCCESS" and "evaluat" not in message.lower())
        self.finished = ends or (self.finished and status != "FAILURE" and "epoch" not in record)
        self.steps += status == "RUNNING"
        self.starts += status == "STARTED" and not self._is_starting
        self._is_starting = status == "STARTED"
        self.has_records = True
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            self.losses[int(record["epoch"])] = float(record["graphical"]["loss"])
        epoch = record["epoch"] if isinstance(record.get("epoch"), int) else None
        self.has_epochs |= epoch is not None
        # detectnet_v2 4.0 has its metric among the plotted values.
        tables = (record[name] for name in ("kpi", "graphical") if isinstance(record.get(name), dict))
        score = next(filter(None, (score_in_record(table, epoch) for table in tables)), None)
        # TAO repeats the last validation's values in every record until the next.
        if score and score.value != self._last_value:
            self._last_value = score.value
            self.scores.append(score)
