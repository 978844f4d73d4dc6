"""Reads files by the names that a job knows them by, through its mounts. Nothing here writes."""

import glob
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO

from taorun.doctor.inputs import MOST_LINKS, follow_links
from taorun.tao.site import Site


class UnreadableError(Exception):
    """A file that cannot be read. If it `is_hidden`, the job may be able to all the same."""

    def __init__(self, path: str, reason: str, *, is_hidden: bool = False) -> None:
        super().__init__(f"{path} {reason}")
        self.is_hidden = is_hidden


class JobFiles:
    """A job's files, by paths that are plain text."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._folder = cache(self._find_folder)
        self._mounted = {mount.destination.rstrip("/") for mount in site.mounts or ()}

    def on_host(self, path: str) -> str:
        """Where the host has a file. A link is followed as it would be in the job's container."""
        followed = path.rstrip("/") or "/"
        for _ in range(MOST_LINKS):
            parent, name = posixpath.split(followed)
            inside, folder = self._folder(parent)
            if folder is None or name in ("", ".", "..") or f"{inside}/{name}" in self._mounted:
                if found := self._site.to_host(posixpath.join(inside, name)):
                    return str(found)
                break
            if not self._site.in_container or not os.path.islink(host := f"{folder}/{name}"):
                return f"{folder}/{name}"
            followed = posixpath.normpath(posixpath.join(inside, os.readlink(host)))
        is_in_volume = self._site.mount_of(followed) is not None and self._site.to_host(followed) is None
        shown = self._site.to_host(path) or path
        raise UnreadableError(str(shown), f"leads to {followed}, out of the mounts", is_hidden=is_in_volume)

    def shown(self, path: str) -> str:
        """The host's name for a file, for a message."""
        parent, name = posixpath.split(path)
        folder = self._folder(parent)[1]
        return f"{folder}/{name}" if folder else str(self._site.to_host(path) or path)

    def exists(self, path: str) -> bool:
        return self._mode(path) != 0

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def is_link(self, path: str) -> bool:
        return os.path.islink(self.shown(path))

    def size(self, path: str) -> int:
        with self._errors(path):
            return os.stat(self.on_host(path)).st_size

    def names(self, folder: str) -> list[str]:
        """What a folder holds, in the order in which TAO will be given it."""
        with self._errors(folder):
            return os.listdir(self.on_host(folder))

    def matches(self, pattern: str) -> list[str]:
        """What a glob matches, in the same order."""
        found = ["/" if pattern.startswith("/") else ""]
        for part in filter(None, pattern.split("/")):
            if not glob.has_magic(part):
                found = [posixpath.join(each, part) for each in found]
                continue
            with self._errors(pattern):
                folders = [each for each in found if self.is_folder(each or ".")]
                found = [
                    posixpath.join(folder, name)
                    for folder in folders
                    for name in glob.glob(part, root_dir=self.on_host(folder or "."))
                ]
        return list(filter(self.exists, found))

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with self._errors(path):
            host = self.on_host(path)
            if not stat.S_ISREG(os.stat(host).st_mode):  # a pipe would block
                raise UnreadableError(self.shown(path), "is no regular file")
            with open(host, "rb") as file:
                yield file

    def read(self, path: str, most_mb: int) -> bytes:
        with self.open(path) as file:
            if os.fstat(file.fileno()).st_size > most_mb << 20:
                raise UnreadableError(self.shown(path), f"is larger than {most_mb} MB", is_hidden=True)
            return file.read()

    def text(self, path: str, most_mb: int) -> str:
        """A file as Python reads it in TAO's containers: as UTF-8, with any byte order mark left in."""
        try:
            return self.read(path, most_mb).decode().replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise UnreadableError(self.shown(path), "is not saved as UTF-8") from None

    def _mode(self, path: str) -> int:
        try:
            return os.stat(self.on_host(path)).st_mode
        except (OSError, ValueError, UnreadableError):
            return 0

    def _find_folder(self, path: str) -> tuple[str, str | None]:
        """Where a folder's links lead: as the job sees it, and on the host."""
        if not path.startswith("/") and self._site.cwd is None:
            return path, None
        inside = follow_links(self._site, posixpath.normpath(posixpath.join(self._site.cwd or "/", path)))
        host = self._site.to_host(inside)
        return inside, None if host is None else str(host)

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise UnreadableError(self.shown(path), "is not there") from None
        except OSError as error:
            # A container's user is usually root.
            is_hidden = isinstance(error, PermissionError) and self._site.in_container
            reason = f"cannot be read ({error.strerror or error})"
            raise UnreadableError(self.shown(path), reason, is_hidden=is_hidden) from None
        except ValueError:
            raise UnreadableError(repr(path), "is not a valid file name") from None
