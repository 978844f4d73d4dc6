"""Simulated GPUs for the real pynvml binding, through a test build of the NVML library (nvml.c).

    nvml = Nvml(tmp_path / "nvml", [Card(total_mib=11264), Card()])
    subprocess.run([...], env=os.environ | nvml.env)    # pynvml in a new process sees the cards
    with nvml.in_this_process(): ...                    # or in this one

Changes show at the next call, also in a process that is already running:

    nvml.hold(0, pid, mib=9000)       # until that process ends, or nvml.release(0, pid)
    nvml.update(0, used_mib=500, utilisation=100)
    nvml.fail("nvmlDeviceGetUtilizationRates", NOT_SUPPORTED)
    nvml.fail(EVERY_CALL, GPU_IS_LOST, gpu=1)
    nvml.fail("nvmlInit", DRIVER_NOT_LOADED)
    nvml.recover()

Give the stand-in `Machine(cards_folder=str(nvml.folder))`, and its jobs hold memory on the cards
while they live, and run out of it where others have left too little.
"""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest import mock

from tests.rig.cache import built, unavailable
from tests.standin import cards

NOT_SUPPORTED, NO_PERMISSION, DRIVER_NOT_LOADED, GPU_IS_LOST, LIB_RM_VERSION_MISMATCH = 3, 4, 9, 15, 18
EVERY_CALL = "all"
_SOURCE = Path(__file__).with_name("nvml.c")
_LIBRARY = "libnvidia-ml.so.1"


@dataclass(frozen=True)
class Card:
    name: str = "Stand-in GPU"
    total_mib: int = 11264
    used_mib: int = 0  # besides what processes hold
    utilisation: int = 0  # the busiest process's counts, where that is higher
    capability: str = "7.5"
    uuid: str = ""  # by default, made from the index


class Nvml:
    def __init__(self, folder, devices=None, *, driver_version="535.104.05", cuda_version=12020):
        self._library = _compiled()
        self.folder = Path(folder)
        self.env = {"LD_LIBRARY_PATH": str(self._library.parent), "TEST_NVML_FOLDER": str(self.folder)}
        cards.write(self.folder / "driver_version", driver_version)
        cards.write(self.folder / "cuda_version", cuda_version)
        for gpu, card in enumerate([Card()] if devices is None else devices):
            uuid = card.uuid or f"GPU-{gpu:08x}-0000-0000-0000-000000000000"
            self.update(gpu, **asdict(card) | {"uuid": uuid})

    def update(self, gpu, **fields):
        """The keywords are the fields of `Card`."""
        Card(**fields)  # refuses a misspelled one
        for name, value in fields.items():
            cards.write(self.folder / f"gpu{gpu}" / name, value)

    def hold(self, gpu, pid, mib, utilisation=0):
        cards.hold(self.folder, gpu, pid, mib, utilisation)

    def release(self, gpu, pid):
        (self.folder / f"gpu{gpu}" / "processes" / str(pid)).unlink()

    def fail(self, function, code, gpu=None):
        """`function` is named without its version suffix."""
        owner = self.folder if gpu is None else self.folder / f"gpu{gpu}"
        cards.write(owner / "errors" / function, code)

    def recover(self):
        for errors in list(self.folder.rglob("errors")):
            shutil.rmtree(errors)

    @contextmanager
    def in_this_process(self):
        """LD_LIBRARY_PATH is read only when a process starts, so pynvml is handed the library."""
        import pynvml

        with (
            mock.patch.dict(os.environ, self.env),
            mock.patch.object(pynvml, "nvmlLib", ctypes.CDLL(str(self._library))),
            mock.patch.dict(pynvml._nvmlGetFunctionPointer_cache, clear=True),
        ):
            yield


def _compiled():
    if not (compiler := shutil.which("cc")):
        unavailable("no C compiler (cc) to build the test NVML library with")

    def build(folder):
        subprocess.run([compiler, "-shared", "-fPIC", "-Wall", "-o", folder / _LIBRARY, _SOURCE], check=True)

    return built("nvml", _SOURCE.read_text(), build) / _LIBRARY
