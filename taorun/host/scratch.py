"""A private folder for one attempt's derived files. They may hold a key, so it is no part of the record."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, flock
from pathlib import Path

_PREFIX = "taorun-"


@contextmanager
def scratch_folder(first_choice: Path | None = None) -> Iterator[Path | None]:
    """A new folder, removed afterwards. None where there is nowhere to write."""
    folder = _make([*filter(None, [first_choice]), *sorted(_places(), key=_is_unfit)])
    if folder is None:
        yield None
        return
    fd = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            flock(fd, LOCK_SH)  # systemd's cleaner of old temporary files passes over locked folders
        yield folder
    finally:
        os.close(fd)
        remove_scratch(folder)


def remove_scratch(folder: Path) -> None:
    if folder.name.startswith(_PREFIX):
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_scratch(pid: int) -> None:
    """Removes the folders of a killed taorun, recorded or not. One that is in use is locked, and stays."""
    for place in _places():
        for folder in Path(place).glob(f"{_PREFIX}{pid}-scratch-*"):
            with suppress(OSError):
                fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    flock(fd, LOCK_EX | LOCK_NB)
                    remove_scratch(folder)
                finally:
                    os.close(fd)


def write_files(files: Mapping[Path, bytes]) -> None:
    """Writes files that a container's user can read. The private folder above them keeps others out."""
    for path, data in files.items():
        if not path.parent.exists():
            path.parent.mkdir()
            path.parent.chmod(0o755)
        path.write_bytes(data)
        path.chmod(0o644)


def find_place(is_usable: Callable[[Path], bool], last_resorts: Sequence[Path]) -> Path | None:
    """The first place in which a scratch folder passes a test. Those that run no programs come last."""
    places = [*_places(), *(str(each) for each in last_resorts if ":" not in str(each))]
    for place in sorted(places, key=_is_unfit):
        if folder := _make([place]):
            try:
                if is_usable(folder):
                    return Path(place)
            finally:
                remove_scratch(folder)
    return None


def _make(places: Sequence[str | Path]) -> Path | None:
    for place in places:
        with suppress(OSError):
            return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-scratch-", dir=place)).resolve()
    return None


def _places() -> list[str]:
    places = [os.environ.get("TMPDIR"), "/tmp", "/var/tmp", os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm"]
    # A colon would split both PATH and `-v SOURCE:DESTINATION`.
    return [place for place in places if place and ":" not in place]


def _is_unfit(place: str) -> bool:
    try:
        disk = os.statvfs(place)
    except OSError:
        return True
    return bool(disk.f_flag & os.ST_NOEXEC) or disk.f_bavail * disk.f_frsize < 1 << 20
