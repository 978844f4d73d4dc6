"""Keeps two sweeps off one card. Its memory cannot tell: TAO takes a minute to allocate any."""

import fcntl
import os
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import quote

from taorun.record.store import make_private_folder, records_home


class Claims:
    """A lock for each card, which the kernel drops if the sweep is killed."""

    def __init__(self) -> None:
        self._folder = records_home() / "gpus"
        self._held: dict[int, int] = {}

    def take(self, gpu: int, name_on_host: str) -> bool:
        """False only where another sweep holds it."""
        if gpu in self._held:
            return True
        with suppress(OSError):  # no room, or a file system without locks
            make_private_folder(self._folder)
            # Several machines may share the records.
            path = self._folder / quote(f"{os.uname().nodename}-{name_on_host}", safe="")
            self._held[gpu] = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(self._held[gpu], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._held.pop(gpu))
                return False
        return True

    def keep_only(self, gpus: Collection[int]) -> None:
        for gpu in self._held.keys() - set(gpus):
            os.close(self._held.pop(gpu))
