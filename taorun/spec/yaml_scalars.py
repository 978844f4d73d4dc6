"""YAML's single values: read as OmegaConf reads them, and written so that plain PyYAML agrees."""

import re
from contextlib import suppress

from yaml import ScalarNode
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from .tree import Atom

CORE_TAG = "tag:yaml.org,2002:"

_RESOLVER = Resolver()
_CONSTRUCTOR = SafeConstructor()
_LITERAL_TAGS = {CORE_TAG + name for name in ("bool", "float", "int", "null")}
# YAML 1.1 wants a dot and a sign in 1.0e-4; OmegaConf does without them.
_EXPONENT_FORM = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_LONGEST_NUMBER = 400  # reading a longer one takes quadratic time
_SAFE_WITHOUT_QUOTES = re.compile(r"[A-Za-z_/][A-Za-z0-9_/.-]*")


def read_word(word: str, tag: str | None = None) -> Atom:
    """The value of an unquoted or tagged scalar. Dates and unknown tags stay text."""
    if len(word) > _LONGEST_NUMBER:
        return word
    if tag is None and _EXPONENT_FORM.fullmatch(word):
        tag = CORE_TAG + "float"
    tag = tag or _RESOLVER.resolve(ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    if tag in _LITERAL_TAGS:
        with suppress(ValueError, LookupError, OverflowError):
            value: Atom = _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, ScalarNode(tag, word))
            return value
    return word


def spell_text(text: str, style: str) -> str:
    """`text` on one line, in `style` where that keeps it the same text."""
    if not style and _SAFE_WITHOUT_QUOTES.fullmatch(text) and read_word(text) == text:
        return text
    if style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return '"' + "".join(map(_escape, text)) + '"'


def spell_literal(value: int | float | bool | None) -> str:
    word = "null" if value is None else repr(value).lower()
    if isinstance(value, float) and "." not in word:
        return word.replace("e", ".0e").replace("inf", ".inf").replace("nan", ".nan")
    return word


def _escape(character: str) -> str:
    if character == '"':
        return '\\"'
    if character.isprintable() and character != "\\":
        return character
    return character.encode("unicode_escape").decode()
