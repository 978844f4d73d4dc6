"""Small files that several processes, on several machines, may write at once."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from taorun.record.store import make_private_folder


def replace_privately(path: Path, text: str) -> None:
    """A reader sees one writer's whole text. It takes no lock, since a rename is atomic on NFS too."""
    make_private_folder(path.parent)
    fd, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(fd, "w") as file:
            file.write(text)
        Path(draft).replace(path)
    finally:
        with suppress(FileNotFoundError):
            Path(draft).unlink()
