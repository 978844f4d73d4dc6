"""Chunks of bytes to blocks of whole lines, and lines to text fit for quoting."""

import re

from taorun.diagnose.patterns import compile_one

# A longer line is passed on in pieces, which overlap so that no message is lost at a cut.
_MAX_PENDING = 64 * 1024
_OVERLAP = 2048
MAX_QUOTE = 300

# Each with a sign of it that starts with a rare byte: RE2 skips to that byte ten times as fast as `in` scans.
_DECORATIONS = (
    (r"\x1b", re.compile(rb"\x1b(?:\[[0-?]{0,40}[@-~]|\([AB0])")),  # colours, cursor movement
    (r"<std", re.compile(rb"\[\d{1,5}(?:,\d{1,5})?\]<std(?:out|err)>:")),  # mpirun --tag-output
    (r"k\d+\]", re.compile(rb"\[rank\d{1,5}\]: ?")),  # PyTorch
)
# A progress bar ends no line, so the next message is glued to it. Keras prints four decimals.
_LEADING_BAR = re.compile(
    rb"[\b ]{0,400}\d{1,12}/\d{1,12} \[[=>.]{1,40}\]"
    rb"(?: - ETA: (?:[\d:]{1,12}:\d\d|\d{1,2}s)| - \d{1,9}s \d{1,9}\w?s/step)?"
    rb"(?: - \w{1,40}: (?:-?\d{1,20}\.\d{4}(?:e[-+]\d\d)?|-?nan|-?inf)){0,20}"
    rb"|[^|]{0,80}\|[^|]{0,400}\| {1,9}\d{1,12}/(?:\d{1,12}|\?) \[\d[^]]{0,400}\]"
)
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)]) | {9: " "}


class LineBuffer:
    """Holds back the unfinished last line. A carriage return ends a line too, as progress bars need."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> bytes:
        end = data.rfind(b"\n") + 1
        end = data.rfind(b"\r", end) + 1 or end
        if end:
            block = b"".join((self._pending, memoryview(data)[:end]))
            self._pending = bytearray(data[end:])
        else:
            block = b""
            self._pending += data
        if len(self._pending) > _MAX_PENDING:
            block += self._pending + b"\r"
            del self._pending[:-_OVERLAP]
        return _undecorated(block)

    def unfinished(self) -> bytes:
        return _undecorated(bytes(self._pending) + b"\r") if self._pending else b""


def _undecorated(block: bytes) -> bytes:
    for sign, decoration in _DECORATIONS:
        if compile_one(sign).search(block):
            block = decoration.sub(b"", block)
    return block


def count_lines(block: bytes) -> int:
    """As `count` does, but several times as fast where most lines end in a carriage return."""
    return len(block) - len(block.replace(b"\n", b""))


def line_around(text: bytes, position: int) -> tuple[int, int]:
    """Where the line at `position` starts and ends, in a text whose every line ends in a newline."""
    return text.rfind(b"\n", 0, position) + 1, text.index(b"\n", position)


def without_bar(line: bytes) -> bytes:
    """The message that follows a progress bar on its line. A bar alone stays as it is."""
    bar = _LEADING_BAR.match(line)
    return line[bar.end() :] if bar and line[bar.end() :].strip(b"\b\t ") else line


def quote(line: bytes, start: int = 0, end: int = 0) -> str:
    """The line as printable text; of a long one, the part around start:end."""
    margin = max(MAX_QUOTE - (end - start), 0) // 2
    first = max(min(start - margin, len(line) - MAX_QUOTE), 0)
    return line[first : first + MAX_QUOTE].decode(errors="ignore").translate(_CONTROLS).strip()
