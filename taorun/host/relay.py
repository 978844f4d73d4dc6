"""The hot loop: the job's bytes out, the user's keys in."""

import os
import select
import signal
import time
from collections.abc import Callable

from taorun.host.child import CTRL_D, Child
from taorun.host.console import Console

_READ = 64 << 10
_LONGEST_DRAIN = 1.0
_END_OF_INPUT_EVERY = 1.0


class Relay:
    """`listen` gets each chunk, after the user, with the number of its stream."""

    def __init__(
        self,
        child: Child,
        console: Console,
        listen: Callable[[int, bytes], None],
        *,
        pass_signals: bool,
        pass_end_of_input: bool,
    ) -> None:
        self._child, self._console, self._listen = child, console, listen
        self._pass_signals, self._pass_end_of_input = pass_signals, pass_end_of_input
        self._outlets = dict(zip(child.fds, (console.out, console.err), strict=False))
        self._buffer = memoryview(bytearray(_READ))
        self._keys = b""
        self._end_of_input_at = time.monotonic()

    def run(self, seconds: float) -> None:
        """Relays for that long, or until a signal, such as the one of the child's exit."""
        console, keyboard = self._console, self._console.keyboard
        keyboard.take(pass_signals=self._pass_signals)
        self._offer_keys()
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            readers = [*self._outlets, console.signals.fd]
            if keyboard.fd is not None and not self._keys:
                readers.append(keyboard.fd)
            behind = console.behind()
            readable, writable, _ = select.select(readers, [outlet.fd for outlet in behind], [], left)
            for outlet in behind if writable else ():
                outlet.catch_up()
            if not self._outlets.keys().isdisjoint(readable):
                self._pass_on()
            if keyboard.fd in readable:
                self._keys = self._child.type(keyboard.read())
            if console.signals.fd in readable:
                if not console.take_signals().isdisjoint((signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)):
                    self._child.resize(console.size())
                return

    def drain(self) -> None:
        """Relays what is already written. Bounded, as an orphan may write for ever."""
        deadline = time.monotonic() + _LONGEST_DRAIN
        while self._pass_on() and time.monotonic() < deadline:
            pass

    def _pass_on(self) -> bool:
        """Whether there was anything."""
        # Two terminals keep no common order. With standard error read first and passed on last, a step
        # from before a fatal line never comes after it, where it would look like training going on.
        gathered = [(fd, outlet, self._gather(fd)) for fd, outlet in reversed([*self._outlets.items()])]
        for fd, outlet, data in reversed(gathered):
            if data:
                if not self._console.is_quiet:
                    outlet.write(data)
                self._listen(fd, data)
        return any(data for _, _, data in gathered)

    def _gather(self, fd: int) -> bytes:
        # A terminal gives 4 KB a read; gathering them saves most of the writes.
        buffer, size = self._buffer, 0
        try:
            while size < _READ and (count := os.readv(fd, [buffer[size:]])):
                size += count
            if not size:
                del self._outlets[fd]
        except BlockingIOError:
            pass
        except OSError:  # Linux's way to say that the last writer has gone
            del self._outlets[fd]
        return bytes(buffer[:size])

    def _offer_keys(self) -> None:
        keyboard = self._console.keyboard
        has_ended = keyboard.is_at_end and self._pass_end_of_input and not keyboard.is_terminal
        if self._keys:
            self._keys = self._child.type(self._keys)
        elif has_ended and time.monotonic() - self._end_of_input_at > _END_OF_INPUT_EVERY:
            # On a terminal the end of input lasts for one read, and a prompt may come at any time.
            self._end_of_input_at = time.monotonic()
            self._child.type(CTRL_D)
