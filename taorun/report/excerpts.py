"""Bounded pieces of the files that are kept with a record. A file that is gone gives none."""

import os
import re
from pathlib import Path

from taorun.files import encoding_of

_TAIL_BYTES, _TAIL_LINES, _LONGEST_LINE = 256 * 1024, 30, 300
_SPEC_BYTES = 64 * 1024
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\([AB0])")


def log_tail(path: str | None) -> list[str]:
    """The last lines as a terminal would have left them: of a progress bar, only its final state."""
    text = _ESCAPE_SEQUENCE.sub("", _read(path, _TAIL_BYTES, from_end=True).decode(errors="replace"))
    lines = [re.split("[\r\b]", line.rstrip("\r\b \t"))[-1] for line in text.split("\n")]
    return [shortened(line, _LONGEST_LINE) for line in [*filter(None, lines)][-_TAIL_LINES:]]


def spec_lines(path: str | None) -> list[str]:
    data = _read(path, _SPEC_BYTES)
    lines = data.decode(encoding_of(data), errors="replace").splitlines()
    return lines if len(data) < _SPEC_BYTES else [*lines[:-1], "[taorun: the rest is left out]"]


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
