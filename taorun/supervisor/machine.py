"""What a request for support must say of the machine."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from taorun.host.surroundings import launcher_release
from taorun.lazy import lazy_pattern
from taorun.supervisor.context import Context
from taorun.tao.layers import Container, Launcher

_IMAGE_IN_LOG = lazy_pattern(rb"Running command in container: (\S{1,200})\s")


def describe_machine(context: Context) -> dict[str, Any]:
    command = context.job.command
    container, launcher = command.layer(Container), command.layer(Launcher)
    return {
        "gpus": [card.name for card in context.nvml.latest if card.name],
        "driver": context.nvml.driver,
        "launcher": launcher_release(launcher.words[0]) if launcher else None,
        "image": container.run.image if container else None,
        "os": _operating_system(),
    }


def image_in_log(data: bytes) -> str | None:
    """The launcher names the image that it chose, and with it TAO's version."""
    found = _IMAGE_IN_LOG.search(data)
    return found[1].decode(errors="replace") if found else None


def _operating_system() -> str:
    kernel, name = os.uname(), None
    with suppress(OSError):
        name = re.search(r'PRETTY_NAME="?([^"\n]+)', Path("/etc/os-release").read_text(errors="replace"))
    return f"{name[1] if name else f'Linux {kernel.release}'}, {kernel.machine}"
