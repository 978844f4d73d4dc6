"""Shared file helpers: reading text and TOML, following a file, private folders and locks."""

import fcntl
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import tomli

_LOCK_TRIES = 10  # a reader holds a lock for an instant while it looks
_MOST_AT_ONCE = 8 << 20


def encoding_of(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, as editors save them. Decoding with it drops a byte order mark."""
    return json.detect_encoding(data)


def read_toml(path: Path, *, most_mb: int = 1) -> dict[str, Any]:
    """The tables of a TOML file. Raises OSError, or ValueError where it is too large or no TOML."""
    with path.open("rb") as file:
        data = file.read((most_mb << 20) + 1)  # a pipe or a device has no size to ask for
    if len(data) > most_mb << 20:
        raise ValueError(f"it is larger than {most_mb} MB")
    try:
        return tomli.loads(data.decode(encoding_of(data)))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def working_folder() -> str:
    """The current folder, or / where that has been removed: absolute paths still work."""
    try:
        return str(Path.cwd())
    except OSError:
        return "/"


def size_of(path: Path) -> int:
    """A file's size, or 0 where there is none."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


class GrowingFile:
    """Follows a file from an offset, as `tail -f` does. The file need not exist yet."""

    def __init__(self, path: Path, offset: int) -> None:
        self._path, self._offset = path, offset

    def read(self) -> bytes:
        """The next bytes, or none where nothing was added."""
        try:
            size = self._path.stat().st_size
            if size == self._offset or not self._path.is_file():
                return b""
            with self._path.open("rb") as file:
                file.seek(self._offset if size > self._offset else 0)
                data = file.read(_MOST_AT_ONCE)
                self._offset = file.tell()
        except OSError:
            return b""
        return data


class RewrittenFile(GrowingFile):
    """Follows a file that will be emptied first, as by `> FILE`. What it holds now does not count."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 0)
        self._stale = self._changed_at()

    def read(self) -> bytes:
        return b"" if self._changed_at() == self._stale else super().read()

    def _changed_at(self) -> int | None:
        try:
            return self._path.stat().st_mtime_ns
        except OSError:
            return None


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


def write_whole(path: Path, data: bytes) -> None:
    """Writes a file of the user's, or leaves it as it was: a full disk must not cost the old one."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".taorun-draft-{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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
