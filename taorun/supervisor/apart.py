"""Work in a process of its own, which keeps its signals and its logging to itself and ends with its caller.

multiprocessing will not do: it forks a caller's threads, or runs its main script again.
"""

import os
import pickle
import signal
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from taorun.errors import UsageError
from taorun.host.memory_file import memory_file
from taorun.host.own_python import own_python

Tell = Callable[[Any], None]
CANCELLED = b"!"
_LENGTH = struct.Struct("Q")


class CrashError(RuntimeError):
    """A fault of taorun's own in the other process, with its traceback."""


class Apart:
    """Calls `work(tell)` there. What it tells comes out of `messages`, and so does an error that ends it."""

    def __init__(self, work: Callable[[Tell], object], output: int = subprocess.DEVNULL) -> None:
        with memory_file() as file:
            self._mailbox, self._taken = os.dup(file.fileno()), 0
        self.process = subprocess.Popen(
            [*own_python("taorun.supervisor.apart"), str(self._mailbox)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=[self._mailbox],
            start_new_session=True,  # a Ctrl-C must reach it once, through `cancel`
        )
        assert self.process.stdin
        self._lifeline = self.process.stdin
        with suppress(BrokenPipeError):
            pickle.dump(work, self._lifeline)
            self._lifeline.flush()

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def messages(self) -> list[Any]:
        """Those since the last call."""
        found = []
        while len(head := os.pread(self._mailbox, _LENGTH.size, self._taken)) == _LENGTH.size:
            (size,) = _LENGTH.unpack(head)
            if len(body := os.pread(self._mailbox, size, self._taken + _LENGTH.size)) < size:
                break
            self._taken += _LENGTH.size + size
            found.append(pickle.loads(body))
        return found

    def cancel(self) -> None:
        """A second call ends a job at once, as a second Ctrl-C does."""
        self.process.terminate()
        with suppress(BrokenPipeError):
            os.write(self._lifeline.fileno(), CANCELLED)

    def close(self) -> None:
        """Work that is still going on cancels itself."""
        with suppress(BrokenPipeError):
            self._lifeline.close()
        if self.process.stdout:
            self.process.stdout.close()
        os.close(self._mailbox)


def follow_lifeline(fd: int) -> None:
    """Cancels this process when the other end of the pipe closes, as it does even under kill -9.

    A byte says that it has been cancelled already: a second signal would leave its job no time to save.
    """

    def wait() -> None:
        if not os.read(fd, 1):
            os.kill(os.getpid(), signal.SIGTERM)

    nowhere = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nowhere, 0)
    os.close(nowhere)
    threading.Thread(target=wait, daemon=True).start()


def serve(mailbox: int) -> None:
    os.set_inheritable(mailbox, False)

    def tell(message: object) -> None:
        body = pickle.dumps(message)
        os.write(mailbox, _LENGTH.pack(len(body)) + body)

    try:
        work = pickle.load(sys.stdin.buffer)
        follow_lifeline(os.dup(0))
        work(tell)
    except UsageError as error:
        tell(UsageError(str(error)))
    except Exception:
        tell(CrashError(traceback.format_exc()))


if __name__ == "__main__":
    # By its own name, so that the caller can unpickle its errors.
    from taorun.supervisor import apart

    apart.serve(int(sys.argv[1]))
