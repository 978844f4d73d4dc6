"""The spec itself: reading one, its values by path, and edits that each give a new spec."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from taorun.spec.editor import Editor, Syntax
from taorun.spec.interpolation import as_written, dereference, resolved
from taorun.spec.json_syntax import JsonEditor
from taorun.spec.prototext_syntax import PrototextEditor
from taorun.spec.source import Source, SpecError, Splice
from taorun.spec.tree import (
    Block,
    Location,
    Repeated,
    Step,
    Value,
    effective,
    holds_block,
    items_of,
    join_path,
    split_path,
)
from taorun.spec.yaml_syntax import YamlEditor

# The job waits while its spec is parsed, which takes up to a second at this size, and two at worst.
MAX_BYTES = 200_000

# `name {` is protobuf text and nothing else, though YAML would take it for the start of a key.
_PROTOBUF_BLOCK = re.compile(r"^[ \t]*\w+\s*[{<]", re.MULTILINE)


def read_spec(path: Path) -> Spec:
    """The spec in a file. Raises OSError where it can't be opened, and SpecError where it is no spec."""
    # Asked before opening: a pipe would block, and reading it would take the job's spec away.
    if not stat.S_ISREG(path.stat().st_mode):
        raise SpecError("not a regular file")
    with path.open("rb") as file:
        return parse_spec(file.read(MAX_BYTES + 1), path.name)


def parse_spec(data: bytes, name: str) -> Spec:
    """The spec in `data`. Its content decides the syntax, and the suffix of `name` where two would fit."""
    if len(data) > MAX_BYTES:
        raise SpecError(f"larger than {MAX_BYTES // 1000} kB")
    source = Source(data)
    errors = []
    for editor in _likely_editors(source.text, PurePath(name).suffix.lower()):
        try:
            return Spec(editor(source))
        except SpecError as error:
            errors.append(error)
    # The parser that came furthest is the one that the file was written for.
    raise max(errors, key=lambda error: error.line or 0)


def _likely_editors(text: str, suffix: str) -> list[type[Editor]]:
    is_named_yaml = suffix in (".yaml", ".yml")
    if text.lstrip().startswith("{") and not is_named_yaml:
        return [JsonEditor] if suffix == ".json" else [JsonEditor, YamlEditor]
    if _PROTOBUF_BLOCK.search(text):
        return [PrototextEditor, YamlEditor] if is_named_yaml else [PrototextEditor]
    return [YamlEditor] if is_named_yaml else [PrototextEditor, YamlEditor]


@dataclass(frozen=True)
class Leaf:
    """A single value or a list of values, with its path and its line."""

    path: str
    value: Value
    line: int


class Spec:
    """An immutable spec, with values at paths like `dataset_config.data_sources[1].tfrecords_path`.

    Without an index, a repeated block means the first, and a value written twice the one that wins.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    @property
    def syntax(self) -> Syntax:
        return self._editor.syntax

    @property
    def data(self) -> bytes:
        return self._editor.source.data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and (self.syntax, self.data) == (other.syntax, other.data)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return f"<Spec: {len(self.data)} bytes of {self.syntax}>"

    def get(self, path: str) -> Value:
        """The value, with YAML's simple `${...}` references followed. None if absent or a block."""
        location = self._find(path)
        return self._value(location) if location else None

    def raw(self, path: str) -> Value:
        """The value with its references left as they are written. None if absent or a block."""
        location = self._find(path)
        return as_written(location) if location else None

    def has(self, path: str) -> bool:
        return self._find(path) is not None

    def count(self, path: str) -> int:
        """How often a field occurs, or how long a list is."""
        if not (location := self._find(path)):
            return 0
        items = items_of(self._follow(location).node)
        return 1 if items is None else len(items)

    def leaves(self) -> Iterator[Leaf]:
        """Every single value and list of values."""
        return self._leaves(self._editor.root, [])

    def set(self, path: str, value: Value) -> Spec:
        """A spec with this value changed or added. Keys that shared it by an alias keep the old one."""
        steps, spec = split_path(path), self
        while splices := spec._editor.expand_aliases(steps):
            spec = spec._spliced(splices)
        return spec._spliced(spec._editor.set(steps, value))

    def remove(self, path: str) -> Spec:
        """A spec without this field. Only protobuf text allows it."""
        return self._spliced(self._editor.remove(split_path(path)))

    def _spliced(self, splices: list[Splice]) -> Spec:
        return Spec(type(self._editor)(self._editor.source.spliced(splices))) if splices else self

    def _find(self, path: str) -> Location | None:
        location = self._editor.root
        for step in split_path(path):
            if not (child := self._follow(location).child(step)):
                return None
            location = child
        return location

    def _follow(self, location: Location) -> Location:
        return dereference(location) if self.syntax == "yaml" else location

    def _value(self, location: Location) -> Value:
        return resolved(location) if self.syntax == "yaml" else as_written(location)

    def _leaves(self, location: Location, steps: list[Step]) -> Iterator[Leaf]:
        node = location.node
        is_repeated = isinstance(node, Repeated) and len(node.fields) > 1
        if not is_repeated and isinstance(block := effective(node), Block):
            for name, child in block.children.items():
                yield from self._leaves(Location(child, location), [*steps, name])
        elif is_repeated or holds_block(node):
            for index, item in enumerate(items_of(node) or []):
                yield from self._leaves(Location(item, location), [*steps, index])
        elif not holds_block(self._follow(location).node):
            yield Leaf(join_path(steps), self._value(location), self._editor.source.line_number(node.start))
