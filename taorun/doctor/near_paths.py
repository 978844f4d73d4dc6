"""The path that a mistyped one was meant to be."""

import glob
import posixpath
import re
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from taorun.doctor.inputs import Presence, look_up
from taorun.errors import nearest
from taorun.tao.site import Site

_LIKENESS = 0.75
_MOST_NAMES = 2000
_SHARD = re.compile(r"-fold-\d.*|-\d+-of-\d+.*")


def nearest_path(site: Site, path: str) -> str | None:
    """Corrects each part that is not there by the names beside it. None unless that leads somewhere."""
    meant = "/"
    for part in PurePosixPath(path).parts[1:]:
        name: str | None = part
        if look_up(site, posixpath.join(meant, part)) is not Presence.THERE:
            name = _nearest_name(part, _names_in(site, meant))
        if name is None:
            return None
        meant = posixpath.join(meant, name)
    return meant if meant != path.rstrip("/") else None


def _nearest_name(part: str, names: list[str]) -> str | None:
    if glob.has_magic(part):
        names = [_SHARD.sub("-fold*" if "-fold-" in name else "*", name) for name in names]
    by_lower_case = {name.lower(): name for name in names}
    return by_lower_case.get(nearest(part.lower(), by_lower_case, _LIKENESS) or "")


def _names_in(site: Site, folder: str) -> list[str]:
    """With the folders that lead to a mount."""
    below = (PurePosixPath(mount.destination) for mount in site.mounts or ())
    names = [
        name for each in below if each.is_relative_to(folder) for name in each.relative_to(folder).parts[:1]
    ]
    with suppress(OSError):
        if host := site.to_host(folder):
            names += [each.name for each in islice(host.iterdir(), _MOST_NAMES)]
    return names
