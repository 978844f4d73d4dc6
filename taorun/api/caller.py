"""The caller's side of a worker: it shows the output, calls back with events, and passes on an interrupt."""

import codecs
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from taorun.api.results import Event
from taorun.host.waiting import wait_until_ready
from taorun.host.worker import Send, Worker

OnEvent = Callable[[Event], object]
_TICK = 0.1


def call_in_worker(work: Callable[[Send], None], on_event: OnEvent | None) -> Any:
    """Does the work in a worker. Returns the last thing that it sends, other than an event, or raises it."""
    with closing(Worker(work, output=subprocess.PIPE)) as worker:
        caller = _Caller(worker, on_event)
        try:
            caller.follow()
        except BaseException:
            caller.cancel()
            raise
    if isinstance(caller.answer, Exception):
        raise caller.answer
    return caller.answer


class _Caller:
    def __init__(self, worker: Worker, on_event: OnEvent | None) -> None:
        self._worker, self._on_event = worker, on_event
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.answer: Any = None

    def follow(self) -> None:
        while True:
            # Asked first, so that nothing is written between the last read and the end.
            has_ended = self._worker.has_ended
            has_printed = self._relay(0 if has_ended else _TICK)
            for message in self._worker.messages():
                if isinstance(message, Event):
                    self._call_back(message)
                else:
                    self.answer = message
            if has_ended and not has_printed:
                return

    def cancel(self) -> None:
        """Cancels the work, and returns once the job is gone. Another interrupt hurries it."""
        while not self._worker.has_ended:
            self._worker.cancel()
            with suppress(KeyboardInterrupt):
                self.follow()

    def _relay(self, seconds: float) -> bool:
        output = self._worker.process.stdout
        assert output
        data = os.read(output.fileno(), 1 << 16) if wait_until_ready([output.fileno()], [], seconds) else b""
        # Through sys.stdout, not its descriptor, which a notebook does not show.
        with suppress(OSError, ValueError, AttributeError):
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            sys.stdout.write(self._decoder.decode(data).encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()
        return bool(data)

    def _call_back(self, event: Event) -> None:
        try:
            if self._on_event:
                self._on_event(event)
        except Exception:  # a fault in a callback is no reason to end a healthy job
            traceback.print_exc()
