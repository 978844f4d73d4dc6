"""What a request for support must say of the machine."""

import platform
import re
import shutil
from pathlib import Path
from typing import Any

from taorun.supervisor.context import Context
from taorun.tao.layers import Container, Launcher

_IMAGE_IN_LOG = re.compile(rb"Running command in container: (\S{1,200})\s")


def describe_machine(context: Context) -> dict[str, Any]:
    command = context.job.command
    container, launcher = command.layer(Container), command.layer(Launcher)
    return {
        "gpus": [card.name for card in context.read_cards() or [] if card.name],
        "driver": context.nvml.driver,
        "launcher": _release_of(launcher.words[0]) if launcher else None,
        "image": container.run.image if container else None,
        "os": _operating_system(),
    }


def image_in_log(data: bytes) -> str | None:
    """The launcher names the image that it chose, and with it TAO's version."""
    found = _IMAGE_IN_LOG.search(data)
    return found[1].decode(errors="replace") if found else None


def _release_of(launcher: str) -> str | None:
    """From its environment's files, since `tao info` takes a third of a second."""
    program = Path(shutil.which(launcher) or launcher).resolve()
    installed = program.parent.parent.glob("lib/python*/*-packages/nvidia_t[al][ot]-*.dist-info")
    return next((path.stem.partition("-")[2] for path in installed), None)


def _operating_system() -> str:
    try:
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}"
    except OSError:
        return f"Linux {platform.release()}, {platform.machine()}"
