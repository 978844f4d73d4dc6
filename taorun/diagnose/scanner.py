"""Watches a job's output as it comes."""

from collections.abc import Iterable, Iterator

from taorun.diagnose.catalogue import Catalogue
from taorun.diagnose.lines import LineBuffer
from taorun.diagnose.reading import Reading
from taorun.diagnose.search import Block, search, search_ahead
from taorun.diagnose.values import Diagnosis, Finding, Progress
from taorun.diagnose.verdict import judge

# Larger feeds are taken in pieces, which keeps the copies small and in the processor's cache.
_PIECE = 512 * 1024


class Scanner:
    """Bytes in, cut anywhere; progress and a diagnosis out. No I/O, no clock, bounded memory."""

    def __init__(self, catalogue: Catalogue) -> None:
        # Once it has freed a block this large, glibc keeps each piece's memory for the next. Giving it
        # back to the kernel and faulting it in again took a third of the time.
        bytes(4 * _PIECE)
        self._lines = LineBuffer()
        self._catalogue = catalogue
        self._settled = Reading(catalogue)  # of whole lines only
        self._current = self._settled  # after a pause, a copy that has seen the unfinished line too
        self._advances = 0

    def feed(self, data: bytes) -> None:
        self._take(search(self._catalogue.trigger, lines) for lines in self._whole_lines([data]))

    def feed_all(self, chunks: Iterable[bytes]) -> None:
        """As `feed` on each, on more than one core."""
        self._take(search_ahead(self._catalogue.trigger, self._whole_lines(chunks)))

    def idle(self) -> None:
        """The output has paused: take the unfinished line into account, until more of it comes."""
        if unfinished := self._lines.unfinished():
            self._current = self._settled.copy()
            self._current.read(search(self._catalogue.trigger, unfinished))

    @property
    def progress(self) -> Progress:
        progress = self._current.tracker.progress
        # Half a line may have looked like a step that the whole line is not.
        self._advances = max(self._advances, progress.advances)
        return progress._replace(advances=self._advances)

    @property
    def epoch_losses(self) -> dict[int, float]:
        """The last training loss seen in each epoch. A flood of output may skip some epochs."""
        return dict(self._current.tracker.epoch_losses)

    @property
    def finite_steps(self) -> dict[int, int]:
        """The last step of each epoch that was seen to have a finite loss."""
        return dict(self._current.tracker.finite_steps)

    @property
    def has_stepped(self) -> bool:
        tracker = self._current.tracker
        return tracker.steps > 0 or tracker.loss is not None

    @property
    def fatal(self) -> Finding | None:
        """The first fatal line that training has not gone on from."""
        return next(iter(self._current.standing()), None)

    @property
    def has_trained(self) -> bool:
        """Whether a training has said that it finished, even if another command has run since."""
        return self._current.has_trained

    def take_scored_lines(self) -> tuple[tuple[bytes, int | None], ...]:
        """The lines since the last call that may hold a validation metric, each with its epoch."""
        scored, self._settled.scored = self._settled.scored, ()
        return scored

    def diagnose(self, exit_status: int | None = None, *, finished: bool = False) -> Diagnosis:
        """`exit_status` is the job's own, if known; `finished` is evidence of the end from elsewhere."""
        self.idle()
        return judge(self._current, exit_status, finished)

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for data in chunks:
            # Of equal size: a small remainder would be read line by line, as if the job were printing slowly.
            size = len(data) // (len(data) // _PIECE or 1) + 1
            for start in range(0, len(data), size):
                if lines := self._lines.feed(data[start : start + size]):
                    yield lines

    def _take(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._settled.read(block)
            self._current = self._settled
