"""Edits to YAML, the syntax of the PyTorch and TensorFlow 2 networks."""

from collections.abc import Iterator
from itertools import pairwise

from . import yaml_scalars
from .editor import Editor
from .interpolation import escaped
from .paths import Place, Step
from .source import Splice
from .tree import Alias, Block, Merged, Node, Scalar, Sequence, Value, unaliased
from .yaml_parser import entries, parse_yaml


class YamlEditor(Editor):
    syntax = "yaml"

    def parse(self) -> Block:
        return parse_yaml(self.source)

    def spell_text(self, text: str, like: Scalar | None) -> str:
        return yaml_scalars.spell_text(text, like.style if like else "")

    def spell_literal(self, value: int | float | bool | None) -> str:
        return yaml_scalars.spell_literal(value)

    def set(self, steps: list[Step], value: Value) -> list[Splice]:
        return super().set(steps, escaped(value))

    def unshare(self, steps: list[Step]) -> list[Splice]:
        place, left = self.root.descend(steps)
        way = [step.node for step in place.upwards()][::-1]
        for parent, node in pairwise(way):
            if isinstance(node, Merged) and isinstance(parent, Block):
                return [self._insert_spelled(parent, [self.spell(node.key.value)], self._copy(node))]
            if isinstance(node, Alias):
                return [Splice(node.start, node.end, self._copy(node))]
        inside = [] if left else list(_within(place.node))
        shared = {alias for node in way + inside for alias in node.aliases}
        shared.update(node for node in inside if isinstance(node, Alias))
        return [Splice(alias.start, alias.end, self._copy(alias)) for alias in shared]

    def create(self, place: Place, left: list[Step], value: Value) -> Splice:
        node, parent = place.node, place.parent and place.parent.node
        is_unset = isinstance(node, Scalar) and node.value in (None, "???")
        if not is_unset or not all(isinstance(step, str) for step in left):
            return super().create(place, left, value)
        keys, spelled = [self.spell(step) for step in left], self.spell(value)
        if node.start == node.end and isinstance(parent, Block) and not parent.bracketed:
            lines = self._lines(keys, spelled, self._indent(parent) + self._indent_step)
            return Splice.at(self.source.line_end(node.end), self.source.newline + lines)
        for key in reversed(keys):
            spelled = f"{{{key}: {spelled}}}"
        return self.replace(node, spelled)

    def replace(self, node: Node, spelled: str) -> Splice:
        lead = node.lead if isinstance(node, Scalar) else ""
        if isinstance(node, Sequence) and not node.bracketed:
            lead = self._indent_step  # dashes may stand in their key's column; other values may not
        return Splice(node.start, node.end, lead + spelled)

    def resize(self, sequence: Sequence, values: list[Value]) -> Splice:
        if sequence.bracketed:
            return super().resize(sequence, values)
        source, items = self.source, sequence.items
        start, end = source.line_end(items[: len(values)][-1].end), source.line_end(sequence.end)
        dash = f"{source.newline}{self._column(sequence.start)}- "
        return Splice(start, end, "".join(dash + self.spell(new, items[-1]) for new in values[len(items) :]))

    def insert(self, block: Block, names: list[str], spelled: str) -> Splice:
        return self._insert_spelled(block, [self.spell(name) for name in names], spelled)

    def _insert_spelled(self, block: Block, keys: list[str], spelled: str) -> Splice:
        if block.bracketed:
            return self.insert_in_braces(block, keys, spelled, spell_key=str)
        source, indent = self.source, self._indent(block)
        lines = self._lines(keys, spelled, indent)
        if not block.fields and source.starts_line(block.end):
            return Splice.at(source.line_start(block.end), lines + source.newline)
        if block.fields and _ends_in_block_scalar(block):
            # The line breaks after one are part of its value, so go in front of it.
            return Splice.at(block.fields[-1].start, lines.lstrip() + source.newline + indent)
        return Splice.at(source.line_end(block.end), source.newline + lines)

    def _lines(self, keys: list[str], spelled: str, indent: str) -> str:
        lines = (f"{indent}{self._indent_step * depth}{key}:" for depth, key in enumerate(keys))
        return f"{self.source.newline.join(lines)} {spelled}"

    def _indent(self, block: Block) -> str:
        return self._column(block.start) if block.fields else ""

    def _column(self, position: int) -> str:
        return " " * (position - self.source.line_start(position))

    @property
    def _indent_step(self) -> str:
        return self.source.indent_step.expandtabs(2)

    def _copy(self, node: Node) -> str:
        """The node's value on one line, with no alias in it."""
        match unaliased(node):
            case Block() as block:
                pairs = (f"{self._copy(key)}: {self._copy(child)}" for key, child in entries(block))
                return f"{{{', '.join(pairs)}}}"
            case Sequence(items=items):
                return f"[{', '.join(map(self._copy, items))}]"
            case scalar:
                assert isinstance(scalar, Scalar)
                return self.spell(scalar.value, like=scalar if isinstance(scalar.value, str) else None)


def _written_children(node: Node) -> list[Node]:
    if isinstance(node, Block):
        return [field.node for field in node.fields]
    return node.items if isinstance(node, Sequence) else []


def _within(node: Node) -> Iterator[Node]:
    for child in _written_children(node):
        yield child
        yield from _within(child)


def _ends_in_block_scalar(node: Node) -> bool:
    while children := _written_children(node):
        node = children[-1]
    return isinstance(node, Scalar) and node.style in ("|", ">")
