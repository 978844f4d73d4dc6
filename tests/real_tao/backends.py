"""TAO's real backends, installed on first use from NVIDIA's wheels, which run as they are shipped.

What lets them train on a CPU, and raises faults in their training loops, is in `inside/`.
"""

import functools
import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.rig.cache import built, unavailable
from tests.rig.conda import create_environment

HERE = Path(__file__).resolve().parent
ROOT, INSIDE = HERE.parents[1], HERE / "inside"


@dataclass(frozen=True)
class Backend:
    name: str  # also of its folder in inside/ and its file in requirements/
    release: str
    conda_packages: tuple[str, ...]

    @property
    def folder(self):
        """Installs it unless it is there. Where that fails, the test is skipped, or in CI failed."""
        folder, trouble = _try_to_install(self)
        return folder or unavailable(f"TAO's {self.name} backend could not be installed: {trouble}")

    @property
    def python(self):
        return self.folder / "bin" / "python"

    def environment(self):
        """The variables of a shell in TAO's container."""
        return {
            "PATH": os.pathsep.join([str(self.folder / "bin"), str(INSIDE / "bin"), "/usr/bin", "/bin"]),
            "PYTHONPATH": os.pathsep.join([str(INSIDE / self.name), str(INSIDE / "common")]),
            "LANG": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
            "TELEMETRY_OPT_OUT": "yes",
            "WANDB_MODE": "disabled",
        }


TF1 = Backend("tf1", "4.0", ("python=3.6.15", "pip"))
TF2 = Backend("tf2", "6.0", ("python=3.12", "pip"))
# mal's metric fails on a later NumPy.
PYTORCH = Backend(
    "pytorch", "7.3", ("python=3.12", "pip", "numpy 2.3.*", "pytorch 2.13.* cpu*", "torchvision 0.28.* cpu*")
)


@functools.cache  # a failure too, so that only the first test waits for a dead network
def _try_to_install(backend):
    if platform.machine() != "x86_64":
        return None, "NVIDIA's wheels are for x86_64"
    requirements = HERE / "requirements" / f"{backend.name}.txt"

    def install(folder):
        create_environment(folder, backend.conda_packages)
        # The wheels ask for GPU libraries, so the file pins what a training really imports.
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--no-deps", "--no-compile"]
        subprocess.run([*pip, "--prefer-binary", "-r", requirements], check=True, capture_output=True)

    try:
        return built(backend.name, (backend.conda_packages, requirements.read_text()), install), None
    except subprocess.CalledProcessError as error:
        return None, error.stderr.decode(errors="replace").strip()[-300:]
    except Exception as error:  # rattler's errors share no base class
        return None, repr(error)
