"""Calls a function of taorun's in another process, which keeps its signals and its logging to itself.

multiprocessing will not do: it forks a caller's threads, or runs its main script again.
"""

import os
import pickle
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from taorun.errors import UsageError

Send = Callable[[Any], None]
_LENGTH = struct.Struct("Q")


class CrashError(RuntimeError):
    """A fault of taorun's own in a worker, with its traceback."""


class Worker:
    """A process that calls `work(send)`. What it sends comes out of `messages`, as does an error.

    It is cancelled when its caller dies, unless it is `detached`. Its standard output and error go
    to `output`; None shares the caller's.
    """

    def __init__(
        self,
        work: Callable[[Send], object],
        *,
        output: int | None = subprocess.DEVNULL,
        detached: bool = False,
    ) -> None:
        self._mailbox = _Mailbox(_memory_file())
        self._mailbox.put((work, detached))
        self._mailbox.take()
        # The caller's import path, and so not the working folder's modules.
        program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
        # The caller's own flags, which keep out a PYTHONHOME that is meant for the job's Python.
        flags = [*["-E"] * sys.flags.ignore_environment, *["-s"] * sys.flags.no_user_site]
        self.process = subprocess.Popen(
            [sys.executable, *flags, "-c", program, str(self._mailbox.fd)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=None if output is None else subprocess.STDOUT,
            pass_fds=[self._mailbox.fd],
            start_new_session=True,  # a Ctrl-C must reach it once, through `cancel`
        )

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def messages(self) -> list[Any]:
        """What it has sent since the last call."""
        return self._mailbox.take()

    def cancel(self, number: int = signal.SIGTERM) -> None:
        """Asks it to stop. A second call ends its job at once, as a second Ctrl-C does."""
        assert self.process.stdin
        self.process.send_signal(number)
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), b"!")

    def close(self) -> None:
        """Lets go of it, which to the worker is the same as its caller's death."""
        for stream in filter(None, (self.process.stdin, self.process.stdout)):
            stream.close()
        os.close(self._mailbox.fd)


class _Mailbox:
    """Pickled messages in a file. Unlike arguments they do not show in `ps`; unlike a pipe it never fills."""

    def __init__(self, fd: int) -> None:
        self.fd, self._taken = fd, 0

    def put(self, message: object) -> None:
        body = pickle.dumps(message)
        os.write(self.fd, _LENGTH.pack(len(body)) + body)

    def take(self) -> list[Any]:
        messages = []
        while len(head := os.pread(self.fd, _LENGTH.size, self._taken)) == _LENGTH.size:
            (size,) = _LENGTH.unpack(head)
            if len(body := os.pread(self.fd, size, self._taken + _LENGTH.size)) < size:
                break
            self._taken += _LENGTH.size + size
            messages.append(pickle.loads(body))
        return messages


def serve() -> None:
    """The worker's side: takes the work from the mailbox, and does it."""
    mailbox = _Mailbox(int(sys.argv[1]))
    os.set_inheritable(mailbox.fd, False)
    undo_locale_coercion()
    try:
        [(work, is_detached)] = mailbox.take()
        if not is_detached:
            threading.Thread(target=_cancel_when_orphaned, args=[os.dup(0)], daemon=True).start()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        work(mailbox.put)
    except UsageError as error:
        mailbox.put(UsageError(str(error)))
    except Exception:
        mailbox.put(CrashError(traceback.format_exc()))


def undo_locale_coercion() -> None:
    """Takes back the LC_CTYPE that Python sets under the C locale, as in cron. The job must not get it."""
    with suppress(OSError):
        inherited = Path("/proc/self/environ").read_bytes().split(b"\0")
        os.environ.pop("LC_CTYPE", None)
        for entry in inherited:
            if entry.startswith(b"LC_CTYPE="):
                os.environb[b"LC_CTYPE"] = entry.partition(b"=")[2]


def _cancel_when_orphaned(pipe: int) -> None:
    """Waits for the caller's end of the pipe to close, as it does even under kill -9."""
    # A byte says that it has been cancelled already: a second signal would leave its job no time to save.
    if not os.read(pipe, 1):
        os.kill(os.getpid(), signal.SIGTERM)


def _memory_file() -> int:
    """A file that is never on disk, since the work may hold a key."""
    with suppress(AttributeError, OSError):  # Pythons that are built for old systems, as conda's are, lack it
        return os.memfd_create("taorun")
    with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
        return os.dup(file.fileno())
