"""PyYAML's events to a tree. Its own composer forgets where the aliases stood."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from .errors import SpecError
from .source import TOO_DEEP, Source
from .tree import Alias, Block, Field, Merged, Node, Scalar, Sequence, items_of, unaliased
from .yaml_scalars import read_word

# libyaml is ten times as fast, where PyYAML was built with it.
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_MAX_ALIASED_SIZE = 1_000_000
# Comments hold bytes of other encodings, which PyYAML refuses wherever they are.
_UNDECODED = re.compile("[\x80-\x84\x86-\x9f\ud800-\udfff]")
_ANCHOR_OR_TAG = re.compile(r"(?:&[\w-]+|!\S*)\s*(?:#[^\r\n]*\s*)*")
_COLON = re.compile(r"\s*:")
_QUOTED_IN_MESSAGE = re.compile(r""",? (?:but (?:found|got) .*|['"].*['"])""")


class _Anchored(NamedTuple):
    node: Node
    size: int
    height: int


def parse_yaml(source: Source) -> Block:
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
    def __init__(self, source: Source) -> None:
        self._source = source
        self._events: Iterator[Any] = yaml.parse(_UNDECODED.sub("\ufffd", source.text), LOADER)
        self._anchors: dict[str, _Anchored] = {}
        # Measured as if aliases were written out, which is what a bomb relies on nobody doing.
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
            self._reach(event, depth)
            is_block = isinstance(event, yaml.MappingStartEvent)
            node = self._block(event, depth) if is_block else self._sequence(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_outside)
        return node

    def _reach(self, event: Any, depth: int) -> None:
        self._source.check_depth(_start(event), depth)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Alias:
        start = _start(event)
        if not (anchored := self._anchors.get(event.anchor)):
            raise self._source.error(start, "this alias has no finished anchor before it")
        self._reach(event, depth + anchored.height)
        self._size += anchored.size
        self._aliased_size += anchored.size
        if self._aliased_size > _MAX_ALIASED_SIZE:
            raise self._source.error(start, "aliases expand to more than a million characters")
        alias = Alias(start, _end(event), anchored.node)
        anchored.node.aliases.append(alias)
        return alias

    def _scalar(self, event: Any) -> Scalar:
        self._size += len(event.value)
        style, end = event.style or "", _end(event)
        value = read_word(event.value, event.tag) if event.tag or not style else event.value
        # A tag belongs to the value: a new one may be of another type.
        start = _start(event) if event.tag else min(self._content_start(event), end)
        if style in ("|", ">"):
            end = start + len(self._source.text[start:end].rstrip())
        return Scalar(start, end, value, style, lead=" " if start == end else "")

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
            node.lead = " " if colon else ": "
        return Field(start, node.end, key, node)

    def _merged(self, field: Field) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        sources = items_of(field.node)
        for source in reversed([field.node] if sources is None else sources):
            if not isinstance(block := unaliased(source), Block):
                raise self._source.error(field.start, "<< can merge only blocks")
            for key, node in entries(block):
                inherited[str(key.value)] = Merged(field.start, field.start, node, key)
        return inherited

    def _content_start(self, event: Any) -> int:
        position = _start(event)
        for _ in filter(None, (event.anchor, event.tag)):
            if skipped := _ANCHOR_OR_TAG.match(self._source.text, position):
                position = skipped.end()
        return position


def entries(block: Block) -> Iterator[tuple[Scalar, Node]]:
    """The keys and values that count in `block`, inherited ones included."""
    keys = {str(field.key.value): field.key for field in block.fields}
    for name, node in block.children.items():
        yield node.key if isinstance(node, Merged) else keys[name], node


def _start(event: Any) -> int:
    return int(event.start_mark.index)


def _end(event: Any) -> int:
    return int(event.end_mark.index)
