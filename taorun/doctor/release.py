"""Which release of TAO a command runs."""

import re
import shutil
from pathlib import Path

from taorun.releases import Version, release_in
from taorun.runtime.command import Command

_LAST_OF_TF1 = (5, 0, 0)  # later launchers run that image


def release_of(command: Command) -> Version | None:
    """By its image's tag, its launcher or its installed backend. None where none of them tells."""
    info, framework = command.info, command.job.network.framework
    if info.images:
        return release_in(info.images[-1])
    if command.site.mounts is not None:
        release = _parsed(info.launcher_release or "")
        return min(release, _LAST_OF_TF1) if release and framework == "tf1" else release
    if not (program := shutil.which(command.inner[0], path=command.site.env.get("PATH"))):
        return None
    packages = Path(program).parent.parent.glob(f"lib/python*/*-packages/nvidia_tao_{framework}-*.dist-info")
    return next((_parsed(each.name.partition("-")[2]) for each in packages), None)


def _parsed(text: str) -> Version | None:
    found = re.match(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})", text)
    return tuple(map(int, found.groups())) if found else None
