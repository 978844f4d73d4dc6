"""OmegaConf's interpolation: values with their `${a.b}` references followed, or left as written."""

import re
from collections.abc import Callable

from taorun.spec.tree import Location, Scalar, Sequence, Step, Value, effective, holds_block

_REFERENCE = re.compile(r"\$\{ *(\.*)([\w\[-][\w.\[\]-]*) *\}")
# Backslashes escape only in front of `${`, where two stand for one.
_OPENING = re.compile(r"(?<!\\)(\\*)\$\{")
_MISSING = "???"

# References can loop, or double their text at every step.
_MAX_STEPS = 100
_MAX_SIZE = 100_000


def escaped(value: Value) -> Value:
    """`value` as it must be written for OmegaConf to find no reference in it."""
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return _OPENING.sub(r"\1\1\\${", value) if isinstance(value, str) else value


def as_written(location: Location) -> Value:
    """The value with its references left alone."""
    return _collect(location, as_written)


def resolved(location: Location) -> Value:
    """The value with references followed. One that can't be followed stays as it is written."""
    if isinstance(effective(location.node), Sequence):
        return _collect(location, resolved)
    try:
        return _Resolver().value(location)
    except _Unresolved:
        return as_written(location)


def dereference(location: Location) -> Location:
    """The location that this one refers to, if it holds nothing but a reference; otherwise itself."""
    try:
        return _Resolver().follow(location)
    except _Unresolved:
        return location


def _collect(location: Location, value_of: Callable[[Location], Value]) -> Value:
    node = effective(location.node)
    if isinstance(node, Sequence) and not holds_block(node):
        return [value_of(Location(item, location)) for item in node.items]
    return node.value if isinstance(node, Scalar) else None


class _Unresolved(Exception):
    """A reference can't be followed: a custom resolver, a missing key, a loop, or too much text."""


class _Resolver:
    """Resolves one value, within a budget."""

    def __init__(self) -> None:
        self._steps = 0
        self._size = 0

    def value(self, location: Location) -> Value:
        location = self.follow(location)
        match effective(location.node):
            case Scalar(value=str(text)):
                self._spend(size=len(text))
                return self._expand(text, location)
            case Sequence(items=items):
                self._spend(steps=1, size=len(items))
        return _collect(location, self.value)

    def follow(self, location: Location) -> Location:
        match effective(location.node):
            case Scalar(value=str(text)) if reference := _REFERENCE.fullmatch(text):
                return self._target(reference, location)
        return location

    def _expand(self, text: str, location: Location) -> str:
        pieces, position = [], 0
        for opening in _OPENING.finditer(text):
            backslashes, is_escaped = divmod(len(opening[1]), 2)
            pieces += [text[position : opening.start()], "\\" * backslashes]
            position = opening.end(1)
            if is_escaped:
                continue
            if not (reference := _REFERENCE.match(text, position)):
                raise _Unresolved
            target = self._target(reference, location)
            if not isinstance(effective(target.node), Scalar):
                raise _Unresolved
            pieces.append(str(self.value(target)))
            position = reference.end()
        return "".join(pieces) + text[position:]

    def _target(self, reference: re.Match[str], origin: Location) -> Location:
        self._spend(steps=1, size=len(reference[0]))
        dots, path = reference.groups()
        ancestors = list(origin.to_root())
        if len(dots) >= len(ancestors):
            raise _Unresolved
        location = ancestors[len(dots) or -1]
        for name in re.findall(r"[\w-]+", path):
            step: Step = name
            if isinstance(effective(location.node), Sequence):
                if not re.fullmatch(r"[0-9]{1,9}", name):
                    raise _Unresolved
                step = int(name)
            if not (child := location.child(step)):
                raise _Unresolved
            location = self.follow(child)
        if isinstance(node := effective(location.node), Scalar) and node.value == _MISSING:
            raise _Unresolved
        return location

    def _spend(self, steps: int = 0, size: int = 0) -> None:
        self._steps += steps
        self._size += size
        if self._steps > _MAX_STEPS or self._size > _MAX_SIZE:
            raise _Unresolved
