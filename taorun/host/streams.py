"""taorun's standard streams, read and written without ever holding up the job."""

import os
import select
import stat
import tempfile
import termios
from contextlib import suppress
from typing import IO, Any

from taorun.host.waiting import wait_until_ready

_STDIN = 0
_BACKLOG_IN_MEMORY = 4 << 20
_LARGEST_BACKLOG = 1 << 30
_PIECE = 64 << 10


class Keyboard:
    """Standard input, on its way to the job."""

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
        """Puts the terminal in raw mode. Does nothing while taorun is in the background."""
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


class OutputWriter:
    """Writes to a reader that may stall or leave. What it has not taken waits in a backlog, then on disk."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.lost = 0  # bytes that fitted neither the reader nor the backlog
        self.at_line_start = True
        self._is_open = True
        self._may_block = False
        self._backlog: IO[bytes] | None = None
        self._sent = self._queued = 0
        mode = os.fstat(fd).st_mode
        if stat.S_ISREG(mode):
            return
        try:
            # O_NONBLOCK on the inherited descriptor would change it for the user's shell too.
            self.fd = os.open(f"/proc/self/fd/{fd}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError:  # a socket, or another user's terminal
            self._may_block = True

    @property
    def is_behind(self) -> bool:
        return self._backlog is not None

    def write(self, data: bytes) -> None:
        if not data:
            return
        self.at_line_start = data.endswith(b"\n")
        sent = 0 if self._backlog else self._send(data)
        if sent < len(data):
            self._queue(data[sent:])

    def catch_up(self) -> None:
        while self._backlog:
            self._backlog.seek(self._sent)
            piece = self._backlog.read(min(_PIECE, self._queued - self._sent))
            sent = self._send(piece)
            self._sent += sent
            if not piece or self._sent >= self._queued:
                with suppress(OSError):
                    self._backlog.close()
                self._backlog, self._sent, self._queued = None, 0, 0
            elif sent < len(piece):
                return

    def _send(self, data: bytes) -> int:
        sent = 0
        try:
            while self._is_open and sent < len(data):
                if not self._may_block:
                    sent += os.write(self.fd, data[sent:])
                elif wait_until_ready([], [self.fd], 0):
                    sent += os.write(self.fd, data[sent : sent + select.PIPE_BUF])
                else:
                    return sent
        except BlockingIOError:
            return sent
        except BrokenPipeError:
            self._is_open = False
        except OSError:
            pass  # a lost terminal, or a full disk that may have room again later
        return len(data)

    def _queue(self, data: bytes) -> None:
        if self._queued + len(data) > _LARGEST_BACKLOG:
            self.lost += len(data)
            return
        try:
            if self._backlog is None:
                self._backlog = tempfile.SpooledTemporaryFile(_BACKLOG_IN_MEMORY, buffering=0)  # noqa: SIM115
            self._backlog.seek(self._queued)
            written = self._backlog.write(data)
        except OSError:
            written = 0
        self._queued += written
        self.lost += len(data) - written
