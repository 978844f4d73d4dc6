"""A spec's text: its encoding, its layout, splices into it, and errors at a position."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import webencodings

MAX_DEPTH = 100
TOO_MANY_ALIASES = "aliases expand to more than a million characters"
TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"

_KEEP_BYTES = "surrogateescape"  # a comment in another encoding is written back as it was
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)[^\s#-]")


class SpecError(ValueError):
    """A spec can't be read or edited. The message never quotes a value, which may be the model key."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.line = line
        self.is_syntax_error = line is not None and problem not in (TOO_DEEP, TOO_MANY_ALIASES)


@dataclass(frozen=True, order=True)
class Splice:
    """An edit that puts `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str

    @classmethod
    def at(cls, position: int, text: str) -> "Splice":
        """An insertion."""
        return cls(position, position, text)


class Source:
    """A spec's bytes and their text. Positions are indexes into the text."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            text, self._encoding = webencodings.decode(data, "utf-8", _KEEP_BYTES)
            self.text: str = text
            self._byte_order_mark = data.removesuffix(self._encode(text))
        except UnicodeError:
            raise SpecError("the file is neither UTF-8 nor whole UTF-16") from None

    def spliced(self, splices: Iterable[Splice]) -> "Source":
        """A new source with the splices applied, in the same encoding."""
        pieces, position = [], 0
        for splice in sorted(splices):
            pieces += [self.text[position : splice.start], splice.text]
            position = splice.end
        pieces.append(self.text[position:])
        return Source(self._byte_order_mark + self._encode("".join(pieces)))

    @cached_property
    def newline(self) -> str:
        """The line break that the file uses."""
        first = _LINE_BREAK.search(self.text)
        return first[0] if first else "\n"

    @cached_property
    def indent_step(self) -> str:
        """One level of the file's indentation."""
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
        """Whether only blanks come before the position on its line."""
        return position - len(self.blanks_before(position)) == self.line_start(position)

    def error(self, position: int, problem: str) -> SpecError:
        return SpecError(problem, self.line_number(position))

    def check_depth(self, position: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(position, TOO_DEEP)

    def _encode(self, text: str) -> bytes:
        return bytes(webencodings.encode(text, self._encoding, _KEEP_BYTES))
