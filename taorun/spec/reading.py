"""From a file or bytes to a spec, in whichever syntax it is written."""

import re
import stat
from pathlib import Path, PurePath

from .editor import Editor, Syntax
from .errors import SpecError
from .json_editor import JsonEditor
from .prototext_editor import PrototextEditor
from .source import Source
from .spec import Spec

MAX_BYTES = 10_000_000

# `name {` is protobuf text and nothing else, though YAML would take it for the start of a key.
_PROTOBUF_BLOCK = re.compile(r"^[ \t]*\w+\s*[{<]", re.MULTILINE)


def read_spec(path: Path) -> Spec:
    """Raises OSError where the file can't be opened, and SpecError where it is no spec."""
    # Asked before opening: a pipe would block, and reading it would take the job's spec away.
    if not stat.S_ISREG(path.stat().st_mode):
        raise SpecError("not a regular file")
    with path.open("rb") as file:
        return parse_spec(file.read(MAX_BYTES + 1), path.name)


def parse_spec(data: bytes, name: str) -> Spec:
    """The content decides the syntax, and the suffix of `name` where the content fits two."""
    if len(data) > MAX_BYTES:
        raise SpecError(f"larger than {MAX_BYTES // 1_000_000} MB")
    source = Source(data)
    errors = []
    for syntax in _likely_syntaxes(source.text, PurePath(name).suffix.lower()):
        try:
            return Spec(_editor(syntax)(source))
        except SpecError as error:
            errors.append(error)
    # The parser that came furthest is the one that the file was written for.
    raise max(errors, key=lambda error: error.line or 0)


def _likely_syntaxes(text: str, suffix: str) -> list[Syntax]:
    is_named_yaml = suffix in (".yaml", ".yml")
    if text.lstrip().startswith("{") and not is_named_yaml:
        return ["json"] if suffix == ".json" else ["json", "yaml"]
    if _PROTOBUF_BLOCK.search(text):
        return ["prototext", "yaml"] if is_named_yaml else ["prototext"]
    return ["yaml"] if is_named_yaml else ["prototext", "yaml"]


def _editor(syntax: Syntax) -> type[Editor]:
    if syntax == "yaml":
        from .yaml_editor import YamlEditor  # PyYAML is slow to import

        return YamlEditor
    return JsonEditor if syntax == "json" else PrototextEditor
