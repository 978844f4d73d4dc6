"""Protobuf's text format, parsed without the message types, which only TAO's containers have."""

import re
from contextlib import suppress

from .scanner import Scanner
from .source import Source
from .tree import Atom, Block, Field, Node, Repeated, Scalar, Sequence

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_SPACE_AND_COMMENTS = re.compile(r"\s*(?:#[^\r\n]*\s*)*")
_WORD = re.compile(r"[A-Za-z0-9_.+-]+")
_STRING = re.compile(r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|(.))")
_CONTROL_CHARACTERS = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_FLAGS = {"true": True, "True": True, "t": True, "false": False, "False": False, "f": False}
_CLOSERS = {"{": "}", "<": ">"}


def parse_prototext(source: Source) -> Block:
    scanner = Scanner(source, _SPACE_AND_COMMENTS)
    fields = []
    while scanner.next_character:
        fields.append(_field(scanner, depth=1))
    return Block(0, len(source.text), fields, _by_name(fields), bracketed=False)


def read_word(word: str) -> Atom:
    """A flag, a number or an enum's name; None if it is none of them."""
    if word in _FLAGS:
        return _FLAGS[word]
    with suppress(ValueError):
        return int(word, 8 if re.fullmatch(r"-?0[0-7]+", word) else 0)
    for number in (word, word.rstrip("fF")):
        with suppress(ValueError):
            return float(number)
    return word if NAME.fullmatch(word) else None


def _field(scanner: Scanner, depth: int) -> Field:
    start = scanner.position
    if not (name := scanner.take(NAME)):
        raise scanner.error("expected a field's name")
    key = Scalar(start, scanner.end, name)
    if not scanner.skip(":") and scanner.next_character not in ("{", "<", "["):
        raise scanner.source.error(start, "expected : or { after the field's name")
    node: Node
    if scanner.next_character == "[":
        node = scanner.bracketed_list(lambda: _value(scanner, depth))
    else:
        node = _value(scanner, depth)
    if not scanner.skip(","):
        scanner.skip(";")
    return Field(start, scanner.end, key, node)


def _value(scanner: Scanner, depth: int) -> Node:
    start, first = scanner.position, scanner.next_character
    if first in _CLOSERS:
        return _block(scanner, depth)
    if first in ("'", '"'):
        text = _adjacent_strings(scanner)
        return Scalar(start, scanner.end, text, style=first)
    if (value := read_word(scanner.take(_WORD) or "")) is None:
        raise scanner.source.error(start, "expected a number, a name, a quoted string or a block")
    return Scalar(start, scanner.end, value)


def _block(scanner: Scanner, depth: int) -> Block:
    start, opener = scanner.position, scanner.next_character
    scanner.source.check_depth(start, depth)
    scanner.skip(opener)
    fields = []
    while not scanner.skip(_CLOSERS[opener]):
        if not scanner.next_character:
            raise scanner.source.error(start, f"this {opener} is never closed")
        fields.append(_field(scanner, depth + 1))
    return Block(start, scanner.end, fields, _by_name(fields))


def _by_name(fields: list[Field]) -> dict[str, Node]:
    groups: dict[str, Repeated] = {}
    for field in fields:
        group = groups.setdefault(str(field.key.value), Repeated(field.start, field.end, [], []))
        group.fields.append(field)
        group.items += field.node.items if isinstance(field.node, Sequence) else [field.node]
    return dict(groups)


def _adjacent_strings(scanner: Scanner) -> str:
    # Escapes stand for bytes, so one character may take several.
    data = bytearray()
    while scanner.next_character in ("'", '"'):
        start = scanner.position
        if not (quoted := scanner.take(_STRING)):
            raise scanner.error("this string is never closed")
        try:
            data += _ESCAPE.sub(_unescape, quoted[1:-1].encode(errors="surrogateescape"))
        except UnicodeError:
            raise scanner.source.error(start, "this string is not valid Unicode") from None
    return data.decode(errors="surrogateescape")


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, other = escape.groups()
    if octal or hexadecimal:
        return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])
    if code_point:
        return chr(int(code_point[1:], 16)).encode()
    return bytes([_CONTROL_CHARACTERS[other[0]]]) if other[0] in _CONTROL_CHARACTERS else escape[0]
