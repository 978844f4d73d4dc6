"""JSON specs. The standard parser keeps no positions, so it only decodes the single values."""

import json

from taorun.lazy import lazy_pattern

from .editor import Editor
from .scanner import Scanner
from .source import Splice
from .tree import Block, Field, Node, Scalar

_SPACE = lazy_pattern(r"[ \t\r\n]*")
_SCALAR = lazy_pattern(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+')


class JsonEditor(Editor):
    syntax = "json"

    def parse(self) -> Block:
        scanner = Scanner(self.source, _SPACE)
        root = _object(scanner, depth=0)
        if scanner.next_character:
            raise scanner.error("expected nothing after the last }")
        return root

    def spell_text(self, text: str, like: Scalar | None) -> str:
        return json.dumps(text)

    def spell_literal(self, value: int | float | bool | None) -> str:
        return json.dumps(value)

    def insert(self, block: Block, names: list[str], spelled: str) -> Splice:
        return self.insert_in_braces(block, names, spelled, json.dumps)


def _value(scanner: Scanner, depth: int) -> Node:
    if scanner.next_character not in ("{", "["):
        return _scalar(scanner)
    scanner.source.check_depth(scanner.position, depth)
    if scanner.next_character == "{":
        return _object(scanner, depth)
    return scanner.bracketed_list(lambda: _value(scanner, depth + 1))


def _object(scanner: Scanner, depth: int) -> Block:
    start = scanner.position
    if not scanner.skip("{"):
        raise scanner.error("expected {")
    fields: list[Field] = []
    while not scanner.skip("}"):
        if fields and not scanner.skip(","):
            raise scanner.error("expected , or }")
        if scanner.next_character != '"':
            raise scanner.error("expected a key in double quotes")
        key = _scalar(scanner)
        if not scanner.skip(":"):
            raise scanner.error("expected : after the key")
        node = _value(scanner, depth + 1)
        fields.append(Field(key.start, node.end, key, node))
    return Block(start, scanner.end, fields, {str(field.key.value): field.node for field in fields})


def _scalar(scanner: Scanner) -> Scalar:
    start = scanner.position
    try:
        value = json.loads(scanner.take(_SCALAR) or "")
    except ValueError:
        raise scanner.source.error(start, "expected a JSON value") from None
    return Scalar(start, scanner.end, value, '"' if isinstance(value, str) else "")
