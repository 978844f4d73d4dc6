"""The editor and parser for protobuf text, the syntax of the TensorFlow 1 networks.

Protobuf's own parser needs the message types, which only TAO's containers have.
"""

import re
from contextlib import suppress

from taorun.spec.editor import Editor, Tokenizer
from taorun.spec.source import SpecError, Splice
from taorun.spec.tree import (
    Block,
    Field,
    Location,
    Node,
    Primitive,
    Repeated,
    Scalar,
    Sequence,
    Step,
    Value,
    holds_block,
    join_path,
)

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPACE_AND_COMMENTS = re.compile(r"\s*(?:#[^\r\n]*\s*)*")
_WORD = re.compile(r"[A-Za-z0-9_.+-]+")
_STRING = re.compile(r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|(.))")
_CONTROL_CHARACTERS = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_FLAGS = {"true": True, "True": True, "t": True, "false": False, "False": False, "f": False}
_CLOSERS = {"{": "}", "<": ">"}
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n|\r|\n|\Z)")


class PrototextEditor(Editor):
    syntax = "prototext"

    def parse(self) -> Block:
        tokens = Tokenizer(self.source, _SPACE_AND_COMMENTS)
        fields = []
        while tokens.next_character:
            fields.append(_field(tokens, depth=1))
        return Block(0, len(self.source.text), fields, _by_name(fields), bracketed=False)

    def format_string(self, text: str, like: Scalar | None) -> str:
        replaces_enum = like and not like.style and isinstance(like.value, str)
        if replaces_enum and _read_word(text) == text:
            return text
        quote = (like and like.style) or '"'
        return quote + "".join(_escape(character, quote) for character in text) + quote

    def format_literal(self, value: int | float | bool | None) -> str:
        if value is None:
            raise SpecError("protobuf text has no null; remove the field instead")
        return repr(value).lower()

    def overwrite(self, node: Node, value: Value) -> list[Splice]:
        splices = super().overwrite(node, value)
        if isinstance(node, Repeated) and isinstance(value, list):
            # Earlier occurrences would add their items to the list.
            splices += map(self._erase, node.fields[:-1])
        return splices

    def create(self, location: Location, remaining: list[Step], value: Value) -> Splice:
        # One past the last occurrence is the next to be written, and so is the first of an absent field.
        group = location.node
        if isinstance(group, Repeated) and location.parent and remaining[0] == len(group.items):
            location, remaining = location.parent, [str(group.fields[0].key.value), *remaining[1:]]
        return super().create(location, [step for step in remaining if step != 0], value)

    def insert(self, block: Block, names: list[str], formatted: str) -> Splice:
        if not all(map(_NAME.fullmatch, names)):
            raise SpecError(f"{join_path(names)} can't name a protobuf field")
        source = self.source
        *parents, name = names
        levels = [
            *((depth, f"{parent} {{") for depth, parent in enumerate(parents)),
            (len(parents), f"{name}: {formatted}"),
            *((depth, "}") for depth in reversed(range(len(parents)))),
        ]
        closer = block.end - 1
        if block.bracketed and not source.starts_line(closer):
            position = closer - len(source.blanks_before(closer))
            return Splice.at(position, "".join(f" {line}" for _, line in levels))

        indent = source.blanks_before(closer) + source.indent_step if block.bracketed else ""
        if block.fields and source.starts_line(block.fields[-1].start):
            indent = source.blanks_before(block.fields[-1].start)
        lines = source.newline.join(indent + source.indent_step * depth + line for depth, line in levels)
        if block.bracketed or source.starts_line(block.end):
            return Splice.at(
                source.line_start(closer if block.bracketed else block.end), lines + source.newline
            )
        return Splice.at(block.end, source.newline + lines)

    def remove(self, steps: list[Step]) -> list[Splice]:
        location, remaining = self.root.descend(steps)
        if remaining or not location.parent:
            return []
        fields = []
        if isinstance(group := location.node, Repeated):
            # Of a value written twice both go, or the earlier would take over.
            fields = group.fields[:1] if holds_block(group) else group.fields
        elif isinstance(group := location.parent.node, Repeated):
            fields = [field for field in group.fields if field.node is location.node]
        if not fields:
            raise self.source.error(location.node.start, "can't remove one item from a list; set the list")
        return [self._erase(field) for field in fields]

    def _erase(self, field: Field) -> Splice:
        source = self.source
        if source.starts_line(field.start) and (rest := _REST_OF_LINE.match(source.text, field.end)):
            return Splice(source.line_start(field.start), rest.end(), "")
        if source.starts_line(field.start):
            return Splice(field.start, field.end, "")
        blanks = source.blanks_before(field.start)
        # A name may follow a string or a brace with no space, and must not run into the word before.
        touches_next = _NAME.match(source.text, field.end)
        return Splice(field.start - len(blanks), field.end, " " if touches_next else "")


