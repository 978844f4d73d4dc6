"""How the stand-in engine and its clients talk: typed frames over a unix socket."""

import json
import socket
import struct
import threading
from contextlib import closing, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

_HEADER = struct.Struct("!BI")


class Frame(IntEnum):
    INPUT = 0  # empty at its end
    OUTPUT = 1
    ERRORS = 2
    JSON = 3  # a request, its reply, or a process's exit status
    RESIZE = 4
    INTERRUPT = 5


class EngineError(Exception):
    """A refusal, worded as Docker's."""


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._reader = connected.makefile("rb")
        self._sending = threading.RLock()

    @classmethod
    def to(cls, path: Path) -> "Connection":
        with socket.socket(socket.AF_UNIX) as client:
            try:
                client.connect(str(path.resolve()))
            except OSError:
                raise ConnectionError(
                    f"Cannot connect to the Docker daemon at unix://{path}. Is the docker daemon running?"
                ) from None
            return cls(client.dup())

    def send(self, frame: Frame, data: bytes = b"") -> None:
        """Drops the frame if the peer has gone: a job does not notice that its client died."""
        with self._sending, suppress(OSError):
            self._socket.sendall(_HEADER.pack(frame, len(data)) + data)

    def send_json(self, **fields: Any) -> None:
        self.send(Frame.JSON, json.dumps(fields).encode())

    def receive(self) -> tuple[Frame, bytes] | None:
        try:
            frame, size = _HEADER.unpack(self._reader.read(_HEADER.size))
            return Frame(frame), self._reader.read(size)
        except (OSError, ValueError, struct.error):
            return None

    def ask(self, action: str, **arguments: Any) -> Any:
        self.send_json(action=action, **arguments)
        if not (received := self.receive()):
            raise ConnectionError("error during connect: EOF")
        reply = json.loads(received[1])
        if "error" in reply:
            raise EngineError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is receiving
        self._reader.close()
        self._socket.close()


def ask(path: Path, action: str, **arguments: Any) -> Any:
    """Calls the method of `engine.Engine` that is named `action`."""
    with closing(Connection.to(path)) as connection:
        return connection.ask(action, **arguments)
