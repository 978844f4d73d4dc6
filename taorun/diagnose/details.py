"""What a matched line tells beyond its kind: paths, keys, sizes."""

import re
from collections.abc import Iterable

from taorun.diagnose.patterns import compile_one

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?) ?([KMGT]?)", re.IGNORECASE)
_AROUND_VALUES = " '\"`\u2018\u2019\u201c\u201d,;:!"
_MAX_VALUE = 1024


def read_details(patterns: Iterable[str], line: bytes) -> dict[str, str]:
    """The named groups of the patterns that match; the first to give a name wins."""
    details: dict[str, str] = {}
    for pattern in patterns:
        if "<" in pattern and (match := compile_one(pattern).search(line)):
            for group, raw in match.groupdict().items():
                name = group.decode() if isinstance(group, bytes) else group
                if raw and (value := _tidy(name, raw[:_MAX_VALUE].decode(errors="replace"))):
                    details.setdefault(name, value)
    return details


def _tidy(name: str, value: str) -> str:
    if name == "gpus_available" and value.startswith("["):
        return str(len(re.findall(r"\d+", value)))
    if not name.endswith("_bytes"):
        return value.rstrip(".").strip(_AROUND_VALUES)
    if not (size := _SIZE.match(value)):
        return ""
    # Allocators mean powers of 1024, whether they write GiB, GB or G.
    power = " KMGT".index(size[2].upper() or " ")
    return str(round(float(size[1]) * 1024**power))
