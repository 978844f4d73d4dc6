"""Which GPUs a job can see, has been allotted and would have to share, and claims on them."""

import fcntl
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from urllib.parse import quote

from taorun.files import make_private_folder
from taorun.host.gpus import Gpu, find_gpu
from taorun.journal.store import records_home
from taorun.tao.gpus import host_gpu
from taorun.tao.job import Job

_MOST_GPUS_OF_A_NODE = 64


def visible_gpus(job: Job, gpus: Sequence[Gpu] | None, seen: Mapping[int, int] = {}) -> dict[int, Gpu]:
    """The host's GPUs, by the numbers that the job knows them by.

    Its command only suggests those: CUDA puts the fastest card first. `seen` has what its processes showed.
    """
    found = {number: find_gpu(gpus, host_gpu(job, number)) for number in range(len(gpus or ()))}
    for number, index in seen.items():
        true = find_gpu(gpus, str(index))
        found |= {other: found.get(number) for other, gpu in found.items() if gpu is true} | {number: true}
    return {number: gpu for number, gpu in found.items() if gpu}


def crowded_among(gpus: Mapping[int, Gpu]) -> tuple[int, ...]:
    """The numbers of those whose memory is largely in use."""
    return tuple(number for number, gpu in gpus.items() if gpu.is_crowded_by(gpu.used_mib))


def allotted_gpus(job: Job) -> list[int] | None:
    """Those in CUDA_VISIBLE_DEVICES, which neither the launcher nor TAO's TensorFlow networks heed."""
    allotted = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    return [gpu for gpu in range(_MOST_GPUS_OF_A_NODE) if host_gpu(job, gpu) in allotted] or None


class Claims:
    """A lock for each GPU, which keeps other sweeps off it until this one ends or is killed.

    Its memory in use cannot tell: TAO takes a minute to allocate any.
    """

    def __init__(self) -> None:
        self._folder = records_home() / "gpus"
        self._held: dict[int, int] = {}

    def take(self, gpu: int, name_on_host: str) -> bool:
        """Claims a GPU. False only where another sweep holds it."""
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
