"""What editing has in common across syntaxes. Each syntax adds its spelling and its layout."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

from taorun.lazy import lazy_pattern

from .errors import SpecError
from .paths import Place, Step, join_path
from .source import Source, Splice
from .tree import Atom, Block, Node, Scalar, Sequence, Value, meant

Syntax = Literal["prototext", "yaml", "json"]

_NUMBER_OR_FLAG = lazy_pattern(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)


class Editor(ABC):
    """One parsed text. Its methods return splices, and change nothing."""

    syntax: ClassVar[Syntax]

    def __init__(self, source: Source) -> None:
        self.source = source
        self.root = Place(self.parse())

    @abstractmethod
    def parse(self) -> Block: ...

    @abstractmethod
    def spell_text(self, text: str, like: Scalar | None) -> str: ...

    @abstractmethod
    def spell_literal(self, value: int | float | bool | None) -> str: ...

    @abstractmethod
    def insert(self, block: Block, names: list[str], spelled: str) -> Splice:
        """Add the last of `names` to `block`, inside new blocks for the others."""

    def unshare(self, steps: list[Step]) -> list[Splice]:
        """Splices that change no value, to be applied until an edit at `steps` would show nowhere else."""
        return []

    def remove(self, steps: list[Step]) -> list[Splice]:
        raise SpecError(f"fields can be removed only from protobuf text, and this is {self.syntax}")

    def set(self, steps: list[Step], value: Value) -> list[Splice]:
        place, left = self.root.descend(steps)
        if left:
            return [self.create(place, left, value)]
        if isinstance(node := meant(place.node), Block):
            raise self.source.error(node.start, f"{join_path(steps)} is a block, not a value")
        return self.overwrite(place.node, value)

    def create(self, place: Place, left: list[Step], value: Value) -> Splice:
        node = meant(place.node)
        names = [step for step in left if isinstance(step, str)]
        if not names or names != left:
            raise self.source.error(node.start, f"can't add {join_path(left)}: there is no such item")
        if not isinstance(node, Block):
            raise self.source.error(node.start, f"can't add {join_path(left)} to a value that is no block")
        return self.insert(node, names, self.spell(value))

    def overwrite(self, node: Node, value: Value) -> list[Splice]:
        node = meant(node)
        if isinstance(node, Scalar) and type(node.value) is type(value) and node.value == value:
            return []
        if isinstance(node, Sequence) and isinstance(value, list) and node.items and value:
            # Item by item, so that the list's layout and comments stay.
            pairs = zip(node.items, value, strict=False)
            splices = [splice for item, new in pairs for splice in self.overwrite(item, new)]
            return splices if len(value) == len(node.items) else [*splices, self.resize(node, value)]
        return [self.replace(node, self.spell(value, like=node))]

    def replace(self, node: Node, spelled: str) -> Splice:
        return Splice(node.start, node.end, spelled)

    def resize(self, sequence: Sequence, values: list[Value]) -> Splice:
        items = sequence.items
        last = items[-1]
        if len(values) < len(items):
            return Splice(items[len(values) - 1].end, last.end, "")
        gap = self.source.text[items[-2].end : last.start] if len(items) > 1 else ""
        separator = gap if gap.strip() == "," else "," + self._gap_before(last.start)
        added = values[len(items) :]
        return Splice.at(last.end, "".join(separator + self.spell(value, like=last) for value in added))

    def spell(self, value: Value, like: Node | None = None) -> str:
        """`value` in this syntax, written as far as possible the way that `like` is."""
        if isinstance(value, list):
            return f"[{', '.join(self.spell(item, like) for item in value)}]"
        return self._spell_atom(value, like if isinstance(like, Scalar) else None)

    def _spell_atom(self, value: Atom, like: Scalar | None) -> str:
        if isinstance(value, str):
            return self.spell_text(value, like)
        word = self.spell_literal(value)
        if like is None or value is None:
            return word
        if like.style and isinstance(like.value, str) and _NUMBER_OR_FLAG.fullmatch(like.value):
            return self.spell_text(word, like)
        if isinstance(value, bool) and isinstance(like.value, bool):
            old = self.source.text[like.start : like.end]
            return word.title() if old.istitle() else word.upper() if old.isupper() else word
        return word

    def insert_in_braces(
        self, block: Block, names: list[str], spelled: str, spell_key: Callable[[str], str]
    ) -> Splice:
        """`insert` for JSON and for YAML's flow style."""
        last = block.fields[-1] if block.fields else None
        gap = self._gap_before(last.start) if last else " "
        step = "" if gap == " " else self.source.indent_step
        for depth in range(len(names) - 1, 0, -1):
            inner, outer = (gap + step * depth, gap + step * (depth - 1)) if step else ("", "")
            spelled = f"{{{inner}{spell_key(names[depth])}: {spelled}{outer}}}"
        entry = f"{spell_key(names[0])}: {spelled}"
        if not last:
            return Splice.at(block.start + 1, entry)
        # To YAML, a comma straight after a colon or an anchor may be part of it.
        comma = " ," if last.node.start == last.node.end else ","
        return Splice.at(last.end, comma + gap + entry)

    def _gap_before(self, position: int) -> str:
        """What parts a new item from the one at `position`: a line of its own, if that has one."""
        source = self.source
        return source.newline + source.blanks_before(position) if source.starts_line(position) else " "
