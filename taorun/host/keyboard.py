"""taorun's standard input, on its way to the job."""

import os
import stat
import termios
from contextlib import suppress
from typing import Any

_STDIN = 0


class Keyboard:
    def __init__(self) -> None:
        self.is_terminal = os.isatty(_STDIN)
        self.is_at_end = False
        self._saved: list[Any] | None = None
        # A file is read without moving its offset, which leaves a `while read` loop its lines.
        is_file = stat.S_ISREG(os.fstat(_STDIN).st_mode)
        self._offset = os.lseek(_STDIN, 0, os.SEEK_CUR) if is_file else None
        self._source = _STDIN
        if self.is_terminal:
            # A pager on the same terminal may take the key that woke taorun. Waiting for the next
            # would stall the job, and O_NONBLOCK on the inherited descriptor would be the shell's too.
            with suppress(OSError):
                self._source = os.open(f"/proc/self/fd/{_STDIN}", os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)

    @property
    def fd(self) -> int | None:
        """What to wait on, if anything may be read now."""
        return None if self.is_at_end or (self.is_terminal and self._saved is None) else _STDIN

    def take(self, *, pass_signals: bool) -> None:
        """Has keys come as they are typed. Does nothing while taorun is in the background."""
        if not self.is_terminal:
            return
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(_STDIN) != os.getpgrp():
                self._saved = None
            elif self._saved is None:
                self._saved = termios.tcgetattr(_STDIN)
                mode = termios.tcgetattr(_STDIN)
                mode[0] &= ~termios.ICRNL
                mode[3] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN | (termios.ISIG * pass_signals))
                mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
                termios.tcsetattr(_STDIN, termios.TCSANOW, mode)

    def release(self) -> None:
        if self._saved is not None:
            with suppress(OSError, termios.error):
                termios.tcsetattr(_STDIN, termios.TCSANOW, self._saved)
            self._saved = None

    def read(self) -> bytes:
        try:
            if self._offset is None:
                keys = os.read(self._source, 1024)
            else:
                keys = os.pread(_STDIN, 1024, self._offset)
                self._offset += len(keys)
        except BlockingIOError:
            return b""
        except OSError:  # nohup's unreadable input, or a terminal that is gone
            keys = b""
        self.is_at_end = not keys
        return keys
