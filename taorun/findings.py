"""What a check of the machine or of a job says."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "error", "unknown"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status  # an error is sure to end the job or lose its results; a warning may
    message: str
    fix: str | None = None  # None only where all is well


def size_text(size: int) -> str:
    return f"{size / (1 << 30):.1f} GiB" if size >= 1 << 30 else f"{size >> 20} MiB"
