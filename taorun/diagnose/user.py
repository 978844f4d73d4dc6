"""Signatures from the user's config file."""

import re
from typing import NamedTuple

from taorun.diagnose.patterns import compile_one
from taorun.diagnose.values import Role

_KEYS = ("kind", "literal", "pattern", "role", "advice")
_ROLES = ("cause", "fallout", "ending", "hint", "harmless")
# Each signature joins one automaton with all the others, whose size is capped.
_MAX_INSTRUCTIONS = 2000


class SignatureError(ValueError):
    """A user's signature can't be used. The message is one line that names the file and the key."""


class UserSignature(NamedTuple):
    kind: str
    literal: str | None = None
    pattern: str | None = None
    role: Role = Role.CAUSE
    advice: str | None = None


def parse_user_signatures(tables: object, source: str) -> list[UserSignature]:
    """Checks the value of `[[signatures]]` in the config file that `source` names."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SignatureError(f"{source}: signatures must be a list of tables; start each with [[signatures]]")
    return [_parse(table, f"{source}: signatures[{number}]") for number, table in enumerate(tables, 1)]


def _parse(table: dict[str, object], where: str) -> UserSignature:
    given: dict[str, str] = {}
    for key, value in table.items():
        if key not in _KEYS:
            raise SignatureError(f"{where} has the unknown key {key!r}; use {', '.join(_KEYS)}")
        if not isinstance(value, str) or not value.strip():
            raise SignatureError(f"{where}.{key} is {value!r}; give some text, in quotes")
        if key in ("literal", "pattern") and ("\n" in value or "\r" in value):
            raise SignatureError(f"{where}.{key} spans lines; give text from one line of output")
        given[key] = value

    if "kind" not in given:
        raise SignatureError(
            f"{where}.kind is missing; give one from `taorun explain --kinds`, or a new name"
        )
    if not re.fullmatch(r"[\w-]+", given["kind"]):
        raise SignatureError(f"{where}.kind is {given['kind']!r}; use letters, digits, _ and - only")
    if "literal" not in given and "pattern" not in given:
        raise SignatureError(f"{where} has no literal and no pattern; give one of them, or both")
    if (role := given.get("role", "cause")) not in _ROLES:
        raise SignatureError(f"{where}.role is {role!r}; use one of {', '.join(_ROLES)}")
    if "pattern" in given:
        _check_pattern(given["pattern"], f"{where}.pattern", alone="literal" not in given)
    return UserSignature(
        given["kind"], given.get("literal"), given.get("pattern"), Role(role), given.get("advice")
    )


def _check_pattern(pattern: str, where: str, *, alone: bool) -> None:
    try:
        compile_one(pattern)
        regex = compile_one(f"(?:{pattern})")  # as it is used: an open \Q would swallow its neighbours
    except ValueError as error:
        raise SignatureError(f"{where} is not an RE2 expression ({error}); fix it, or use literal") from None
    if regex.programsize > _MAX_INSTRUCTIONS:
        raise SignatureError(f"{where} is too large; use * or + in place of long counted repeats")
    if alone and regex.search(b""):
        raise SignatureError(f"{where} matches an empty line; make it match some text of the message")
