"""File chores that several packages share: reading text and TOML, private folders, locks."""

import fcntl
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import tomli

_LOCK_TRIES = 10  # a reader holds a lock for an instant while it looks


def encoding_of(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, as editors save them. Decoding with it drops a byte order mark."""
    return json.detect_encoding(data)


def read_toml(path: Path, *, most_mb: int = 1) -> dict[str, Any]:
    """The tables of a TOML file. Raises OSError, or ValueError where it is too large or no TOML."""
    if path.stat().st_size > most_mb << 20:
        raise ValueError(f"it is larger than {most_mb} MB")
    data = path.read_bytes()
    try:
        return tomli.loads(data.decode(encoding_of(data)))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def make_private_folder(folder: Path) -> None:
    """Creates a folder and its missing parents, each readable by its owner alone."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def replace_file(path: Path, data: bytes) -> None:
    """Writes a private file in one step. It needs no lock, since a rename is atomic on NFS too."""
    make_private_folder(path.parent)
    fd, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(fd, "wb") as file:
            file.write(data)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def take_lock(fd: int) -> bool:
    """Locks a file until its holder closes it or dies. False only where another process holds it."""
    for _ in range(_LOCK_TRIES):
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
    """Whether a process holds the file's lock, or the file system cannot tell."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
