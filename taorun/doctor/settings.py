"""Finds a job's settings by pattern, each with the place where the user wrote it."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from taorun.tao.job import Job
from taorun.tao.settings import Value


@dataclass(frozen=True)
class Setting:
    name: str  # as the spec or the command spells it
    value: Value
    line: int | None = None  # None on the command line, and for one that is left out

    @property
    def path(self) -> str:
        """Its name, with an override's `.0.` spelled as the spec's `[0].`"""
        return re.sub(r"\.(\d+)(?=\.|$)", r"[\1]", self.name)

    @property
    def indexes(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\[(\d+)\]", self.path))) or (0,)

    def __str__(self) -> str:
        return f"{self.name} (line {self.line})" if self.line else self.name


@lru_cache(maxsize=4)
def settings_of(job: Job) -> tuple[Setting, ...]:
    """Every value of the spec and every override. An override hides what it replaces."""
    overrides = [Setting(name, job.value(name)) for name in dict.fromkeys(job.arguments.overrides())]
    hidden = tuple(f"{each.path}{end}" for each in overrides for end in ".[")
    leaves = (
        Setting(
            leaf.path, job.value(leaf.path) if overrides and leaf.value != "???" else leaf.value, leaf.line
        )
        for leaf in job.leaves
        if not f"{leaf.path}.".startswith(hidden)
    )
    return (*overrides, *leaves)


def find_settings(job: Job, pattern: str) -> list[Setting]:
    """Those that have a value. In a pattern `*` is any one key, and `[*]` any item of a list."""
    if pattern.startswith("-"):
        return [Setting(pattern, job.value(pattern))] if job.arguments.has(pattern) else []
    source = re.escape(job.filled_in(pattern)).replace(r"\[\*\]", r"(\[\d+\])?").replace(r"\*", r"\w+")
    fits = re.compile(source).fullmatch
    return [each for each in settings_of(job) if each.value not in (None, "", "???") and fits(each.path)]


def items_in(value: Value) -> list[object] | None:
    """The items of a list, also of one written as text, such as "[1, 1/3]". None where it is no list."""
    if isinstance(value, list):
        return list(value)
    try:
        node = ast.parse(str(value).strip()[:10_000], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return list(map(_literal, node.elts)) if isinstance(node, ast.List | ast.Tuple) else None


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None  # TAO evaluates it; taorun does not
