"""What every syntax is parsed into: values that know their place in the text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

Atom: TypeAlias = str | int | float | bool | None
Value: TypeAlias = Atom | list["Value"]


@dataclass(slots=True, eq=False, repr=False)
class Node:
    start: int
    end: int
    aliases: list[Alias] = field(default_factory=list, kw_only=True)


@dataclass(slots=True, eq=False, repr=False)
class Scalar(Node):
    value: Atom
    style: str = ""  # the opening quote, YAML's | or >, or nothing for a bare word
    lead: str = ""  # what must be written before a value where YAML has none


@dataclass(slots=True, eq=False, repr=False)
class Sequence(Node):
    items: list[Node]
    bracketed: bool = True


class Field(NamedTuple):
    """A key with its value, as written."""

    start: int
    end: int
    key: Scalar
    node: Node


@dataclass(slots=True, eq=False, repr=False)
class Block(Node):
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


def meant(node: Node) -> Node:
    """What a name without an index stands for: of blocks the first, of values the one that wins."""
    if isinstance(node, Repeated):
        first = node.fields[0].node
        return first if isinstance(first, Block) else node.fields[-1].node
    return unaliased(node)


def items_of(node: Node) -> list[Node] | None:
    node = unaliased(node)
    return node.items if isinstance(node, Sequence | Repeated) else None


def holds_block(node: Node) -> bool:
    node = meant(node)
    return isinstance(node, Block) or (isinstance(node, Sequence) and any(map(holds_block, node.items)))
