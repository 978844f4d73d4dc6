"""The launcher's mounts file, and the volumes of `docker run`."""

import os
from collections.abc import Iterator

from taorun.doctor.finding import Finding
from taorun.doctor.lookup import Presence, presence
from taorun.doctor.whereabouts import uses_sudo
from taorun.tao.command import Command
from taorun.tao.layers import Launcher
from taorun.tao.mounts import MountsFile

_SECTIONS = ("Mounts", "Envs", "DockerOptions")
_DOCKER_OPTIONS = ("user", "ports", "shm_size", "ulimits", "privileged", "network")


def check_mounts(command: Command) -> Iterator[Finding]:
    if command.trouble:
        is_roots = uses_sudo(command) and "Permission denied" in command.trouble
        fix = "run taorun doctor as root" if is_roots else "correct that file"
        yield Finding("mounts", "unknown" if is_roots else "error", command.trouble, fix)
    elif command.site.mounts is not None:
        launcher = command.layer(Launcher)
        file = launcher.mounts_file if launcher else None
        troubles = [*_check_sources(command, file), *(_check_file(command, file) if file else ())]
        listed = ", ".join(
            f"{each.source or 'a volume'} as {each.destination}" for each in command.site.mounts
        )
        yield from troubles or [Finding("mounts", "ok", listed)]


def _check_sources(command: Command, file: MountsFile | None) -> Iterator[Finding]:
    where = f"in {file.path}" if file else "with docker run -v"
    if not command.site.mounts:
        yield Finding("mounts", "warning", "the container gets none of your folders", f"list them {where}")
    for mount in command.site.mounts or ():
        if mount.source and presence(mount.source) is Presence.MISSING:
            # The launcher refuses it, whereas `docker run -v` mounts a new, empty folder of root's.
            message = f"{mount.source}, to be mounted as {mount.destination}, does not exist"
            yield Finding(
                "mounts", "error" if file else "warning", message, f"create it, or correct it {where}"
            )


def _check_file(command: Command, file: MountsFile) -> Iterator[Finding]:
    launcher = command.layer(Launcher)
    is_before_5 = command.trains and launcher is not None and len(launcher.words) == 1  # no `model`
    options = _DOCKER_OPTIONS if is_before_5 else (*_DOCKER_OPTIONS, "tty")
    for names, known in ((file.content, _SECTIONS), (file.content.get("DockerOptions", {}), options)):
        for name in sorted(set(names) - set(known)):
            message = f'the launcher refuses "{name}" in {file.path}'
            yield Finding("mounts", "error", message, f"choose from {', '.join(known)}")
    sources = [os.path.normpath(entry["source"]) for entry in file.content["Mounts"]]
    for source in sorted({source for source in sources if sources.count(source) > 1}):
        message = f"{file.path} lists {source} more than once, and the launcher keeps only the last"
        yield Finding("mounts", "warning", message, "mount it once, and use that destination throughout")
