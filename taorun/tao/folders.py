"""Names for new results folders."""

import os
from collections.abc import Container, Iterable
from itertools import count
from pathlib import Path

import psutil

from taorun.tao.job import Job


def new_subfolder(job: Job, stem: str, attempt: int, taken: Container[str]) -> str | None:
    """A new folder below the typed one, which is the only place sure to be mounted and writable."""
    names = (f"{stem}-{number}" for number in count(attempt))
    return _first_unused(job, (f"/{name}" for name in names if name not in taken))


def folder_for_reproduction(job: Job, attempt: int) -> str | None:
    return _first_unused(job, _numbered(f"/reproduce-{attempt}"))


def folder_for_next_run(job: Job) -> str | None:
    """A new folder beside the typed one, or below it where that would be out of reach or off the volume."""
    typed = job.to_host(job.results)
    beside = _first_unused(job, (f"-{number}" for number in count(2)))
    sibling = job.to_host(beside)
    if typed and sibling and sibling.parent == typed.parent:
        is_volume = typed.is_symlink() or _is_mount_point(typed)
        if not is_volume and os.access(typed.parent, os.W_OK):
            return beside
    return _first_unused(job, _numbered("/next"))


def _is_mount_point(path: Path) -> bool:
    """Like `Path.is_mount`, which misses a bind mount from the same device."""
    return str(path.resolve()) in {each.mountpoint for each in psutil.disk_partitions(all=True)}


def _numbered(name: str) -> Iterable[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _first_unused(job: Job, suffixes: Iterable[str]) -> str | None:
    """The typed folder's name with a suffix, as the job sees it."""
    if job.results is None:
        return None
    names = (job.results.rstrip("/") + suffix for suffix in suffixes)
    return next(name for name in names if not (path := job.to_host(name)) or not os.path.lexists(path))
