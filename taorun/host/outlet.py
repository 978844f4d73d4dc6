"""Writing to a reader that may stall or leave, without ever holding up the job."""

import os
import select
import stat
import tempfile
from contextlib import suppress
from typing import IO

_BACKLOG_IN_MEMORY = 4 << 20
_LARGEST_BACKLOG = 1 << 30
_PIECE = 64 << 10


class Outlet:
    """What the reader does not take at once waits in a backlog, on disk when it grows."""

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
                elif select.select([], [self.fd], [], 0)[1]:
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
