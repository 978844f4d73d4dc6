"""TAO's real PyTorch backend, installed on first use and switched to the CPU.

It lives in an environment of its own, which also imports from `inside/`. The first use downloads
PyTorch: point pip at a CPU build of it (PIP_EXTRA_INDEX_URL) to save some gigabytes.
"""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
INSIDE = HERE / "inside"
HOME = HERE.parents[1] / ".cache" / "real-tao"
PYTHON = HOME / "env" / "bin" / "python"
TAO = HOME / "tao"

TAO_WHEELS = ["nvidia-tao-pytorch==7.3.0", "nvidia-tao-core==7.3.0"]
# The wheels are tagged for their container, but what the tests use of them is plain Python.
AS_IN_THE_CONTAINER = ["--python-version=3.12", "--platform=manylinux1_x86_64", "--only-binary=:all:"]
# The wheels declare nothing usable, so this is what pose_classification was found to import.
LIBRARIES = [
    "torch==2.13.0",
    "pytorch-lightning==2.5.0.post0",
    "torchmetrics==1.6.1",
    "hydra-core==1.3.2",
    *("colorama", "marshmallow", "numpy", "onnx", "pyyaml", "ruamel.yaml", "six", "tabulate"),
    *("tensorboardX", "termcolor", "tqdm", "wandb", "wrapt"),
]
# All that is changed in TAO's code.
PATCHED_FILE = "nvidia_tao_pytorch/core/initialize_experiments.py"
PATCHES = {
    "'devices': gpus,": "'devices': 1,",
    "'accelerator': 'gpu',": "'accelerator': 'cpu', 'callbacks': __import__('faults').callbacks(),",
}


def require_backend():
    """Install the backend unless it is there. Where that fails, skip the test, or in CI fail it."""
    if problem := _install_once():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"TAO's PyTorch backend can't be installed: {problem}")


def environment(home):
    """What a shell in a TAO container has: the networks' commands, and no launcher."""
    tools = [folder for folder in os.defpath.split(os.pathsep) if not _has_launcher(folder)]
    return {
        "PATH": os.pathsep.join([str(TAO / "bin"), str(PYTHON.parent), *tools]),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "TELEMETRY_OPT_OUT": "yes",
        "WANDB_MODE": "disabled",
    }


def _has_launcher(folder):
    return any(shutil.which(name, path=folder) for name in ("tao", "tlt"))


@functools.cache
def _install_once():
    """What went wrong, or None."""
    HOME.parent.mkdir(exist_ok=True)
    stamp = HOME / "recipe"
    recipe = repr([sys.version, str(HERE), TAO_WHEELS, LIBRARIES, PATCHES])
    with HOME.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return None
        shutil.rmtree(HOME, ignore_errors=True)
        try:
            _install()
        except subprocess.CalledProcessError as error:
            return " ".join(error.output.strip().splitlines()[-2:])
        except subprocess.TimeoutExpired:
            return "pip did not finish in time"
        stamp.write_text(recipe)
    return None


def _install():
    # pip rather than uv, so that pip's settings decide which build of PyTorch is taken.
    pip_install = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
    _run(sys.executable, "-m", "venv", PYTHON.parents[1])
    _run(*pip_install, "--no-deps", "--target", TAO, *AS_IN_THE_CONTAINER, *TAO_WHEELS)
    _run(*pip_install, *LIBRARIES)
    _switch_to_cpu()
    site_packages = next(PYTHON.parents[1].glob("lib/python*/site-packages"))
    (site_packages / "real_tao.pth").write_text(f"{TAO}\n{INSIDE}\nimport startup\n")


def _switch_to_cpu():
    path = TAO / PATCHED_FILE
    code = path.read_text()
    for old, new in PATCHES.items():
        assert old in code, f"{PATCHED_FILE} no longer holds {old}"
        code = code.replace(old, new)
    path.write_text(code)


def _run(*argv):
    subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True, timeout=900)
