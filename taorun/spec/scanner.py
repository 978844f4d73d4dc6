"""A position in the text, for the parsers that are written here."""

import re
from collections.abc import Callable

from .errors import SpecError
from .source import Source
from .tree import Node, Sequence


class Scanner:
    def __init__(self, source: Source, ignored: re.Pattern[str]) -> None:
        self.source = source
        self.position = 0  # of the next token
        self.end = 0  # of the last token
        self._ignored = ignored
        self._advance(0)

    @property
    def next_character(self) -> str:
        """Empty at the end of the text."""
        return self.source.text[self.position : self.position + 1]

    def take(self, pattern: re.Pattern[str]) -> str | None:
        if not (token := pattern.match(self.source.text, self.position)):
            return None
        self._advance(token.end())
        return token[0]

    def skip(self, symbol: str) -> bool:
        if found := self.next_character == symbol:
            self._advance(self.position + 1)
        return found

    def bracketed_list(self, read_item: Callable[[], Node]) -> Sequence:
        start = self.position
        self.skip("[")
        items: list[Node] = []
        while not self.skip("]"):
            if items and not self.skip(","):
                raise self.error("expected , or ]")
            items.append(read_item())
        return Sequence(start, self.end, items)

    def error(self, problem: str) -> SpecError:
        return self.source.error(self.position, problem)

    def _advance(self, end: int) -> None:
        ignored = self._ignored.match(self.source.text, end)
        self.end, self.position = end, ignored.end() if ignored else end
