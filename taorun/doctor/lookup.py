"""Looks for a path as the job would: through the mounts."""

import glob
import os
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from taorun.tao.site import Site

_MOST_LINKS = 40  # as in Linux


class Presence(Enum):
    THERE = auto()
    MISSING = auto()
    UNMOUNTED = auto()  # only the image could hold it
    HIDDEN = auto()  # in a named volume, or in a folder that this user cannot read


def presence(path: Path) -> Presence:
    try:
        path.stat()
    except PermissionError:
        return Presence.HIDDEN
    except OSError:
        return Presence.MISSING
    return Presence.THERE


def look_up(site: Site, path: str, *, as_prefix: bool = False) -> Presence:
    """Takes an absolute path or a glob."""
    mounts = site.mounts or ()
    if any(
        PurePosixPath(mount.destination).is_relative_to(path) for mount in mounts if mount.destination != path
    ):
        return Presence.THERE  # Docker makes the folders above a mount
    if (host := site.to_host(path)) is None:
        in_volume = any(PurePosixPath(path).is_relative_to(mount.destination) for mount in mounts)
        return Presence.HIDDEN if in_volume else Presence.UNMOUNTED
    if (found := presence(host)) is not Presence.MISSING:
        return found
    if presence(host.parent) is Presence.THERE and not os.access(host.parent, os.R_OK):
        return Presence.HIDDEN
    # TensorFlow names a checkpoint by the stem of its files.
    patterns = (f"{host}*" if as_prefix else str(host), f"{glob.escape(str(host))}.index")
    matches = (match for each in patterns for match in glob.iglob(each, recursive=True))  # noqa: PTH207
    is_matched = any(match != str(host) for match in matches)  # a broken link matches its own name
    return Presence.THERE if is_matched else Presence.MISSING


def follow_links(site: Site, path: str) -> str:
    """A link is read inside the container, where its target may mean something else than on the host."""
    if not site.in_container:
        return path
    walked, ahead, links = PurePosixPath("/"), list(PurePosixPath(path).parts), 0
    while ahead:
        step = PurePosixPath(os.path.normpath(walked / ahead.pop(0)))
        host = site.to_host(str(step))
        is_mount = any(str(step) == mount.destination for mount in site.mounts or ())  # Docker follows these
        if host and not is_mount and links < _MOST_LINKS and os.path.islink(host):  # noqa: PTH114 - never raises
            ahead[:0] = host.readlink().parts
            links += 1
        else:
            walked = step
    return str(walked) if links else path
