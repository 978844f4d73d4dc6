"""Pieces of the files that are kept with a record, and diffs between attempts. A lost file gives none."""

import difflib
import os
import re
from pathlib import Path

from taorun.files import encoding_of
from taorun.journal.state import Attempt

_TAIL_BYTES, _TAIL_LINES, _LONGEST_LINE = 256 * 1024, 30, 300
_SPEC_BYTES = 64 * 1024
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\([AB0])")
# New with each attempt, and no change to the job.
_SCRATCH = re.compile(r"/\S*/taorun-\d+-scratch-\w+(?=/)")


def log_tail(path: str | None) -> list[str]:
    """The last lines as a terminal would have left them: of a progress bar, only its final state."""
    text = _ESCAPE_SEQUENCE.sub("", _read(path, _TAIL_BYTES, from_end=True).decode(errors="replace"))
    lines = [re.split("[\r\b]", line.rstrip("\r\b \t"))[-1] for line in text.split("\n")]
    return [shortened(line, _LONGEST_LINE) for line in [*filter(None, lines)][-_TAIL_LINES:]]


def spec_lines(path: str | None) -> list[str]:
    data = _read(path, _SPEC_BYTES)
    lines = data.decode(encoding_of(data), errors="replace").splitlines()
    return lines if len(data) < _SPEC_BYTES else [*lines[:-1], "[taorun: the rest is left out]"]


def attempt_diffs(before: Attempt, after: Attempt) -> dict[str, list[str]]:
    """The lines of a diff for each of "spec", "command" and "environment" that differs."""
    parts = {"spec": _spec, "command": _command, "environment": _environment}
    diffs = {}
    for name, lines_of in parts.items():
        old, new = lines_of(before), lines_of(after)
        if old is not None and new is not None and old != new:
            diffs[name] = list(difflib.unified_diff(old, new, n=int(name == "spec"), lineterm=""))[2:]
    return diffs


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _read(path: str | None, size: int, *, from_end: bool = False) -> bytes:
    if path is None:
        return b""
    try:
        with Path(path).open("rb") as file:
            if from_end:
                file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size)
    except OSError:
        return b""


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
    return [_SCRATCH.sub("<temporary folder>", line) for line in lines if not line.startswith("--cidfile")]


def _environment(attempt: Attempt) -> list[str]:
    """What taorun set for the job, whether in its container or on the host."""
    return [f"{name}={value}" for name, value in sorted(attempt.setup.environment.items())]
