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
            for fd in readable:
                if fd in self._outlets:
                    self._pass_on(fd)
                elif fd == keyboard.fd:
                    self._keys = self._child.type(keyboard.read())
            if console.signals.fd in readable:
                if not console.take_signals().isdisjoint((signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)):
                    self._child.resize(console.size())
                return

    def drain(self) -> None:
        """Relays what is already written. Bounded, as an orphan may write for ever."""
        deadline = time.monotonic() + _LONGEST_DRAIN
        while sum([self._pass_on(fd) for fd in list(self._outlets)]) and time.monotonic() < deadline:
            pass

    def _pass_on(self, fd: int) -> int:
        # A terminal gives 4 KB a read; gathering them saves most of the writes.
        chunks, size, outlet = [], 0, self._outlets[fd]
        try:
            while size < _READ and (chunk := os.read(fd, _READ)):
                chunks.append(chunk)
                size += len(chunk)
            if not size:
                del self._outlets[fd]
        except BlockingIOError:
            pass
        except OSError:  # Linux's way to say that the last writer has gone
            del self._outlets[fd]
        if size:
            data = b"".join(chunks)
            outlet.write(data)
            self._listen(fd, data)
        return size

    def _offer_keys(self) -> None:
        keyboard = self._console.keyboard
        has_ended = keyboard.is_at_end and self._pass_end_of_input and not keyboard.is_terminal
        if self._keys:
            self._keys = self._child.type(self._keys)
        elif has_ended and time.monotonic() - self._end_of_input_at > _END_OF_INPUT_EVERY:
            # On a terminal the end of input lasts for one read, and a prompt may come at any time.
            self._end_of_input_at = time.monotonic()
            self._child.type(CTRL_D)
