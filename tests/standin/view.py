"""What a job can see of the machine: paths through its mounts, its GPUs and its shared memory."""

import errno
import json
import os
import posixpath
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

VIEW_VARIABLE = "STANDIN_VIEW"
WORKDIR_VARIABLE = "STANDIN_WORKDIR"


class Mount(NamedTuple):
    source: str
    destination: str
    read_only: bool = False


@dataclass(frozen=True)
class View:
    """By default the host's own. None means whatever the host has."""

    mounts: Sequence[Mount] = ()
    root: str = "/"  # stands for the container's own file system, which starts empty and dies with it
    gpus: Sequence[int] | None = None
    shm_mib: float | None = None

    @classmethod
    def parse(cls, text: str) -> "View":
        fields = json.loads(text)
        return cls(**{**fields, "mounts": [Mount(*mount) for mount in fields.get("mounts", ())]})

    @classmethod
    def current(cls) -> "View":
        return cls.parse(os.environ.get(VIEW_VARIABLE, "{}"))

    def dump(self) -> str:
        return json.dumps(asdict(self))

    def host_path(self, path: str, *, writing: bool = False) -> Path:
        workdir = os.environ.get(WORKDIR_VARIABLE) or Path.cwd()
        inside = PurePosixPath(posixpath.normpath(posixpath.join(workdir, path)))
        covering = [mount for mount in self.mounts if inside.is_relative_to(mount.destination)]
        mount = max(covering, key=lambda mount: len(mount.destination), default=Mount(self.root, "/"))
        if writing and mount.read_only:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)
        return Path(mount.source, inside.relative_to(mount.destination))

    def existing(self, path: str) -> Path:
        """The host's path; the error names the path as the job knows it."""
        if not path or not (found := self.host_path(path)).exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return found

    def matches(self, pattern: str) -> bool:
        found = self.host_path(pattern)
        return any(found.parent.glob(found.name))


def mebibytes(size: str | int) -> float:
    """Reads a size as Docker does: "16G", "512mb", or bytes."""
    text = str(size).lower().removesuffix("b")
    if text[-1:] in ("k", "m", "g"):
        return float(text[:-1]) * {"k": 1 / 1024, "m": 1, "g": 1024}[text[-1]]
    return float(text) / 2**20
