"""The job's output on its way to the detectors and the log: in batches, and never at the job's cost."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from taorun.attempt.scores import Score, scores_in_log
from taorun.diagnose import Catalogue, Diagnosis, Progress
from taorun.lazy import lazy_pattern

if TYPE_CHECKING:
    from taorun.diagnose.scanner import Scanner

_BATCH = 256 << 10
_MOST_PIECES = 16  # the next line waits while a batch is read, so many short ones beat one long one
_LONGEST_HELD_LINE = 64 << 10
_MOST_REMEMBERED = 4096
_DIGITS = lazy_pattern(rb"\d+")


class Output:
    def __init__(
        self, catalogue: Catalogue, log: Callable[[bytes], None], note: Callable[[str], None]
    ) -> None:
        self._catalogue, self._log, self._note = catalogue, log, note
        self._scanner: Scanner | None = None
        self._is_scanning = True
        self._batch: list[bytes] = []
        self._batch_size = 0
        self._unfinished: dict[object, bytes] = {}
        self._paused: set[object] = set()
        self._open_stream: object = None  # the one whose line the log ends in
        self._last_words = b""
        self._heard: set[int] = set()

    def start_scanning(self) -> None:
        """Loads the detectors. A broken install raises here, or the whole night would run blind."""
        self._catalogue.load()
        self._scanner = self._new_scanner()
        self._scan(lambda _: self._catalogue.trigger)  # compiled now, so that no line waits for it

    def add(self, stream: object, data: bytes) -> None:
        """Joins the streams at line ends, so that none cuts another's message in two."""
        data = self._unfinished.pop(stream, b"") + data
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if cut:
            self._paused.discard(stream)
        # A bar never ends its line. Held back, it would pass for progress after the other stream's error.
        is_bar = data[cut - 1 : cut] == b"\r" or (not cut and self._open_stream == stream)
        if 0 < len(data) - cut <= _LONGEST_HELD_LINE and not is_bar:
            data, self._unfinished[stream] = data[:cut], data[cut:]
        self._append(stream, data)
        if self._batch_size >= _BATCH or len(self._batch) >= _MOST_PIECES:
            self.flush()

    def flush(self) -> None:
        if data := b"".join(self._batch):
            self._batch, self._batch_size, self._last_words = [], 0, data[-512:]
            self._log(data)
            self._scan(lambda scanner: scanner.feed(data))

    def tick(self) -> None:
        """A line that was already unfinished at the last tick now counts as it is."""
        for stream in self._paused:
            self._append(stream, self._unfinished.pop(stream, b""))
        self._paused = set(self._unfinished)
        self.flush()
        self._scan(lambda scanner: scanner.idle())

    def finish(self) -> None:
        self._paused = set(self._unfinished)
        self.tick()

    def stop_scanning(self) -> None:
        """What a job prints as taorun ends it is not why it failed."""
        self.finish()
        self._is_scanning = False

    def said_something_new(self) -> bool:
        """Not so where a stuck job repeats one warning, with only its numbers changed."""
        words, self._last_words = self._last_words, b""
        if not words:
            return False
        if not self.progress.advances:  # its progress may be in a form that taorun does not know
            return self.diagnose(1).kind != "collective_stall"
        gist = hash(_DIGITS.sub(b"", b"".join(words.strip().splitlines()[-1:])[-200:]))
        is_new = gist not in self._heard
        if len(self._heard) < _MOST_REMEMBERED:
            self._heard.add(gist)
        return is_new

    def take_scores(self) -> list[Score]:
        lines = self._scanner.take_scored_lines() if self._scanner else ()
        return [score for line, epoch in lines for score in scores_in_log(line, epoch)]

    def forget_what_was_said(self) -> None:
        self._heard.clear()

    @property
    def progress(self) -> Progress:
        return self._scanner.progress if self._scanner else Progress()

    @property
    def losses(self) -> dict[int, float]:
        return self._scanner.epoch_losses if self._scanner else {}

    @property
    def finite_steps(self) -> dict[int, int]:
        return self._scanner.finite_steps if self._scanner else {}

    @property
    def has_stepped(self) -> bool:
        """Also true without a detector to tell."""
        return self._scanner is None or self._scanner.has_stepped

    @property
    def has_trained(self) -> bool:
        return bool(self._scanner and self._scanner.has_trained)

    @property
    def fatal_kind(self) -> str | None:
        return self._scanner.fatal.kind if self._scanner and self._scanner.fatal else None

    def diagnose(self, exit_status: int | None, *, finished: bool = False) -> Diagnosis:
        try:
            if self._scanner:
                return self._scanner.diagnose(exit_status, finished=finished)
        except Exception as error:
            self._give_up(error)
        return self._new_scanner().diagnose(exit_status, finished=finished)

    def _new_scanner(self) -> Scanner:
        from taorun.diagnose.scanner import Scanner

        return Scanner(self._catalogue)

    def _append(self, stream: object, data: bytes) -> None:
        if data:
            self._batch.append(data if self._open_stream in (None, stream) else b"\n" + data)
            self._batch_size += len(data)
            self._open_stream = None if data.endswith(b"\n") else stream

    def _scan(self, action: Callable[[Scanner], object]) -> None:
        try:
            if self._scanner and self._is_scanning:
                action(self._scanner)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._scanner = None
        self._note(f"a detector failed ({error!r}); the job goes on, judged by its exit status alone")
