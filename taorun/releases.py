"""TAO's releases, and what their images need of a machine. docs/doctor.md gives the sources."""

import re
from typing import NamedTuple

Version = tuple[int, ...]


class Needs(NamedTuple):
    driver: int  # the branch that the image was made for
    cuda: tuple[int, int] | None = None
    capability: tuple[int, int] | None = None  # the oldest that its PyTorch is built for


# The first and the last release of each row. Others are left out, not guessed.
_NEEDS = {
    ((3, 22, 5), (3, 22, 5)): Needs(510),
    ((4, 0, 0), (4, 0, 2)): Needs(520),
    ((5, 0, 0), (5, 1, 0)): Needs(525),
    ((5, 2, 0), (5, 3, 0)): Needs(535),
    ((5, 5, 0), (5, 5, 1)): Needs(550, (12, 4)),
    ((6, 0, 0), (6, 25, 10)): Needs(570, (12, 8), (7, 5)),
    ((6, 25, 11), (6, 26, 3)): Needs(580, (13, 0), (7, 5)),
    ((7, 0, 0), (7, 0, 99)): Needs(595, (13, 2), (7, 5)),
}


def release_in(text: str) -> Version | None:
    """The release of the first of TAO's images that a text names."""
    found = re.search(r"/tao-toolkit[\w-]{0,20}:v?(\d{1,3})\.(\d{1,3})\.(\d{1,3})", text)
    return tuple(map(int, found.groups())) if found else None


def needs_of(release: Version | None) -> Needs | None:
    return next((needs for (first, last), needs in _NEEDS.items() if first <= (release or ()) <= last), None)


def driver_advice(text: str) -> str | None:
    """Which driver to install for the image that a text names."""
    if not (release := release_in(text)) or not (needs := needs_of(release)):
        return None
    return f"For TAO {release[0]}.{release[1]}, install driver {needs.driver} or newer."
