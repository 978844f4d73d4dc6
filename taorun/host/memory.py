"""Whether the host ran out of memory, which tells its killers from a person's `kill -9`."""

import re
from pathlib import Path

import psutil

_TIGHT = 0.1  # earlyoom and systemd-oomd act at about this share, before the kernel does


class HostMemory:
    def __init__(self) -> None:
        self._kills_before = _oom_kills()
        self._was_tight = False

    def sample(self) -> None:
        memory = psutil.virtual_memory()
        self._was_tight |= memory.available < memory.total * _TIGHT

    def ran_out(self) -> bool | None:
        """Whether memory ran out since this was made. None where the kernel does not count its kills."""
        kills = _oom_kills()
        if self._was_tight:
            return True
        return None if kills is None or self._kills_before is None else kills > self._kills_before


def _oom_kills() -> int | None:
    """The kernel's count of out-of-memory kills, which includes those at a container's limit."""
    try:
        found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1]) if found else None
