"""What the syntaxes share: the editor that each one subclasses, and a tokenizer for their parsers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

from taorun.spec.source import Source, SpecError, Splice
from taorun.spec.tree import (
    Block,
    Location,
    Node,
    Primitive,
    Scalar,
    Sequence,
    Step,
    Value,
    effective,
    join_path,
)

Syntax = Literal["prototext", "yaml", "json"]

_NUMBER_OR_FLAG = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)


class Editor(ABC):
    """A parsed text, whose methods return the splices for an edit. Each syntax has a subclass."""

    syntax: ClassVar[Syntax]

    def __init__(self, source: Source) -> None:
        self.source = source
        self.root = Location(self.parse())

    @abstractmethod
    def parse(self) -> Block:
        """The tree of `self.source`. Raises SpecError where the text is not in this syntax."""

    @abstractmethod
    def format_string(self, text: str, like: Scalar | None) -> str:
        """A string in this syntax, quoted as `like` is where that is possible."""

    @abstractmethod
    def format_literal(self, value: int | float | bool | None) -> str:
        """A number, a flag or null in this syntax."""

    @abstractmethod
    def insert(self, block: Block, names: list[str], formatted: str) -> Splice:
        """The splice that adds the last of `names` to `block`, inside new blocks for the others."""

    def expand_aliases(self, steps: list[Step]) -> list[Splice]:
        """Splices that write out aliases, to be applied until an edit at `steps` would show nowhere else."""
        return []

    def remove(self, steps: list[Step]) -> list[Splice]:
        """The splices that take out the field at `steps`."""
        raise SpecError(f"fields can be removed only from protobuf text, and this is {self.syntax}")

    def set(self, steps: list[Step], value: Value) -> list[Splice]:
        """The splices that change or add the value at `steps`."""
        location, remaining = self.root.descend(steps)
        if remaining:
            return [self.create(location, remaining, value)]
        if isinstance(node := effective(location.node), Block):
            raise self.source.error(node.start, f"{join_path(steps)} is a block, not a value")
        return self.overwrite(location.node, value)

    def create(self, location: Location, remaining: list[Step], value: Value) -> Splice:
        """The splice that adds a value whose path exists only as far as `location`."""
        node = effective(location.node)
        names = [step for step in remaining if isinstance(step, str)]
        if not names or names != remaining:
            raise self.source.error(node.start, f"can't add {join_path(remaining)}: there is no such item")
        if not isinstance(node, Block):
            raise self.source.error(
                node.start, f"can't add {join_path(remaining)} to a value that is no block"
            )
        return self.insert(node, names, self.format(value))

    def overwrite(self, node: Node, value: Value) -> list[Splice]:
        """The splices that give an existing node a new value; none if it has that value."""
        node = effective(node)
        if isinstance(node, Scalar) and type(node.value) is type(value) and node.value == value:
            return []
        if isinstance(node, Sequence) and isinstance(value, list) and node.items and value:
            # Item by item, so that the list's layout and comments stay.
            pairs = zip(node.items, value, strict=False)
            splices = [splice for item, new in pairs for splice in self.overwrite(item, new)]
            return splices if len(value) == len(node.items) else [*splices, self.resize(node, value)]
        return [self.replace(node, self.format(value, like=node))]

    def replace(self, node: Node, formatted: str) -> Splice:
        """The splice that replaces a node's text."""
        return Splice(node.start, node.end, formatted)

    def resize(self, sequence: Sequence, values: list[Value]) -> Splice:
        """The splice that drops or appends items, so that the list is as long as `values`."""
        items = sequence.items
        last = items[-1]
        if len(values) < len(items):
            return Splice(items[len(values) - 1].end, last.end, "")
        gap = self.source.text[items[-2].end : last.start] if len(items) > 1 else ""
        separator = gap if gap.strip() == "," else "," + self._gap_before(last.start)
        added = values[len(items) :]
        return Splice.at(last.end, "".join(separator + self.format(value, like=last) for value in added))

    def format(self, value: Value, like: Node | None = None) -> str:
        """`value` in this syntax, written as far as possible the way that `like` is."""
        if isinstance(value, list):
            return f"[{', '.join(self.format(item, like) for item in value)}]"
        return self._format_primitive(value, like if isinstance(like, Scalar) else None)

    def _format_primitive(self, value: Primitive, like: Scalar | None) -> str:
        if isinstance(value, str):
            return self.format_string(value, like)
        word = self.format_literal(value)
        if like is None or value is None:
            return word
        if like.style and isinstance(like.value, str) and _NUMBER_OR_FLAG.fullmatch(like.value):
            return self.format_string(word, like)
        if isinstance(value, bool) and isinstance(like.value, bool):
            old = self.source.text[like.start : like.end]
            return word.title() if old.istitle() else word.upper() if old.isupper() else word
        return word

    def insert_in_braces(
        self, block: Block, names: list[str], formatted: str, format_key: Callable[[str], str]
    ) -> Splice:
        """The splice of `insert`, for JSON and for YAML's flow style."""
        last = block.fields[-1] if block.fields else None
        gap = self._gap_before(last.start) if last else " "
        step = "" if gap == " " else self.source.indent_step
        for depth in range(len(names) - 1, 0, -1):
            inner, outer = (gap + step * depth, gap + step * (depth - 1)) if step else ("", "")
            formatted = f"{{{inner}{format_key(names[depth])}: {formatted}{outer}}}"
        entry = f"{format_key(names[0])}: {formatted}"
        if not last:
            return Splice.at(block.start + 1, entry)
        # To YAML, a comma straight after a colon or an anchor may be part of it.
        comma = " ," if last.node.start == last.node.end else ","
        return Splice.at(last.end, comma + gap + entry)

    def _gap_before(self, position: int) -> str:
        """The space to put before a new item: a line break if the item at `position` has its own line."""
        source = self.source
        return source.newline + source.blanks_before(position) if source.starts_line(position) else " "


class Tokenizer:
    """Reads a source token by token, passing over what `ignored` matches."""

    def __init__(self, source: Source, ignored: re.Pattern[str]) -> None:
        self.source = source
        self.position = 0  # of the next token
        self.end = 0  # of the last token
        self._ignored = ignored
        self._advance(0)

    @property
    def next_character(self) -> str:
        """The first character of the next token; empty at the end of the text."""
        return self.source.text[self.position : self.position + 1]

    def take(self, pattern: re.Pattern[str]) -> str | None:
        """The next token if it matches the pattern, which is then consumed."""
        if not (token := pattern.match(self.source.text, self.position)):
            return None
        self._advance(token.end())
        return token[0]

    def skip(self, symbol: str) -> bool:
        """Whether the symbol comes next; if so, it is consumed."""
        if found := self.next_character == symbol:
            self._advance(self.position + 1)
        return found

    def bracketed_list(self, read_item: Callable[[], Node]) -> Sequence:
        """The list in square brackets that comes next."""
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
