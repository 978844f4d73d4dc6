"""Reads a table of a sweep file so that every mistake gets one line that names it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from taorun.errors import UsageError

_T = TypeVar("_T")
_KINDS: dict[type, str] = {str: "text", bool: "true or false", int: "a whole number", list: "a list"}


class Table:
    def __init__(self, content: object, title: str, keys: Sequence[str]) -> None:
        if not isinstance(content, Mapping):
            raise UsageError(f"{title} must be a table of keys and values")
        for key in content:
            if key not in keys:
                [nearest] = get_close_matches(str(key), keys, n=1, cutoff=0)
                raise UsageError(f"{title} has an unknown key {key}; did you mean {nearest}?")
        self.content, self._title = content, title

    def get(self, key: str, kind: type[_T]) -> _T | None:
        value = self.content.get(key)
        if value is not None and type(value) is not kind:
            raise self.refusal(key, _KINDS[kind])
        return value

    def count(self, key: str, least: int = 1) -> int | None:
        if (value := self.get(key, int)) is not None and value < least:
            raise self.refusal(key, f"a whole number, {least} or more")
        return value

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        if (value := self.get(key, str)) not in (None, *choices):
            raise self.refusal(key, " or ".join(choices))
        return value

    def refusal(self, key: str, wanted: str) -> UsageError:
        value = json.dumps(self.content[key], default=str) if key in self.content else "missing"
        return UsageError(f"{key} in {self._title} is {value}; give {wanted}")


def flatten(table: object, title: str, *, ends_at: str | None = None) -> dict[str, Any]:
    """TOML reads `a.b = 1` as nested tables, where people mean the path "a.b"."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{title} must be a table of keys and values")
    flat: dict[str, Any] = {}
    for key, value in _leaves(table, "", ends_at):
        if key in flat:  # to TOML, a.b and "a.b" are two keys
            raise UsageError(f"{key} is given twice in {title}; keep one")
        flat[key] = value
    return flat


def _leaves(table: Mapping[str, Any], prefix: str, ends_at: str | None) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and ends_at not in value:
            yield from _leaves(value, f"{prefix}{key}.", ends_at)
        else:
            yield f"{prefix}{key}", _plain(value)


def _plain(value: Any) -> Any:
    """Python's callers also give tuples, ranges and NumPy's values."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value
