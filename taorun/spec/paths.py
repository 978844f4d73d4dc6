"""Paths such as `dataset.sources[1].name`, and the places in a tree that they lead to.

A key that holds a dot or a bracket is written as a JSON string in brackets: `classes["no. 1"]`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .errors import SpecError
from .tree import Block, Node, Sequence, items_of, meant

Step = str | int

_NAME = r"[^.\[\]]+"
_STEP = re.compile(rf'(?:^|(?<=.)\.)({_NAME})|\[([0-9]{{1,9}}|"(?:[^"\\]|\\.)*")\]', re.DOTALL)


def split_path(path: str) -> list[Step]:
    steps: list[Step] = []
    position = 0
    while position < len(path) or not steps:
        try:
            if not (step := _STEP.match(path, position)):
                raise ValueError
            steps.append(step[1] or json.loads(step[2]))
        except ValueError:
            raise SpecError(f"{path!r} is not a path like dataset.sources[0].name") from None
        position = step.end()
    return steps


def join_path(steps: Iterable[Step]) -> str:
    return "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(_NAME, step) else f"[{json.dumps(step)}]"
        for step in steps
    ).removeprefix(".")


class Place(NamedTuple):
    """A node and the way to it, since aliases put one node in many places."""

    node: Node
    parent: Place | None = None

    def child(self, step: Step) -> Place | None:
        if isinstance(step, int):
            items = items_of(self.node) or []
            return Place(items[step], self) if step < len(items) else None
        holder = self._holder_of_names()
        if isinstance(block := meant(holder.node), Block) and step in block.children:
            return Place(block.children[step], holder)
        return None

    def _holder_of_names(self) -> Place:
        """A name that follows a list, with no index, is looked up in the first item."""
        first = self.child(0) if isinstance(meant(self.node), Sequence) else None
        return first._holder_of_names() if first else self

    def descend(self, steps: list[Step]) -> tuple[Place, list[Step]]:
        """The deepest place on the way that exists, and the steps that are left from there."""
        place = self
        for taken, step in enumerate(steps):
            if not (child := place.child(step)):
                return place._holder_of_names() if isinstance(step, str) else place, steps[taken:]
            place = child
        return place, []

    def upwards(self) -> Iterator[Place]:
        """This place, its parent, and so on to the root."""
        place: Place | None = self
        while place:
            yield place
            place = place.parent
