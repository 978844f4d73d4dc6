"""What differs between two attempts, as unified diffs."""

from pathlib import Path

from taorun.files import encoding_of
from taorun.lazy import lazy_pattern
from taorun.record.run import Attempt

# New with each attempt, and no change to the job.
_SCRATCH = lazy_pattern(r"/\S*/taorun-\d+-scratch-\w+(?=/)")


def attempt_diffs(before: Attempt, after: Attempt) -> dict[str, list[str]]:
    """The lines of a diff for each of "spec", "command" and "environment" that differs."""
    import difflib

    parts = {"spec": _spec, "command": _command, "environment": _environment}
    diffs = {}
    for name, lines_of in parts.items():
        old, new = lines_of(before), lines_of(after)
        if old is not None and new is not None and old != new:
            diffs[name] = list(difflib.unified_diff(old, new, n=int(name == "spec"), lineterm=""))[2:]
    return diffs


def _spec(attempt: Attempt) -> list[str] | None:
    try:
        data = Path(attempt.spec).read_bytes() if attempt.spec else None
    except OSError:
        return None
    return None if data is None else data.decode(encoding_of(data), errors="replace").splitlines()


def _command(attempt: Attempt) -> list[str]:
    """A line for each flag with its values."""
    lines: list[str] = []
    for word in attempt.argv:
        if not lines or word.startswith("-") or ("=" in word and " " in lines[-1]):
            lines.append(word)
        else:
            lines[-1] += f" {word}"
    return [_SCRATCH.sub("$SCRATCH", line) for line in lines if not line.startswith("--cidfile")]


def _environment(attempt: Attempt) -> list[str]:
    """What taorun set for the job, whether in its container or on the host."""
    return [f"{name}={value}" for name, value in sorted(attempt.state.get("environment", {}).items())]
