"""`--quiet`: one line in place of the flood."""

from taorun.attempt.watch import Glimpse
from taorun.record.wording import duration, seconds_between


def status_line(attempt: int, glimpse: Glimpse, expected_end: str | None) -> str:
    progress = glimpse.progress
    parts = [f"attempt {attempt}"]
    if progress.epoch:
        parts.append(f"epoch {progress.epoch}" + (f"/{progress.epochs}" if progress.epochs else ""))
    else:
        parts.append("starting" if progress.step is None else f"step {progress.step}")
    if progress.loss is not None:
        parts.append(f"loss {progress.loss:.4g}")
    if glimpse.gpu_mib is not None:
        parts.append(f"GPU {glimpse.gpu_mib} MiB")
    if expected_end:
        parts.append(f"{duration(seconds_between(None, expected_end))} left")
    return ", ".join(parts)
