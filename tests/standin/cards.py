"""Simulated cards, kept as a folder with one value a file, for a test build of NVML to read.

Each card has at least:

    gpu0/total_mib
    gpu0/used_mib         held by no process in particular
    gpu0/processes/PID    "MIB UTILISATION"; counts only while that process lives
"""

import os
from pathlib import Path


def free_mib(folder: Path, gpu: int) -> int:
    card = folder / f"gpu{gpu}"
    held = sum(_held_mib(entry) for entry in (card / "processes").glob("[0-9]*"))
    return int((card / "total_mib").read_text()) - int((card / "used_mib").read_text()) - held


def hold(folder: Path, gpu: int, pid: int, mib: int, utilisation: int) -> None:
    write(folder / f"gpu{gpu}" / "processes" / str(pid), f"{mib} {utilisation}")


def write(path: Path, value: object) -> None:
    """A reader sees the old value or the new one, never an empty file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(f"{value}\n")
    draft.replace(path)


def _held_mib(entry: Path) -> int:
    try:
        state = Path("/proc", entry.name, "stat").read_text().rpartition(") ")[2][0]
        return 0 if state == "Z" else int(entry.read_text().split()[0])
    except OSError:
        return 0
