"""Signals, as facts for the loop to act on. No decision is made in a handler."""

import os
import signal
import time
from contextlib import suppress
from types import FrameType
from typing import Any

from taorun.host.waiting import wait_until_ready

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_CANCELS = (signal.SIGTERM, *_FROM_KEYBOARD)
# SIGHUP is here so that a lost terminal does not end the night's work.
_NOTED = (signal.SIGCHLD, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT, signal.SIGHUP)
_IGNORED = (signal.SIGTTIN, signal.SIGTTOU)
# `timeout` and some shells deliver one signal twice, to the process and to its group.
_ECHO_SECONDS = 0.05


class Signals:
    """Catches signals for the length of a `with` block."""

    def __init__(self) -> None:
        self.cancelled_by: int | None = None
        self.is_urgent = False  # a second Ctrl-C
        self._cancelled_at = 0.0
        self._pending: set[int] = set()
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "Signals":
        self.fd, self._wake_fd = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)  # readable after any signal
        self._previous_wake_fd = signal.set_wakeup_fd(self._wake_fd, warn_on_full_buffer=False)
        for number in (*_CANCELS, *_NOTED, *_IGNORED):
            # A script starts its background jobs deaf to the keyboard, whose keys are for the foreground.
            if number in _FROM_KEYBOARD and signal.getsignal(number) == signal.SIG_IGN:
                continue
            self._previous[number] = signal.signal(
                number, signal.SIG_IGN if number in _IGNORED else self._note
            )
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._previous_wake_fd)
        os.close(self.fd)
        os.close(self._wake_fd)

    def take(self) -> set[int]:
        """The signals since the last call."""
        with suppress(BlockingIOError):
            os.read(self.fd, 4096)
        taken, self._pending = self._pending, set()
        return taken

    def suspend(self) -> None:
        """Stops taorun by SIGTSTP, which the kernel drops where no shell is there to bring taorun back."""
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, self._note)

    def wait(self, seconds: float, writable: list[int]) -> None:
        wait_until_ready([self.fd], writable, seconds)

    def _note(self, number: int, _: FrameType | None) -> None:
        self._pending.add(number)
        if number not in _CANCELS:
            return
        if self.cancelled_by is None:
            self.cancelled_by, self._cancelled_at = number, time.monotonic()
        elif time.monotonic() - self._cancelled_at > _ECHO_SECONDS:
            self.is_urgent = True
