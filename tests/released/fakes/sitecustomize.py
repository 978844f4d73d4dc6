"""A fixed host name for every Python that has this folder on PYTHONPATH."""

import os
import socket

_system, _, *_rest = os.uname()
os.uname = lambda: os.uname_result((_system, "example-host", *_rest))
socket.gethostname = lambda: "example-host"
