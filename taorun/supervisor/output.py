"""The job's output on its way to the scanner and the log. A fault in the scanner never reaches the job."""

import re
from collections.abc import Callable

from taorun.diagnose import Catalogue, Diagnosis, Scanner
from taorun.tao.scores import Score, scores_in_log

_LONGEST_HELD_LINE = 64 << 10
_MOST_REMEMBERED = 4096
_NUMBER = re.compile(rb"[\s\d]+")
# Numbers that rise while nothing is done: dates, times, measurements, and whatever a complaint counts.
_NO_COUNT = re.compile(
    rb"\d+[-/]\d+[-/]\d+|\d+(:\d+)+([.,]\d+)?|\d+\.\d+(?![\d%])|\d{10,}|\d+ ?(m?s|sec\w*|min\w*|h|hours?)\b"
)
_COMPLAINT = re.compile(rb"(?i)warn|error|\bwait|\bstall|retry|attempt|time.?out|heartbeat")
_FRACTION = re.compile(rb"(?<![\d/])(\d+)(?: ?/ ?| of )(\d+)(?![\d/])")


class Output:
    """Joins a job's streams into one, for its log and its scanner."""

    def __init__(
        self, catalogue: Catalogue, note: Callable[[str], None], log: Callable[[bytes], None] = lambda _: None
    ) -> None:
        self._catalogue, self._note, self._log = catalogue, note, log
        self.scanner = Scanner(catalogue)
        self._is_scanning, self._has_failed = True, False
        self._unfinished: dict[object, bytes] = {}
        self._paused: set[object] = set()
        self._open_stream: object = None  # the one whose line the log ends in
        self._last_words = b""
        self._heard: dict[int, list[int]] = {}  # the highest counts in each line, by its other text
        self._completed: set[int] = set()

    def add(self, stream: object, data: bytes) -> None:
        """Takes a chunk. Streams are joined at line ends, so that none cuts another's message in two."""
        data = self._unfinished.pop(stream, b"") + data
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if cut:
            self._paused.discard(stream)
        # A bar never ends its line. Held back, it would pass for progress after the other stream's error.
        is_bar = data[cut - 1 : cut] == b"\r" or (not cut and self._open_stream == stream)
        if 0 < len(data) - cut <= _LONGEST_HELD_LINE and not is_bar:
            data, self._unfinished[stream] = data[:cut], data[cut:]
        self._append(stream, data)

    def tick(self) -> None:
        """Passes on each line that was already unfinished at the last tick."""
        for stream in self._paused:
            self._append(stream, self._unfinished.pop(stream, b""))
        self._paused = set(self._unfinished)
        self._scan(lambda scanner: scanner.idle())

    def finish(self) -> None:
        self._paused = set(self._unfinished)
        self.tick()

    def stop_scanning(self) -> None:
        """Only logs from here on: what a job prints as taorun ends it is not why it failed."""
        self.finish()
        self._is_scanning = False

    def said_something_new(self) -> bool:
        """Whether it printed more than a stuck job does, which repeats a warning with other numbers."""
        words, self._last_words = self._last_words, b""
        if not words:
            return False
        line = b"".join(words.strip().splitlines()[-1:])[-200:]
        if not (self.scanner.progress.advances or self.scanner.fatal or _COMPLAINT.search(line)):
            return self.diagnose(1).kind != "collective_stall"  # its progress may be in any form
        gist, counts = hash(_NUMBER.sub(b"", line)), _counts_in(line)
        highest = self._heard.get(gist)
        # A count that had reached its total begins again with the next data set.
        begins_again = highest is not None and counts < highest and gist in self._completed
        is_new = highest is None or counts > highest or begins_again
        if is_new and (highest is not None or len(self._heard) < _MOST_REMEMBERED):
            self._heard[gist] = counts
            is_complete = (fraction := _FRACTION.search(line)) and fraction[1] == fraction[2]
            (self._completed.add if is_complete else self._completed.discard)(gist)
        return is_new

    def take_scores(self) -> list[Score]:
        lines = self.scanner.take_scored_lines()
        return [score for line, epoch in lines for score in scores_in_log(line, epoch)]

    def forget_what_was_said(self) -> None:
        self._heard.clear()

    @property
    def has_stepped(self) -> bool:
        """Whether a training step was seen, or the scanner has failed and cannot tell."""
        return self._has_failed or self.scanner.has_stepped

    def diagnose(self, exit_status: int | None, *, finished: bool = False) -> Diagnosis:
        try:
            return self.scanner.diagnose(exit_status, finished=finished)
        except Exception as error:
            self._give_up(error)
        return self.scanner.diagnose(exit_status, finished=finished)

    def _append(self, stream: object, data: bytes) -> None:
        if data:
            joined = data if self._open_stream in (None, stream) else b"\n" + data
            self._open_stream = None if data.endswith(b"\n") else stream
            self._last_words = (self._last_words + joined[-512:])[-512:]
            self._log(joined)
            self._scan(lambda scanner: scanner.feed(joined))

    def _scan(self, action: Callable[[Scanner], object]) -> None:
        try:
            if self._is_scanning:
                action(self.scanner)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self.scanner = Scanner(self._catalogue)  # a blank one
        self._is_scanning, self._has_failed = False, True
        self._note(
            f"scanning the output failed ({error!r}); the job goes on, judged by its exit status alone"
        )


def _counts_in(line: bytes) -> list[int]:
    is_complaint = _COMPLAINT.search(line) and not _FRACTION.search(line)
    return [] if is_complaint else list(map(int, re.findall(rb"\d+", _NO_COUNT.sub(b"", line))))
