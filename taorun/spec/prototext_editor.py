"""Edits to protobuf text, the syntax of the TensorFlow 1 networks."""

from taorun.lazy import lazy_pattern

from .editor import Editor
from .errors import SpecError
from .paths import Place, Step, join_path
from .prototext_parser import NAME, parse_prototext, read_word
from .source import Splice
from .tree import Block, Field, Node, Repeated, Scalar, Value, holds_block

_REST_OF_LINE = lazy_pattern(r"[ \t]*(\r\n|\r|\n|\Z)")


class PrototextEditor(Editor):
    syntax = "prototext"

    def parse(self) -> Block:
        return parse_prototext(self.source)

    def spell_text(self, text: str, like: Scalar | None) -> str:
        replaces_enum = like and not like.style and isinstance(like.value, str)
        if replaces_enum and read_word(text) == text:
            return text
        quote = (like and like.style) or '"'
        return quote + "".join(_escape(character, quote) for character in text) + quote

    def spell_literal(self, value: int | float | bool | None) -> str:
        if value is None:
            raise SpecError("protobuf text has no null; remove the field instead")
        return repr(value).lower()

    def overwrite(self, node: Node, value: Value) -> list[Splice]:
        splices = super().overwrite(node, value)
        if isinstance(node, Repeated) and isinstance(value, list):
            # Earlier occurrences would add their items to the list.
            splices += map(self._erase, node.fields[:-1])
        return splices

    def create(self, place: Place, left: list[Step], value: Value) -> Splice:
        # One past the last occurrence is the next to be written, and so is the first of an absent field.
        group = place.node
        if isinstance(group, Repeated) and place.parent and left[0] == len(group.items):
            place, left = place.parent, [str(group.fields[0].key.value), *left[1:]]
        return super().create(place, [step for step in left if step != 0], value)

    def insert(self, block: Block, names: list[str], spelled: str) -> Splice:
        if not all(map(NAME.fullmatch, names)):
            raise SpecError(f"{join_path(names)} can't name a protobuf field")
        source = self.source
        *parents, name = names
        levels = [
            *((depth, f"{parent} {{") for depth, parent in enumerate(parents)),
            (len(parents), f"{name}: {spelled}"),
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
        place, left = self.root.descend(steps)
        if left or not place.parent:
            return []
        fields = []
        if isinstance(group := place.node, Repeated):
            # Of a value written twice both go, or the earlier would take over.
            fields = group.fields[:1] if holds_block(group) else group.fields
        elif isinstance(group := place.parent.node, Repeated):
            fields = [field for field in group.fields if field.node is place.node]
        if not fields:
            raise self.source.error(place.node.start, "can't remove one item from a list; set the list")
        return [self._erase(field) for field in fields]

    def _erase(self, field: Field) -> Splice:
        source = self.source
        if source.starts_line(field.start) and (rest := _REST_OF_LINE.match(source.text, field.end)):
            return Splice(source.line_start(field.start), rest.end(), "")
        if source.starts_line(field.start):
            return Splice(field.start, field.end, "")
        blanks = source.blanks_before(field.start)
        # A name may follow a string or a brace with no space, and must not run into the word before.
        touches_next = NAME.match(source.text, field.end)
        return Splice(field.start - len(blanks), field.end, " " if touches_next else "")


def _escape(character: str, quote: str) -> str:
    if character in (quote, "\\"):
        return "\\" + character
    # TAO's older containers read specs in an ASCII locale.
    if " " <= character <= "~":
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))
