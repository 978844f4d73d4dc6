"""The client's end of a process in a container: keys in, output out, and its exit status."""

import fcntl
import json
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from .wire import Connection, Frame


def attach(engine: Connection, *, interactive: bool, terminal: bool, forward_interrupt: bool) -> int:
    if terminal:
        _send_window_size(engine)
        signal.signal(signal.SIGWINCH, lambda *_: _send_window_size(engine))
    forward = forward_interrupt and not terminal
    signal.signal(signal.SIGINT, (lambda *_: engine.send(Frame.INTERRUPT)) if forward else signal.SIG_DFL)
    with _raw_terminal() if interactive and terminal else nullcontext():
        if interactive:
            threading.Thread(target=_send_input, args=[engine], daemon=True).start()
        else:
            engine.send(Frame.INPUT)
        while received := engine.receive():
            frame, data = received
            if frame is Frame.JSON:
                return int(json.loads(data)["status"])
            stream = sys.stdout if frame is Frame.OUTPUT else sys.stderr
            stream.buffer.write(data)
            stream.buffer.flush()
    raise ConnectionError("error waiting for container: unexpected EOF")


@contextmanager
def _raw_terminal() -> Iterator[None]:
    """Ctrl-C then travels as a byte, and only the container's terminal acts on it."""
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)


def _send_input(engine: Connection) -> None:
    with suppress(OSError):
        while data := os.read(0, 4096):
            engine.send(Frame.INPUT, data)
    engine.send(Frame.INPUT)


def _send_window_size(engine: Connection) -> None:
    with suppress(OSError):
        engine.send(Frame.RESIZE, fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8)))
