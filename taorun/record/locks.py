"""Locks that the kernel drops when their holder dies: unlike a process id, they are never stale."""

import fcntl
import os
import time
from pathlib import Path

_TRIES = 10  # a reader holds a lock for an instant while it looks


def take_lock(fd: int) -> bool:
    """False only where another process holds it."""
    for _ in range(_TRIES):
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
            continue
        except OSError:
            pass  # a file system without locks
        return True
    return False


def is_locked(path: Path) -> bool:
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:  # held, or on a file system that cannot tell
        return True
    finally:
        os.close(fd)
    return False
