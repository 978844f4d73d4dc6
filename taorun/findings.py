"""What a check of the machine or of a job says."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "error", "unknown"]


class Finding(Struct, frozen=True):
    check: str
    status: Status  # an error is sure to end the job or make its result worthless; a warning may
    message: str
    fix: str | None = None  # None only where all is well

    @property
    def is_fault(self) -> bool:
        return self.status in ("warning", "error")

    def __str__(self) -> str:
        return f"{self.message}; {self.fix}" if self.fix else self.message


def size_text(size: int) -> str:
    return f"{size / (1 << 30):.1f} GiB" if size >= 1 << 30 else f"{size >> 20} MiB"
