"""The machine's real Docker engine, and an image for TAO's real TensorFlow 1 backend."""

import functools
import hashlib
import json
import os
import shutil
import subprocess

from tests.real_tao.backends import HERE, TF1
from tests.rig.cache import locked, unavailable
from tests.rig.launchers import installed, log_in

SOCKET = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
# Names of the tests' own, so that no image of NVIDIA's on this machine is used or retagged.
REGISTRY, REPOSITORY = "taorun-tests.invalid", "tao-on-cpu"
_RECIPE = HERE / "image.sh"


def docker(*words):
    return subprocess.run(["docker", *map(str, words)], check=True, capture_output=True, text=True).stdout


@functools.cache
def image_tag():
    """Builds the image unless it is there."""
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        unavailable("needs a Docker engine")
    if not shutil.which("dpkg"):
        unavailable("the image is made of Debian's or Ubuntu's files")
    tag = hashlib.sha256(_RECIPE.read_bytes()).hexdigest()[:8]
    backend, name = TF1.folder, f"{REGISTRY}/{REPOSITORY}:{tag}"
    with locked("image"):
        if not docker("images", "--quiet", name):
            subprocess.run([_RECIPE, name, backend], check=True, capture_output=True)
    return tag


def image():
    return f"{REGISTRY}/{REPOSITORY}:{image_tag()}"


def install_launcher(home, release, networks, socket=SOCKET):
    """Puts a real `tao` in HOME/bin that runs these networks in the image. Returns the words before them."""
    tag, launcher = image_tag(), installed(release)
    launcher.write_command(home / "bin" / "tao", socket, with_gpus=False)
    log_in(home, [REGISTRY])
    images = {"dockers": {REPOSITORY: {tag: {"docker_registry": REGISTRY, "tasks": list(networks)}}}}
    has_groups = "task_group" in launcher.config
    config = home / (".tao" if has_groups else ".tlt") / "config.json"
    config.parent.mkdir()
    config.write_text(
        json.dumps(launcher.config | ({"task_group": {"model": images}} if has_groups else images))
    )
    return "tao model" if has_groups else "tao"


def containers_with(variable):
    """The ids of the tests' containers, running or not, that have this `NAME=VALUE`."""
    ids = docker("ps", "--all", "--quiet", "--no-trunc", "--filter", "label=taorun-tests").split()
    if not ids:
        return []
    # Another test's container may be gone by now, which fails the command but not its output.
    described = subprocess.run(["docker", "inspect", *ids], capture_output=True, text=True).stdout
    return [each["Id"] for each in json.loads(described) if variable in each["Config"]["Env"]]
