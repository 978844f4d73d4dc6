"""A spec: its values by path, and edits that each give a new spec."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .editor import Editor, Syntax
from .interpolation import as_written, referent, resolved
from .paths import Place, Step, join_path, split_path
from .source import Splice
from .tree import Block, Repeated, Value, holds_block, items_of, meant


class Leaf(NamedTuple):
    path: str
    value: Value
    line: int


class Spec:
    """Immutable. Paths look like `dataset_config.data_sources[1].tfrecords_path`.

    Without an index, a repeated block means the first, and a value written twice the one that wins.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    @property
    def syntax(self) -> Syntax:
        return self._editor.syntax

    @property
    def data(self) -> bytes:
        return self._editor.source.data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and (self.syntax, self.data) == (other.syntax, other.data)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return f"<Spec: {len(self.data)} bytes of {self.syntax}>"

    def get(self, path: str) -> Value:
        """The value, with YAML's simple `${...}` references followed. None if absent or a block."""
        place = self._find(path)
        return self._value(place) if place else None

    def raw(self, path: str) -> Value:
        """As `get`, but with references left as they are written."""
        place = self._find(path)
        return as_written(place) if place else None

    def has(self, path: str) -> bool:
        return self._find(path) is not None

    def count(self, path: str) -> int:
        """How often a field occurs, or how long a list is."""
        if not (place := self._find(path)):
            return 0
        items = items_of(self._follow(place).node)
        return 1 if items is None else len(items)

    def leaves(self) -> Iterator[Leaf]:
        """Every single value and list of values."""
        return self._leaves(self._editor.root, [])

    def set(self, path: str, value: Value) -> Spec:
        """Change or add this value, and no other: places that shared it by an alias keep the old one."""
        steps, spec = split_path(path), self
        while splices := spec._editor.unshare(steps):
            spec = spec._spliced(splices)
        return spec._spliced(spec._editor.set(steps, value))

    def remove(self, path: str) -> Spec:
        """Take a field out of protobuf text, if it is there."""
        return self._spliced(self._editor.remove(split_path(path)))

    def _spliced(self, splices: list[Splice]) -> Spec:
        return Spec(type(self._editor)(self._editor.source.spliced(splices))) if splices else self

    def _find(self, path: str) -> Place | None:
        place = self._editor.root
        for step in split_path(path):
            if not (child := self._follow(place).child(step)):
                return None
            place = child
        return place

    def _follow(self, place: Place) -> Place:
        return referent(place) if self.syntax == "yaml" else place

    def _value(self, place: Place) -> Value:
        return resolved(place) if self.syntax == "yaml" else as_written(place)

    def _leaves(self, place: Place, steps: list[Step]) -> Iterator[Leaf]:
        node = place.node
        is_repeated = isinstance(node, Repeated) and len(node.fields) > 1
        if not is_repeated and isinstance(block := meant(node), Block):
            for name, child in block.children.items():
                yield from self._leaves(Place(child, place), [*steps, name])
        elif is_repeated or holds_block(node):
            for index, item in enumerate(items_of(node) or []):
                yield from self._leaves(Place(item, place), [*steps, index])
        elif not holds_block(self._follow(place).node):
            yield Leaf(join_path(steps), self._value(place), self._editor.source.line_number(node.start))
