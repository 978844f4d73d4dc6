"""Loaded at the start of every Python in a real launcher's environment: it can reach only one engine.

One of the launcher's two Docker clients ignores DOCKER_HOST, so its connections are redirected. Any
other connection or name look-up ends the process before it is made.
"""

import os
import socket
import sys

REFUSED = 97
_ENGINE = os.environ.get("ENGINE_SOCKET")
_SYSTEM_SOCKETS = ("/var/run/docker.sock", "/run/docker.sock")
_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_connect = socket.socket.connect


def redirected(address):
    # The launcher spells it /var//run/docker.sock.
    is_system = isinstance(address, str) and os.path.normpath(address) in _SYSTEM_SOCKETS
    return _ENGINE if is_system and _ENGINE else address


def connect(self, address):
    return _connect(self, redirected(address))


def _audit(event, arguments):
    leaves = event in ("socket.connect", "socket.sendto") and arguments[1] != _ENGINE
    if leaves or event in _LOOK_UPS:
        os.write(2, f"socket guard: refused {event} {arguments!r}\n".encode())
        os._exit(REFUSED)


socket.socket.connect = connect
sys.addaudithook(_audit)
