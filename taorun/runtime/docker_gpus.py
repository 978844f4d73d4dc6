"""Which of the host's GPUs a container gets, by each of the ways to ask for them."""

import csv
import re
from collections.abc import Iterable, Sequence

_NAME = re.compile(r"(?:GPU|MIG)-[\w/-]+|\d+(?::\d+)?")
_CDI = "nvidia.com/gpu="
_MOST_GPUS = 64


def requested_gpus(requests: Sequence[str], devices: Sequence[str], variable: str) -> tuple[str, ...] | None:
    """From the values of `--gpus` and `--device`, or else NVIDIA_VISIBLE_DEVICES. None is all of them."""
    named = [name for request in requests for name in _of_request(request)]
    named += [device.removeprefix(_CDI) for device in devices if device.startswith(_CDI)]
    names = list(dict.fromkeys(name.strip() for name in named or variable.split(",")))
    if not all(map(_NAME.fullmatch, names)):
        return None
    # Inside, they keep the host's order, whatever the list's.
    return tuple(sorted(names, key=int) if all(map(str.isdecimal, names)) else names)


def is_by_count(requests: Sequence[str]) -> bool:
    """Whether `--gpus` asks for all or for a number of GPUs, and leaves the choice to the engine."""
    return bool(requests) and not any("device=" in request for request in requests)


def _of_request(request: str) -> Iterable[str]:
    fields = next(csv.reader([request.replace("'", "").replace("\n", " ")]), [])
    values = {key: value for key, _, value in (each.partition("=") for each in fields if "=" in each)}
    if "device" in values:
        return values["device"].replace(_CDI, "").split(",")
    count = values.get("count") or next((each for each in fields if "=" not in each), "1")
    return map(str, range(min(int(count), _MOST_GPUS))) if count.isdecimal() else ["all"]
