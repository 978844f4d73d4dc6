"""The Docker engine, its way to the GPUs, the image, and `sudo` in front of them."""

import json
import os
import re
import shutil
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from taorun.doctor.cuda import Toolkit
from taorun.findings import Finding
from taorun.host.programs import Answer, ask
from taorun.runtime.base import RuntimeInfo
from taorun.runtime.command import Command
from taorun.tao.job import Job

_INSTALL_TOOLKIT = (
    "install nvidia-container-toolkit, run sudo nvidia-ctk runtime configure --runtime=docker, "
    "and restart Docker"
)


def engine_is_remote(command: Command) -> bool:
    """Whether the engine is on another machine, so that this one's files and GPUs say nothing."""
    addresses = " ".join([*command.info.engine, os.environ.get("DOCKER_HOST", "")])
    return command.site.in_container and bool(re.search(r"(ssh|tcp)://(?!localhost\b|127\.)", addresses))


def check_engine(command: Command, image: str | None) -> Generator[Finding, None, Toolkit]:
    """Checks the engine and the image. Returns what is known of the image's CUDA."""
    client = command.info.engine
    answer = ask([*client, "info", "--format", "{{json .}}"])
    facts = _read_object(answer.output)
    # Some clients exit 0 when the engine is down, and put its complaint in the JSON.
    complaints = "\n".join(facts.get("ServerErrors") or [])
    if answer.status != 0 or complaints:
        yield _unreachable(replace(answer, errors=complaints or answer.errors))
    elif version := facts.get("ServerVersion"):
        yield Finding("docker", "ok", f"engine {version}")
        yield from _check_rootless(command.info, facts)
        yield _check_gpu_support(command, facts)
    else:
        yield Finding(
            "docker",
            "unknown",
            "the container engine answers, but not as Docker does",
            "try it with a short job",
        )
    if not image:
        return Toolkit()
    if answer.status != 0 or complaints:
        return Toolkit.from_tag(image)
    return (yield from _check_image(client, image))


def check_sudo(info: RuntimeInfo) -> Iterator[Finding]:
    if not info.uses_sudo:
        return
    answer = ask(["sudo", "-n", "-k", info.sudo_runs, "--version"])  # -k: a remembered password is not used
    if _sudo_refused(answer):
        yield Finding(
            "sudo",
            "warning",
            f"sudo will ask for a password at a retry, with nobody there to type it ({answer.complaint})",
            "join the docker group and drop sudo, or put sudo before taorun",
        )
    elif answer.status is None:
        yield Finding("sudo", "unknown", f"sudo gives {answer.complaint}", "try sudo -n -k true")
    else:
        yield Finding("sudo", "ok", "asks for no password")


def _sudo_refused(answer: Answer) -> bool:
    return bool(answer.status) and answer.complaint.startswith("sudo")


def _unreachable(answer: Answer) -> Finding:
    message = f"cannot reach the Docker engine: {answer.complaint}"
    if _sudo_refused(answer):
        return Finding("docker", "unknown", message, "run sudo -v, then taorun doctor again")
    if answer.status == 127:
        fix = "install Docker Engine, or add its folder to PATH"
    elif "permission denied" in answer.errors.lower():
        fix = "sudo usermod -aG docker $USER, then log in again"
    else:
        fix = "sudo systemctl restart docker"
    return Finding("docker", "error", message, fix)


def _check_rootless(info: RuntimeInfo, facts: dict[str, Any]) -> Iterator[Finding]:
    socket = info.fixed_socket
    if socket and "rootless" in str(facts.get("SecurityOptions")) and not os.access(socket, os.W_OK):
        message = f"the engine is rootless, and the launcher also opens {socket}, which this user cannot"
        yield Finding("docker", "error", message, "start the job with taorun docker run")


def check_user(job: Job) -> Iterator[Finding]:
    """PyTorch asks for the user's name. NVIDIA's images know root, and the newer ones 1000."""
    uid, site = (job.site.user or "").partition(":")[0], job.site
    has_name = uid in ("0", "1000") or {"USER", "LOGNAME"} & site.env.keys() or site.mount_of("/etc/passwd")
    if job.network.framework == "pytorch" and uid.isdecimal() and not has_name:
        message = f"the container runs as user {uid}, who has no name there; newer PyTorch stops on that"
        yield Finding("docker", "warning", message, "give the container the variable USER, with any name")


def _check_gpu_support(command: Command, facts: dict[str, Any]) -> Finding:
    if not command.info.asks_for_gpus and facts.get("DefaultRuntime") != "nvidia":
        return Finding("runtime", "error", "the container would get no GPU", "give docker run --gpus all")
    if "nvidia" in (facts.get("Runtimes") or {}):
        return Finding("runtime", "ok", "Docker has the nvidia runtime")
    if command.info.needs_nvidia_runtime:
        return Finding("runtime", "error", "Docker has no runtime called nvidia", _INSTALL_TOOLKIT)
    # `--gpus` needs no registered runtime: the hook or a CDI description will do.
    if "nvidia.com/gpu" in str(facts.get("DiscoveredDevices")):
        return Finding("runtime", "ok", "Docker knows the GPUs through CDI")
    if engine_is_remote(command):
        return Finding("runtime", "unknown", "the remote engine lists no nvidia runtime", _INSTALL_TOOLKIT)
    if hook := shutil.which("nvidia-container-runtime-hook"):
        return Finding("runtime", "ok", f"Docker can pass GPUs through {hook}")
    return Finding("runtime", "error", "Docker has no way to give a container a GPU", _INSTALL_TOOLKIT)


def _check_image(client: tuple[str, ...], image: str) -> Generator[Finding, None, Toolkit]:
    answer = ask([*client, "image", "inspect", "--format", "{{json .Config}}", image])
    if answer.status == 0:
        yield Finding("image", "ok", f"the container image {image} is downloaded")
        variables = _read_object(answer.output).get("Env") or []
        toolkit = Toolkit.from_env(dict(entry.partition("=")[::2] for entry in variables))
        return toolkit if toolkit.version else Toolkit.from_tag(image)
    if "no such image" in answer.errors.lower():
        message = f"the container image {image} is missing, so the job would first download it"
        yield Finding("image", "warning", message, f"docker pull {image}")
    else:
        message = f"cannot inspect {image}: {answer.complaint}"
        yield Finding("image", "unknown", message, f"try docker image inspect {image}")
    return Toolkit.from_tag(image)


def _read_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
