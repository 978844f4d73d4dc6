"""The types of values that people write in options and TOML files, and refusals that say what to give."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from taorun.errors import UsageError, nearest

_Table = TypeVar("_Table", bound=Struct)

Count = Annotated[int, Meta(ge=1, lt=10**9, description="a whole number, 1 or more")]
CountFromZero = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Number = Annotated[int | float, Meta(description="a number")]
Switch = Annotated[bool, Meta(description="true or false")]
Text = Annotated[str, Meta(pattern=r"\S", description="some text")]
Line = Annotated[str, Meta(pattern=r"^(?=.*\S)[^\x00-\x1f\x7f-\x9f]+\Z", description="one line of text")]


def wanted_for(kind: Any) -> str:
    """What to give for a value of this type, from the description in its `Meta`."""
    node = inspect.type_info(kind)
    if isinstance(node, inspect.UnionType):
        node = node.types[0]
    assert isinstance(node, inspect.Metadata) and node.extra_json_schema
    return str(node.extra_json_schema["description"])


def read_table(kind: type[_Table], table: object, title: str) -> _Table:
    """A table as a struct. Each key is converted by itself, so that a refusal can name it."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{title} must be a table of keys and values")
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for key in table:
        if key not in fields:
            raise UsageError(f"{title} has an unknown key {key}; did you mean {nearest(str(key), fields)}?")
    values = {}
    for key, field in fields.items():
        is_unset = table.get(key) is None or (table[key] == "" and field.default is None)
        if field.required or not is_unset:
            try:
                values[key] = msgspec.convert(table.get(key), field.type)
            except msgspec.ValidationError:
                raise refusal(key, table.get(key), title, wanted_for(field.type)) from None
    return kind(**values)


def refusal(key: str, value: object, title: str, wanted: str) -> UsageError:
    """The error for a wrong value in a table. None is a value that is missing."""
    shown = "missing" if value is None else json.dumps(value, default=str)
    return UsageError(f"{key} in {title} is {shown}; give {wanted}")
