"""The caller's side of work that runs apart: its output, its events, and an interrupt."""

import codecs
import os
import select
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from taorun.api.results import Event
from taorun.supervisor.apart import Apart, Tell

OnEvent = Callable[[Event], object]
_TICK = 0.1


def attend(work: Callable[[Tell], None], on_event: OnEvent | None) -> Any:
    """Returns the last thing that the work told, other than an event; raises it if it is an error."""
    with closing(Apart(work, subprocess.PIPE)) as process:
        attendant = _Attendant(process, on_event)
        try:
            attendant.follow()
        except BaseException:
            attendant.see_out()
            raise
    if isinstance(attendant.answer, Exception):
        raise attendant.answer
    return attendant.answer


class _Attendant:
    def __init__(self, process: Apart, on_event: OnEvent | None) -> None:
        self._process, self._on_event = process, on_event
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.answer: Any = None

    def follow(self) -> None:
        while True:
            # Asked first, so that nothing is written between the last read and the end.
            has_ended = self._process.has_ended
            has_printed = self._relay(0 if has_ended else _TICK)
            for message in self._process.messages():
                if isinstance(message, Event):
                    self._call_back(message)
                else:
                    self.answer = message
            if has_ended and not has_printed:
                return

    def see_out(self) -> None:
        """Returns once the job and its container are gone. Another interrupt hurries them."""
        while not self._process.has_ended:
            self._process.cancel()
            with suppress(KeyboardInterrupt):
                self.follow()

    def _relay(self, seconds: float) -> bool:
        output = self._process.process.stdout
        assert output
        waiting = select.poll()  # select() fails in a caller with a thousand open files
        waiting.register(output)
        data = os.read(output.fileno(), 1 << 16) if waiting.poll(seconds * 1000) else b""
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
