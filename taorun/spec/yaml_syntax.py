"""The editor and parser for YAML, the syntax of the PyTorch and TensorFlow 2 networks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from taorun.spec.editor import Editor
from taorun.spec.interpolation import escaped
from taorun.spec.source import TOO_DEEP, TOO_MANY_ALIASES, Source, SpecError, Splice
from taorun.spec.tree import (
    Alias,
    Block,
    Field,
    Location,
    Merged,
    Node,
    Primitive,
    Scalar,
    Sequence,
    Step,
    Value,
    items_of,
    unaliased,
)

# libyaml is ten times as fast, where PyYAML was built with it.
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_MAX_ALIASED_SIZE = 1_000_000
# Comments hold bytes of other encodings, which PyYAML refuses wherever they are.
_UNDECODED = re.compile("[\x80-\x84\x86-\x9f\ud800-\udfff]")
_ANCHOR_OR_TAG = re.compile(r"(?:&[\w-]+|!\S*)\s*(?:#[^\r\n]*\s*)*")
_COLON = re.compile(r"\s*:")
_QUOTED_IN_MESSAGE = re.compile(r""",? (?:but (?:found|got) .*|['"].*['"])""")

_CORE_TAG = "tag:yaml.org,2002:"
_RESOLVER = Resolver()
_CONSTRUCTOR = SafeConstructor()
_LITERAL_TAGS = {_CORE_TAG + name for name in ("bool", "float", "int", "null")}
# YAML 1.1 wants a dot and a sign in 1.0e-4; OmegaConf does without them.
_EXPONENT_FORM = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_LONGEST_NUMBER = 400  # reading a longer one takes quadratic time
_SAFE_WITHOUT_QUOTES = re.compile(r"[A-Za-z_/][A-Za-z0-9_/.-]*")


class YamlEditor(Editor):
    syntax = "yaml"

    def parse(self) -> Block:
        return _parse_yaml(self.source)

    def format_string(self, text: str, like: Scalar | None) -> str:
        style = like.style if like else ""
        if not style and _SAFE_WITHOUT_QUOTES.fullmatch(text) and _read_word(text) == text:
            return text
        if style == "'" and text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        return '"' + "".join(map(_escape, text)) + '"'

    def format_literal(self, value: int | float | bool | None) -> str:
        word = "null" if value is None else repr(value).lower()
        if isinstance(value, float) and "." not in word:
            return word.replace("e", ".0e").replace("inf", ".inf").replace("nan", ".nan")
        return word

    def set(self, steps: list[Step], value: Value) -> list[Splice]:
        return super().set(steps, escaped(value))

    def expand_aliases(self, steps: list[Step]) -> list[Splice]:
        location, remaining = self.root.descend(steps)
        ancestors = [step.node for step in location.to_root()][::-1]
        for parent, node in pairwise(ancestors):
            if isinstance(node, Merged) and isinstance(parent, Block):
                return [self._insert_formatted(parent, [self.format(node.key.value)], self._copy(node))]
            if isinstance(node, Alias):
                return [Splice(node.start, node.end, self._copy(node))]
        inside = [] if remaining else list(_descendants(location.node))
        shared = {alias for node in ancestors + inside for alias in node.aliases}
        shared.update(node for node in inside if isinstance(node, Alias))
        return [Splice(alias.start, alias.end, self._copy(alias)) for alias in shared]

    def create(self, location: Location, remaining: list[Step], value: Value) -> Splice:
        node, parent = location.node, location.parent and location.parent.node
        is_unset = isinstance(node, Scalar) and node.value in (None, "???")
        if not is_unset or not all(isinstance(step, str) for step in remaining):
            return super().create(location, remaining, value)
        keys, formatted = [self.format(step) for step in remaining], self.format(value)
        if node.start == node.end and isinstance(parent, Block) and not parent.bracketed:
            lines = self._lines(keys, formatted, self._indent(parent) + self._indent_step)
            return Splice.at(self.source.line_end(node.end), self.source.newline + lines)
        for key in reversed(keys):
            formatted = f"{{{key}: {formatted}}}"
        return self.replace(node, formatted)

    def replace(self, node: Node, formatted: str) -> Splice:
        prefix = node.prefix if isinstance(node, Scalar) else ""
        if isinstance(node, Sequence) and not node.bracketed:
            prefix = self._indent_step  # dashes may stand in their key's column; other values may not
        return Splice(node.start, node.end, prefix + formatted)

    def resize(self, sequence: Sequence, values: list[Value]) -> Splice:
        if sequence.bracketed:
            return super().resize(sequence, values)
        source, items = self.source, sequence.items
        start, end = source.line_end(items[: len(values)][-1].end), source.line_end(sequence.end)
        dash = f"{source.newline}{self._column(sequence.start)}- "
        return Splice(start, end, "".join(dash + self.format(new, items[-1]) for new in values[len(items) :]))

    def insert(self, block: Block, names: list[str], formatted: str) -> Splice:
        return self._insert_formatted(block, [self.format(name) for name in names], formatted)

    def _insert_formatted(self, block: Block, keys: list[str], formatted: str) -> Splice:
        if block.bracketed:
            return self.insert_in_braces(block, keys, formatted, format_key=str)
        source, indent = self.source, self._indent(block)
        lines = self._lines(keys, formatted, indent)
        if not block.fields and source.starts_line(block.end):
            return Splice.at(source.line_start(block.end), lines + source.newline)
        if block.fields and _ends_in_block_scalar(block):
            # The line breaks after one are part of its value, so go in front of it.
            return Splice.at(block.fields[-1].start, lines.lstrip() + source.newline + indent)
        return Splice.at(source.line_end(block.end), source.newline + lines)

    def _lines(self, keys: list[str], formatted: str, indent: str) -> str:
        lines = (f"{indent}{self._indent_step * depth}{key}:" for depth, key in enumerate(keys))
        return f"{self.source.newline.join(lines)} {formatted}"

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
                pairs = (f"{self._copy(key)}: {self._copy(child)}" for key, child in _entries(block))
                return f"{{{', '.join(pairs)}}}"
            case Sequence(items=items):
                return f"[{', '.join(map(self._copy, items))}]"
            case scalar:
                assert isinstance(scalar, Scalar)
                return self.format(scalar.value, like=scalar if isinstance(scalar.value, str) else None)


def _written_children(node: Node) -> list[Node]:
    if isinstance(node, Block):
        return [field.node for field in node.fields]
    return node.items if isinstance(node, Sequence) else []


def _descendants(node: Node) -> Iterator[Node]:
    for child in _written_children(node):
        yield child
        yield from _descendants(child)


def _ends_in_block_scalar(node: Node) -> bool:
    while children := _written_children(node):
        node = children[-1]
    return isinstance(node, Scalar) and node.style in ("|", ">")


# Parsing


@dataclass(frozen=True)
class _Anchored:
    """An anchor's node, with the size and nesting that each alias to it adds."""

    node: Node
    size: int
    height: int


def _parse_yaml(source: Source) -> Block:
    try:
        return _Parser(source).document()
    except yaml.MarkedYAMLError as error:
        position = error.problem_mark.index if error.problem_mark else 0
        problem = _QUOTED_IN_MESSAGE.sub("", error.problem or "")
        if "nesting depth" in problem:  # PyYAML reads ahead, and may meet its own limit first
            raise source.error(position, TOO_DEEP) from None
        raise source.error(position, f"not valid YAML ({problem})") from None
    except yaml.YAMLError:
        raise SpecError("not valid YAML (it holds a character that YAML forbids)") from None


class _Parser:
    """Builds the tree from PyYAML's events, since its own composer forgets where the aliases stood."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._events: Iterator[Any] = yaml.parse(_UNDECODED.sub("\ufffd", source.text), LOADER)
        self._anchors: dict[str, _Anchored] = {}
        # Measured as if aliases were written out, to refuse a small file that expands without bound.
        self._size = 0
        self._aliased_size = 0
        self._deepest = 0

    def document(self) -> Block:
        root: Node | None = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, depth=0)
                if node.start == node.end:
                    continue
                if root or not isinstance(node, Block):
                    raise self._source.error(node.start, "expected one YAML document of keys and values")
                root = node
        end = len(self._source.text)
        return root if isinstance(root, Block) else Block(end, end, [], {}, bracketed=False)

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_outside = self._size, self._deepest
        self._size += 1
        self._deepest = depth - 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        else:
            self._check_depth(event, depth)
            is_block = isinstance(event, yaml.MappingStartEvent)
            node = self._block(event, depth) if is_block else self._sequence(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_outside)
        return node

    def _check_depth(self, event: Any, depth: int) -> None:
        self._source.check_depth(_start(event), depth)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Alias:
        start = _start(event)
        if not (anchored := self._anchors.get(event.anchor)):
            raise self._source.error(start, "this alias has no finished anchor before it")
        self._check_depth(event, depth + anchored.height)
        self._size += anchored.size
        self._aliased_size += anchored.size
        if self._aliased_size > _MAX_ALIASED_SIZE:
            raise self._source.error(start, TOO_MANY_ALIASES)
        alias = Alias(start, _end(event), anchored.node)
        anchored.node.aliases.append(alias)
        return alias

    def _scalar(self, event: Any) -> Scalar:
        self._size += len(event.value)
        style, end = event.style or "", _end(event)
        value = _read_word(event.value, event.tag) if event.tag or not style else event.value
        # A tag belongs to the value: a new one may be of another type.
        start = _start(event) if event.tag else min(self._content_start(event), end)
        if style in ("|", ">"):
            end = start + len(self._source.text[start:end].rstrip())
        return Scalar(start, end, value, style, prefix=" " if start == end else "")

    def _sequence(self, event: Any, depth: int) -> Sequence:
        items = []
        while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(item, depth + 1))
        end = _end(item) if event.flow_style else items[-1].end
        return Sequence(self._content_start(event), end, items, bool(event.flow_style))

    def _block(self, event: Any, depth: int) -> Block:
        fields = []
        own: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        while not isinstance(key_event := next(self._events), yaml.MappingEndEvent):
            field = self._field(key_event, depth + 1)
            fields.append(field)
            if field.key.value == "<<" and not field.key.style:
                inherited.update(self._merged(field))
            else:
                own[str(field.key.value)] = field.node
        end = _end(key_event) if event.flow_style else fields[-1].end
        return Block(self._content_start(event), end, fields, inherited | own, bool(event.flow_style))

    def _field(self, key_event: Any, depth: int) -> Field:
        start = _start(key_event)
        if not isinstance(key := unaliased(self._node(key_event, depth)), Scalar):
            raise self._source.error(start, "a key must be a single value")
        event = next(self._events)
        node = self._node(event, depth)
        if isinstance(node, Scalar) and _start(event) == _end(event):
            # The two loaders disagree on where a missing value is, and `{key}` lacks the colon too.
            colon = _COLON.match(self._source.text, _end(key_event))
            node.start = node.end = colon.end() if colon else _end(key_event)
            node.prefix = " " if colon else ": "
        return Field(start, node.end, key, node)

    def _merged(self, field: Field) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        sources = items_of(field.node)
        for source in reversed([field.node] if sources is None else sources):
            if not isinstance(block := unaliased(source), Block):
                raise self._source.error(field.start, "<< can merge only blocks")
            for key, node in _entries(block):
                inherited[str(key.value)] = Merged(field.start, field.start, node, key)
        return inherited

    def _content_start(self, event: Any) -> int:
        position = _start(event)
        for _ in filter(None, (event.anchor, event.tag)):
            if skipped := _ANCHOR_OR_TAG.match(self._source.text, position):
                position = skipped.end()
        return position


def _entries(block: Block) -> Iterator[tuple[Scalar, Node]]:
    """The keys and values that count in `block`, inherited ones included."""
    keys = {str(field.key.value): field.key for field in block.fields}
    for name, node in block.children.items():
        yield node.key if isinstance(node, Merged) else keys[name], node


def _start(event: Any) -> int:
    return int(event.start_mark.index)


def _end(event: Any) -> int:
    return int(event.end_mark.index)


# Scalars: read as OmegaConf reads them, and written so that plain PyYAML agrees


def _read_word(word: str, tag: str | None = None) -> Primitive:
    """The value of an unquoted or tagged scalar. Dates and unknown tags stay text."""
    if len(word) > _LONGEST_NUMBER:
        return word
    if tag is None and _EXPONENT_FORM.fullmatch(word):
        tag = _CORE_TAG + "float"
    tag = tag or _RESOLVER.resolve(yaml.ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    if tag in _LITERAL_TAGS:
        with suppress(ValueError, LookupError, OverflowError):
            value: Primitive = _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, word))
            return value
    return word


def _escape(character: str) -> str:
    if character == '"':
        return '\\"'
    if character.isprintable() and character != "\\":
        return character
    return character.encode("unicode_escape").decode()
