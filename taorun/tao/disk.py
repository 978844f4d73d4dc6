"""The few things that taorun does in a results folder: list, copy and move. None replaces a file."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

DRAFT = ".taorun-copy"


@dataclass(frozen=True)
class Entry:
    """A file, a link, or a folder with the total of its files."""

    name: str  # below the results folder
    size: int
    written_ns: int
    link: str | None = None  # its target

    @property
    def stamp(self) -> str:
        """Tells this writing of the file from any other. Times are only ever compared for equality."""
        facts = f"{self.name.rpartition('/')[2]}/{self.size}/{self.written_ns}"
        return hashlib.sha256(os.fsencode(facts)).hexdigest()[:12]


class Disk:
    """Works on the host, with taorun's own rights."""

    def entries(
        self, root: Path, subfolders: Sequence[str], is_wanted: Callable[[str], bool]
    ) -> list[Entry] | None:
        """What these subfolders hold, of the names that are wanted. None where they cannot be read."""
        found = []
        for subfolder in subfolders:
            try:
                names = [path.name for path in (root / subfolder).iterdir() if is_wanted(path.name)]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                return None
            found += [describe(root, str(PurePosixPath(subfolder, name))) for name in sorted(names)]
        return list(filter(None, found))

    def copy(self, source: Path, target: Path) -> bool:
        """Copies a file, a link or a folder, whole or not at all. TAO would write through a hard link."""
        draft = target.with_name(DRAFT)
        if os.path.lexists(target):
            return False
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, draft)
            else:
                shutil.copyfile(source, draft, follow_symlinks=False)
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):
                draft.unlink()
            return False
        return True

    def move(self, source: Path, target: Path) -> bool:
        if os.path.lexists(target):
            return False
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        except OSError:
            return False
        return True


def stamp_of(path: str) -> str | None:
    """The stamp of what is at a path, or None. A plain file takes one call: a list asks for thousands."""
    with suppress(OSError):
        if stat.S_ISREG((found := os.lstat(path)).st_mode):
            return Entry(path, found.st_size, found.st_mtime_ns).stamp
    entry = describe(Path(path).parent, Path(path).name)
    return entry.stamp if entry else None


def describe(root: Path, name: str) -> Entry | None:
    """The entry of that name, or None where there is none."""
    path = root / name
    try:
        if path.is_symlink():
            return Entry(name, path.lstat().st_size, path.lstat().st_mtime_ns, str(path.readlink()))
        parts = [each.stat() for each in (path.iterdir() if path.is_dir() else [path])]
    except OSError:
        return None
    newest = max((part.st_mtime_ns for part in parts), default=0)
    return Entry(name, sum(part.st_size for part in parts), newest)
