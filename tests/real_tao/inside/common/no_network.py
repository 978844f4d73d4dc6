"""Keeps TAO, which reports its use to NVIDIA, off the network. Python 3.6 has no audit hooks."""

import socket

_connect = socket.socket.connect


def _refuse(*_args, **_options):
    raise PermissionError("the tests allow no network")


def _connect_locally(self, address):
    # A loader's workers hand tensors over Unix sockets.
    return _connect(self, address) if self.family == socket.AF_UNIX else _refuse()


socket.socket.connect = _connect_locally
socket.socket.connect_ex = socket.socket.sendto = _refuse
socket.getaddrinfo = socket.gethostbyname = socket.gethostbyaddr = _refuse
