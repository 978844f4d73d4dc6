"""The editor and parser for JSON. The standard parser keeps no positions, so it decodes only the scalars."""

import json
import re

from taorun.spec.editor import Editor, Tokenizer
from taorun.spec.source import Splice
from taorun.spec.tree import Block, Field, Node, Scalar

_SPACE = re.compile(r"[ \t\r\n]*")
_SCALAR = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+')


class JsonEditor(Editor):
    syntax = "json"

    def parse(self) -> Block:
        tokens = Tokenizer(self.source, _SPACE)
        root = _object(tokens, depth=0)
        if tokens.next_character:
            raise tokens.error("expected nothing after the last }")
        return root

    def format_string(self, text: str, like: Scalar | None) -> str:
        return json.dumps(text)

    def format_literal(self, value: int | float | bool | None) -> str:
        return json.dumps(value)

    def insert(self, block: Block, names: list[str], formatted: str) -> Splice:
        return self.insert_in_braces(block, names, formatted, json.dumps)


def _value(tokens: Tokenizer, depth: int) -> Node:
    if tokens.next_character not in ("{", "["):
        return _scalar(tokens)
    tokens.source.check_depth(tokens.position, depth)
    if tokens.next_character == "{":
        return _object(tokens, depth)
    return tokens.bracketed_list(lambda: _value(tokens, depth + 1))


def _object(tokens: Tokenizer, depth: int) -> Block:
    start = tokens.position
    if not tokens.skip("{"):
        raise tokens.error("expected {")
    fields: list[Field] = []
    while not tokens.skip("}"):
        if fields and not tokens.skip(","):
            raise tokens.error("expected , or }")
        if tokens.next_character != '"':
            raise tokens.error("expected a key in double quotes")
        key = _scalar(tokens)
        if not tokens.skip(":"):
            raise tokens.error("expected : after the key")
        node = _value(tokens, depth + 1)
        fields.append(Field(key.start, node.end, key, node))
    return Block(start, tokens.end, fields, {str(field.key.value): field.node for field in fields})


def _scalar(tokens: Tokenizer) -> Scalar:
    start = tokens.position
    try:
        value = json.loads(tokens.take(_SCALAR) or "")
    except ValueError:
        raise tokens.source.error(start, "expected a JSON value") from None
    return Scalar(start, tokens.end, value, '"' if isinstance(value, str) else "")
