"""A spec's text: decoded so that it encodes to the same bytes, and asked about its layout."""

import codecs
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from taorun.lazy import lazy_pattern

from .errors import SpecError

MAX_DEPTH = 100
TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_BREAK = lazy_pattern(r"\r\n|\r|\n")
_FIRST_INDENT = lazy_pattern(r"[\r\n]([ \t]+)[^\s#-]")


class Splice(NamedTuple):
    """Put `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str

    @classmethod
    def at(cls, position: int, text: str) -> "Splice":
        return cls(position, position, text)


class Source:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._mark, self._encoding = _detect_encoding(data)
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        try:
            self.text = data[len(self._mark) :].decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise SpecError("the file is neither UTF-8 nor whole UTF-16") from None

    def spliced(self, splices: Iterable[Splice]) -> "Source":
        pieces, position = [], 0
        for start, end, text in sorted(splices):
            pieces += [self.text[position:start], text]
            position = end
        pieces.append(self.text[position:])
        return Source(self._mark + "".join(pieces).encode(self._encoding, self._errors))

    @cached_property
    def newline(self) -> str:
        first = _LINE_BREAK.search(self.text)
        return first[0] if first else "\n"

    @cached_property
    def indent_step(self) -> str:
        first = _FIRST_INDENT.search(self.text)
        return first[1] if first else "  "

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_BREAK.finditer(self.text))]

    def line_number(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def line_start(self, position: int) -> int:
        return self._line_starts[self.line_number(position) - 1]

    def line_end(self, position: int) -> int:
        """Where the line's break is, or else the end of the text."""
        found = _LINE_BREAK.search(self.text, position)
        return found.start() if found else len(self.text)

    def blanks_before(self, position: int) -> str:
        start = position
        while start and self.text[start - 1] in " \t":
            start -= 1
        return self.text[start:position]

    def starts_line(self, position: int) -> bool:
        return position - len(self.blanks_before(position)) == self.line_start(position)

    def error(self, position: int, problem: str) -> SpecError:
        return SpecError(problem, self.line_number(position))

    def check_depth(self, position: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(position, TOO_DEEP)


def _detect_encoding(data: bytes) -> tuple[bytes, str]:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    # A spec starts with an ASCII character, which UTF-16 pads with a zero.
    return b"", {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(0, 0, 2), "utf-8")
