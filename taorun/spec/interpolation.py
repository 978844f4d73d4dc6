"""The values at places, as written or with OmegaConf's `${a.b}` references followed."""

import re
from collections.abc import Callable

from taorun.lazy import lazy_pattern

from .paths import Place, Step
from .tree import Scalar, Sequence, Value, holds_block, meant

_REFERENCE = lazy_pattern(r"\$\{ *(\.*)([\w\[-][\w.\[\]-]*) *\}")
# Backslashes escape only in front of `${`, where two stand for one.
_OPENING = lazy_pattern(r"(?<!\\)(\\*)\$\{")
_MISSING = "???"

# References can loop, or double their text at every step.
_MAX_STEPS = 100
_MAX_SIZE = 100_000


def escaped(value: Value) -> Value:
    """`value` as it must be written for OmegaConf to find no reference in it."""
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return _OPENING.sub(r"\1\1\\${", value) if isinstance(value, str) else value


def as_written(place: Place) -> Value:
    return _collect(place, as_written)


def resolved(place: Place) -> Value:
    """The value with references followed. One that can't be followed stays as it is written."""
    if isinstance(meant(place.node), Sequence):
        return _collect(place, resolved)
    try:
        return _Resolver().value(place)
    except _Unresolved:
        return as_written(place)


def referent(place: Place) -> Place:
    """The place that this one stands for, where it holds nothing but a reference."""
    try:
        return _Resolver().follow(place)
    except _Unresolved:
        return place


def _collect(place: Place, value_of: Callable[[Place], Value]) -> Value:
    node = meant(place.node)
    if isinstance(node, Sequence) and not holds_block(node):
        return [value_of(Place(item, place)) for item in node.items]
    return node.value if isinstance(node, Scalar) else None


class _Unresolved(Exception):
    """A custom resolver, a missing key, a loop or a bomb."""


class _Resolver:
    """Resolves one value, within a budget."""

    def __init__(self) -> None:
        self._steps = 0
        self._size = 0

    def value(self, place: Place) -> Value:
        place = self.follow(place)
        match meant(place.node):
            case Scalar(value=str(text)):
                self._spend(size=len(text))
                return self._expand(text, place)
            case Sequence(items=items):
                self._spend(steps=1, size=len(items))
        return _collect(place, self.value)

    def follow(self, place: Place) -> Place:
        match meant(place.node):
            case Scalar(value=str(text)) if reference := _REFERENCE.fullmatch(text):
                return self._target(reference, place)
        return place

    def _expand(self, text: str, place: Place) -> str:
        pieces, position = [], 0
        for opening in _OPENING.finditer(text):
            backslashes, is_escaped = divmod(len(opening[1]), 2)
            pieces += [text[position : opening.start()], "\\" * backslashes]
            position = opening.end(1)
            if is_escaped:
                continue
            if not (reference := _REFERENCE.match(text, position)):
                raise _Unresolved
            target = self._target(reference, place)
            if not isinstance(meant(target.node), Scalar):
                raise _Unresolved
            pieces.append(str(self.value(target)))
            position = reference.end()
        return "".join(pieces) + text[position:]

    def _target(self, reference: re.Match[str], origin: Place) -> Place:
        self._spend(steps=1, size=len(reference[0]))
        dots, path = reference.groups()
        ancestors = list(origin.upwards())
        if len(dots) >= len(ancestors):
            raise _Unresolved
        place = ancestors[len(dots) or -1]
        for name in re.findall(r"[\w-]+", path):
            step: Step = name
            if isinstance(meant(place.node), Sequence):
                if not re.fullmatch(r"[0-9]{1,9}", name):
                    raise _Unresolved
                step = int(name)
            if not (child := place.child(step)):
                raise _Unresolved
            place = self.follow(child)
        if isinstance(node := meant(place.node), Scalar) and node.value == _MISSING:
            raise _Unresolved
        return place

    def _spend(self, steps: int = 0, size: int = 0) -> None:
        self._steps += steps
        self._size += size
        if self._steps > _MAX_STEPS or self._size > _MAX_SIZE:
            raise _Unresolved
