"""The tree that every syntax is parsed into, and paths into it such as `dataset.sources[1].name`.

A key that holds a dot or a bracket is written as a JSON string in brackets: `classes["no. 1"]`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from taorun.spec.source import SpecError

Primitive: TypeAlias = str | int | float | bool | None
Value: TypeAlias = Primitive | list["Value"]
Step: TypeAlias = str | int  # one part of a path: a key or an index

_NAME = r"[^.\[\]]+"
_STEP = re.compile(rf'(?:^|(?<=.)\.)({_NAME})|\[([0-9]{{1,9}}|"(?:[^"\\]|\\.)*")\]', re.DOTALL)


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A value, with the positions where its text starts and ends."""

    start: int
    end: int
    aliases: list[Alias] = field(default_factory=list, kw_only=True)


@dataclass(slots=True, eq=False, repr=False)
class Scalar(Node):
    """A string, a number, a flag or null."""

    value: Primitive
    style: str = ""  # the opening quote, YAML's | or >, or nothing for a bare word
    prefix: str = ""  # what must be written before a value where YAML has none


@dataclass(slots=True, eq=False, repr=False)
class Sequence(Node):
    """A list, in brackets or as YAML's dashed items."""

    items: list[Node]
    bracketed: bool = True


@dataclass(frozen=True)
class Field:
    """A key with its value, as written."""

    start: int
    end: int
    key: Scalar
    node: Node


@dataclass(slots=True, eq=False, repr=False)
class Block(Node):
    """Keys with values: a protobuf message, a YAML mapping or a JSON object."""

    fields: list[Field]
    children: dict[str, Node]  # what each name means, after repeats and merges
    bracketed: bool = True


@dataclass(slots=True, eq=False, repr=False)
class Repeated(Node):
    """Every occurrence of one name in a protobuf block."""

    fields: list[Field]
    items: list[Node]


@dataclass(slots=True, eq=False, repr=False)
class Alias(Node):
    """YAML's `*name`."""

    target: Node


@dataclass(slots=True, eq=False, repr=False)
class Merged(Alias):
    """A value that a YAML block inherits through `<<`, and so has no text for."""

    key: Scalar


def unaliased(node: Node) -> Node:
    while isinstance(node, Alias):
        node = node.target
    return node


def effective(node: Node) -> Node:
    """The node that counts: an alias's target, the first of repeated blocks, the last of repeated values."""
    if isinstance(node, Repeated):
        first = node.fields[0].node
        return first if isinstance(first, Block) else node.fields[-1].node
    return unaliased(node)


def items_of(node: Node) -> list[Node] | None:
    """The items of a list or of a repeated field; None for any other node."""
    node = unaliased(node)
    return node.items if isinstance(node, Sequence | Repeated) else None


def holds_block(node: Node) -> bool:
    """Whether the node is a block, or a list with one in it."""
    node = effective(node)
    return isinstance(node, Block) or (isinstance(node, Sequence) and any(map(holds_block, node.items)))


def split_path(path: str) -> list[Step]:
    steps: list[Step] = []
    position = 0
    while position < len(path) or not steps:
        try:
            if not (step := _STEP.match(path, position)):
                raise ValueError
            steps.append(step[1] or json.loads(step[2]))
        except ValueError:
            raise SpecError(f"{path!r} is not a path like dataset.sources[0].name") from None
        position = step.end()
    return steps


def join_path(steps: Iterable[Step]) -> str:
    return "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(_NAME, step) else f"[{json.dumps(step)}]"
        for step in steps
    ).removeprefix(".")


@dataclass(frozen=True)
class Location:
    """A node with its ancestors. Nodes hold no parent, since aliases put one node under many."""

    node: Node
    parent: Location | None = None

    def child(self, step: Step) -> Location | None:
        """The location one step down, if there is one."""
        if isinstance(step, int):
            items = items_of(self.node) or []
            return Location(items[step], self) if step < len(items) else None
        scope = self._key_scope()
        if isinstance(block := effective(scope.node), Block) and step in block.children:
            return Location(block.children[step], scope)
        return None

    def _key_scope(self) -> Location:
        """Where a key is looked up: here, or in the first item if this is a list."""
        first = self.child(0) if isinstance(effective(self.node), Sequence) else None
        return first._key_scope() if first else self

    def descend(self, steps: list[Step]) -> tuple[Location, list[Step]]:
        """The deepest location on the path that exists, and the steps that remain from there."""
        location = self
        for taken, step in enumerate(steps):
            if not (child := location.child(step)):
                return location._key_scope() if isinstance(step, str) else location, steps[taken:]
            location = child
        return location, []

    def to_root(self) -> Iterator[Location]:
        """This location, its parent, and so on to the root."""
        location: Location | None = self
        while location:
            yield location
            location = location.parent
