"""Data for another process: unlike an argument it does not show in `ps`, and unlike a pipe it never fills."""

import os
import tempfile
from contextlib import suppress
from typing import IO


def memory_file() -> IO[bytes]:
    with suppress(AttributeError, OSError):  # Pythons that are built for old systems, as conda's are, lack it
        return os.fdopen(os.memfd_create("taorun"), "w+b")
    return tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
