"""The real `nvidia-tao` launcher, one release of each grammar, starting the stand-in trainer.

    with LauncherStage(tmp_path, "6.26.3", Machine(max_batch=8)) as stage:
        words = ["tao", *stage.grammar, *stage.write_experiment("ssd").words]
        ...  # run them on a terminal, with os.environ | stage.env

A `LauncherStage` is a `Stage` whose `tao` is real. In Docker mode it talks to `stage.engine`, an
`engine.MockEngine`; with `docker_disabled=True` it runs under TAO_DOCKER_DISABLE=1. Neither release
knows `classification`: use `classification_tf1`.

Each release is installed on first use. Where it can't be, the test is skipped, or fails if CI=true.
"""

import functools
import importlib.util
import json
import shlex
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

from tests.rig.cache import built, unavailable
from tests.rig.engine import MockEngine
from tests.standin.scripts import write_executable
from tests.standin.stage import Stage

OLD, NEW = RELEASES = ("4.0.1", "6.26.3")

# In place of each release's own pins, some of which don't import on today's Pythons.
_REQUIREMENTS = (
    "docker==4.3.1",
    "requests==2.31.0",
    "urllib3>=1.26.15,<2",
    "websocket-client==0.57.0",
    "six>=1.16,<2",
    "tabulate>=0.9,<0.10",
    "rich>=13.6,<14",
    "setuptools>=70,<80",  # supplies distutils
)
_GUARD = Path(__file__).with_name("socket_guard.py")
_NO_GPU = Path(__file__).with_name("no_gpu.py")
_REFUSED = 97
# Raises the audit event by hand, so that nothing is connected to even if the guard is missing.
_GUARD_CHECK = """
import socket, sys
guard = sys.modules["socket_guard"]
assert socket.socket.connect is guard.connect
assert guard.redirected("/var//run/docker.sock") == "mock.sock"
sys.audit("socket.connect", None, "mock.sock")
print("let the mock through", flush=True)
sys.audit("socket.connect", None, "other.sock")
"""


@dataclass(frozen=True)
class Launcher:
    folder: Path

    @property
    def python(self):
        return self.folder / "bin" / "python"

    @property
    def site_packages(self):
        return next(self.folder.glob("lib/python*/site-packages"))

    @property
    def config(self):
        """Which image runs which network."""
        return json.loads(next(self.site_packages.glob("*/config/config.json")).read_text())

    def images(self):
        """The full names of the images that this release runs."""
        config = self.config
        groups = config["task_group"].values() if "task_group" in config else [config]
        return [
            f"{details['docker_registry']}/{image}:{tag}"
            for group in groups
            for image, tags in group["dockers"].items()
            for tag, details in tags.items()
        ]

    def write_command(self, path, engine_socket, *, with_gpus=True):
        """A `tao` that can reach the engine at that socket, and nothing else."""
        address = shlex.quote(str(engine_socket))
        words = [self.python, "-I", *([] if with_gpus else [_NO_GPU]), self.folder / "bin" / "tao"]
        write_executable(
            path,
            "#!/bin/sh\n"
            "unset DOCKER_TLS_VERIFY DOCKER_CERT_PATH DOCKER_CONFIG\n"
            f"export ENGINE_SOCKET={address} DOCKER_HOST=unix://{address}\n"
            f'exec {shlex.join(map(str, words))} "$@"\n',
        )


def log_in(home, registries):
    config = home / ".docker" / "config.json"
    config.parent.mkdir()
    config.write_text(json.dumps({"auths": {registry: {} for registry in registries}}))


class LauncherStage(Stage):
    def __init__(self, folder, release=NEW, machine=None, *, docker_disabled=False):
        launcher = installed(release)
        way_in, self.grammar = ("old_launcher", []) if release == OLD else ("launcher", ["model"])
        super().__init__(folder, machine, way_in, docker_disabled=docker_disabled)
        images = launcher.images()
        self.engine = None if docker_disabled else MockEngine(self.layout.engine_socket, images)
        log_in(self.home, {image.partition("/")[0] for image in images})
        address = self.engine.address if self.engine else self.folder / "no-engine.sock"
        launcher.write_command(self.bin / "tao", address)

    def close(self):
        if self.engine:
            self.engine.close()
        super().close()


def installed(release):
    launcher, trouble = _try_to_install(release)
    if trouble:
        unavailable(f"nvidia-tao {release} could not be installed: {trouble}")
    return launcher


@functools.cache  # a failure too, so that only the first test waits for a dead network
def _try_to_install(release):
    ingredients = (_REQUIREMENTS, _GUARD.read_text(), sys.version, sys.base_prefix)
    try:
        folder = built(f"nvidia-tao-{release}", ingredients, lambda folder: _install(release, folder))
    except subprocess.CalledProcessError as error:
        return None, error.stderr.strip()[-300:]
    except subprocess.TimeoutExpired:
        return None, "the package index did not answer in time"
    launcher = Launcher(folder)
    _check_guard(launcher)
    return launcher, None


def _install(release, folder):
    venv.create(folder, symlinks=True)
    launcher = Launcher(folder)
    # By a .pth file rather than as sitecustomize, which Debian's Python shadows with its own.
    (launcher.site_packages / _GUARD.name).write_text(_GUARD.read_text())
    if importlib.util.find_spec("uv"):
        install = [sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "-p", launcher.python]
    else:
        install = [sys.executable, "-m", "pip", "--python", launcher.python, "install"]
    for arguments in (_REQUIREMENTS, ["--no-deps", f"nvidia-tao=={release}"]):
        subprocess.run([*install, *arguments], check=True, capture_output=True, text=True, timeout=300)
    (launcher.site_packages / "socket_guard.pth").write_text(
        "import socket_guard\n"
    )  # last: pip runs here too


def _check_guard(launcher):
    check = subprocess.run(
        [launcher.python, "-I", "-c", _GUARD_CHECK],
        env={"ENGINE_SOCKET": "mock.sock"},
        capture_output=True,
        text=True,
    )
    if (check.stdout, check.returncode) != ("let the mock through\n", _REFUSED):
        raise RuntimeError(f"the socket guard is not at work in {launcher.folder}:\n{check.stderr}")
