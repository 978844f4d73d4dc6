"""A socket in front of the real engine, which a test can take away without touching the engine."""

import socket
import threading
from contextlib import suppress

from tests.real_tao import engine


class Forwarder:
    def __init__(self, address):
        self.address, self._sockets = address, []
        self.come_back()

    def come_back(self):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(self.address))
        listener.listen()
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def go_away(self):
        self.address.unlink(missing_ok=True)
        while self._sockets:
            with self._sockets.pop(0) as each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [client, server]
                server.connect(engine.SOCKET)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()


def _pump(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