def _escape(character: str, quote: str) -> str:
    if character in (quote, "\\"):
        return "\\" + character
    # TAO's older containers read specs in an ASCII locale.
    if " " <= character <= "~":
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))


# Parsing


def _read_word(word: str) -> Primitive:
    """A flag, a number or an enum's name; None if it is none of them."""
    if word in _FLAGS:
        return _FLAGS[word]
    with suppress(ValueError):
        return int(word, 8 if re.fullmatch(r"-?0[0-7]+", word) else 0)
    for number in (word, word.rstrip("fF")):
        with suppress(ValueError):
            return float(number)
    return word if _NAME.fullmatch(word) else None


def _field(tokens: Tokenizer, depth: int) -> Field:
    start = tokens.position
    if not (name := tokens.take(_NAME)):
        raise tokens.error("expected a field's name")
    key = Scalar(start, tokens.end, name)
    if not tokens.skip(":") and tokens.next_character not in ("{", "<", "["):
        raise tokens.source.error(start, "expected : or { after the field's name")
    node: Node
    if tokens.next_character == "[":
        node = tokens.bracketed_list(lambda: _value(tokens, depth))
    else:
        node = _value(tokens, depth)
    if not tokens.skip(","):
        tokens.skip(";")
    return Field(start, tokens.end, key, node)


def _value(tokens: Tokenizer, depth: int) -> Node:
    start, first = tokens.position, tokens.next_character
    if first in _CLOSERS:
        return _block(tokens, depth)
    if first in ("'", '"'):
        text = _adjacent_strings(tokens)
        return Scalar(start, tokens.end, text, style=first)
    if (value := _read_word(tokens.take(_WORD) or "")) is None:
        raise tokens.source.error(start, "expected a number, a name, a quoted string or a block")
    return Scalar(start, tokens.end, value)


def _block(tokens: Tokenizer, depth: int) -> Block:
    start, opener = tokens.position, tokens.next_character
    tokens.source.check_depth(start, depth)
    tokens.skip(opener)
    fields = []
    while not tokens.skip(_CLOSERS[opener]):
        if not tokens.next_character:
            raise tokens.source.error(start, f"this {opener} is never closed")
        fields.append(_field(tokens, depth + 1))
    return Block(start, tokens.end, fields, _by_name(fields))


def _by_name(fields: list[Field]) -> dict[str, Node]:
    groups: dict[str, Repeated] = {}
    for field in fields:
        group = groups.setdefault(str(field.key.value), Repeated(field.start, field.end, [], []))
        group.fields.append(field)
        group.items += field.node.items if isinstance(field.node, Sequence) else [field.node]
    return dict(groups)


def _adjacent_strings(tokens: Tokenizer) -> str:
    # Escapes stand for bytes, so one character may take several.
    data = bytearray()
    while tokens.next_character in ("'", '"'):
        start = tokens.position
        if not (quoted := tokens.take(_STRING)):
            raise tokens.error("this string is never closed")
        try:
            data += _ESCAPE.sub(_unescape, quoted[1:-1].encode(errors="surrogateescape"))
        except UnicodeError:
            raise tokens.source.error(start, "this string is not valid Unicode") from None
    return data.decode(errors="surrogateescape")


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, other = escape.groups()
    if octal or hexadecimal:
        return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])
    if code_point:
        return chr(int(code_point[1:], 16)).encode()
    return bytes([_CONTROL_CHARACTERS[other[0]]]) if other[0] in _CONTROL_CHARACTERS else escape[0]
