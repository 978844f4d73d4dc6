"""A process in a stand-in container: the engine's child, with its streams relayed to a client."""

import fcntl
import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .wire import Connection, Frame


class Process:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], cwd: Path, tty: bool) -> None:
        self._tty = tty
        self._reaping = threading.Lock()
        self.exited = threading.Event()
        self.status = 0
        self._pumps: list[threading.Thread] = []
        if tty:
            self._input, terminal = os.openpty()
            theirs = [terminal] * 3
            self._outputs = {Frame.OUTPUT: os.dup(self._input)}
            # Opening the terminal anew makes it the session's, which turns Ctrl-C into SIGINT.
            script = f'exec <>{os.ttyname(terminal)}; exec "$@"'
        else:
            (stdin, self._input), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
            theirs = [stdin, stdout, stderr]
            self._outputs = {Frame.OUTPUT: output, Frame.ERRORS: errors}
            script = 'exec "$@"'
        self._child = subprocess.Popen(
            ["/bin/sh", "-c", script, "docker", *command],
            stdin=theirs[0],
            stdout=theirs[1],
            stderr=theirs[2],
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
        for descriptor in set(theirs):
            os.close(descriptor)

    def attend(self, client: Connection) -> None:
        """Relays until the process exits, whether or not the client stays."""
        threading.Thread(target=self._feed, args=[client], daemon=True).start()
        self._pumps = [
            threading.Thread(target=_pump, args=[source, frame, client], daemon=True)
            for frame, source in self._outputs.items()
        ]
        for pump in self._pumps:
            pump.start()
        # Left unreaped until `kill`, so that its process group's id can't pass to a stranger.
        try:
            ended = os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
            assert ended
            self.status = ended.si_status + (0 if ended.si_code == os.CLD_EXITED else 128)
        except ChildProcessError:
            self.status = 128 + signal.SIGKILL
        self.exited.set()

    def drain(self) -> None:
        """Waits for the last output, but not for ever: a child left behind may hold the streams open."""
        for pump in self._pumps:
            pump.join(timeout=5)

    def signal(self, number: int) -> None:
        with self._reaping:
            if self._child.returncode is None:
                os.kill(self._child.pid, number)

    def kill(self) -> None:
        """Ends it and whatever it started, and returns once they are gone."""
        with self._reaping:
            if self._child.returncode is None:
                os.killpg(self._child.pid, signal.SIGKILL)
                while _group_lives(self._child.pid):
                    time.sleep(0.002)
                self._child.wait()

    def _feed(self, client: Connection) -> None:
        with suppress(OSError):
            while received := client.receive():
                match received:
                    case Frame.INPUT, b"" if not self._tty:
                        _close_pipe(self._input)
                    case Frame.INPUT, data:
                        os.write(self._input, data)
                    case Frame.RESIZE, size:
                        fcntl.ioctl(self._input, termios.TIOCSWINSZ, size)
                    case Frame.INTERRUPT, _:
                        self.signal(signal.SIGINT)
        os.close(self._input)


def _group_lives(group: int) -> bool:
    """Zombies don't count, and a signal can't tell them apart."""
    for entry in Path("/proc").iterdir():
        with suppress(OSError, ValueError):
            state, _, its_group, *_ = (entry / "stat").read_bytes().rpartition(b") ")[2].split()
            if int(its_group) == group and state != b"Z":
                return True
    return False


def _close_pipe(descriptor: int) -> None:
    """Sends end-of-file, but keeps the number taken, so that it is closed exactly once."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor, inheritable=False)


def _pump(source: int, frame: Frame, client: Connection) -> None:
    with suppress(OSError):  # a terminal ends with an error
        while data := os.read(source, 1 << 16):
            client.send(frame, data)
    os.close(source)
