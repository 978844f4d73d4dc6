"""Whether the host ran out of memory just now, which tells its killers from a person's `kill -9`."""

import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_TIGHT = 0.1  # earlyoom and systemd-oomd act at about this share, before the kernel does
_RECENT = 60.0  # an earlier kill is not what has just ended a job


@dataclass(frozen=True)
class _Sample:
    time: float
    is_tight: bool
    kills: int | None  # on the whole machine, including those at a container's limit
    kills_in_group: int | None  # in taorun's own control group, which a job without an engine shares


class HostMemory:
    def __init__(self) -> None:
        self._samples = deque([_sample()])

    def sample(self) -> None:
        self._samples.append(_sample())
        while self._samples[1].time < self._samples[-1].time - _RECENT:
            self._samples.popleft()

    def was_tight(self) -> bool:
        return any(each.is_tight for each in self._samples)

    def has_killed(self, *, in_own_group: bool) -> bool | None:
        """Whether the kernel has killed a process for want of memory. None where it does not count."""
        first, now = self._samples[0], _sample()
        if in_own_group and first.kills_in_group is not None and now.kills_in_group is not None:
            return now.kills_in_group > first.kills_in_group
        return None if first.kills is None or now.kills is None else now.kills > first.kills


def _sample() -> _Sample:
    memory = psutil.virtual_memory()
    is_tight = memory.available < memory.total * _TIGHT
    return _Sample(time.monotonic(), is_tight, _kills(Path("/proc/vmstat")), _kills(_events_of_own_group()))


def _events_of_own_group() -> Path:
    with suppress(OSError):
        groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        if "memory" in groups:
            return Path(f"/sys/fs/cgroup/memory{groups['memory']}/memory.oom_control")
        return Path(f"/sys/fs/cgroup{groups.get('', '')}/memory.events")
    return Path()


def _kills(path: Path) -> int | None:
    try:
        found = re.search(r"^oom_kill (\d+)", path.read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1]) if found else None
