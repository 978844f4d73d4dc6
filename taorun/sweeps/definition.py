"""A sweep file, checked as far as it can be without the job."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taorun.errors import UsageError
from taorun.files import read_toml
from taorun.sweeps.ranges import Search, read_search
from taorun.sweeps.resources import Resources, read_resources
from taorun.sweeps.tables import Table, flatten
from taorun.tao.shell import expand, simple_commands

MOST_TRIALS = 100_000
_LARGEST_FILE = 64 << 20
_KEYS = ("command", "name", "metric", "direction", "reuse", "grid", "trials", "search", "slurm")
_DIRECTIONS = ("maximize", "minimize")
Values = dict[str, Any]


@dataclass(frozen=True)
class Definition:
    name: str
    file: Path | None  # None where Python gave the tables
    command: list[str]
    grid: dict[str, list[Any]]
    listed: list[Values]
    search: Search | None
    resources: Resources | None
    metric: str | None  # None for the one that TAO reports
    higher_is_better: bool | None  # None to tell by the metric's name
    reuse: bool

    @property
    def keys(self) -> list[str]:
        listed = (key for values in self.listed for key in values)
        return list(dict.fromkeys([*self.grid, *listed, *(self.search.ranges if self.search else ())]))


def read_definition(path: Path) -> Definition:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is larger than 64 MB")
        content = read_toml(path, most_mb=64)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the sweep file {path}: {getattr(error, 'strerror', error)}") from None
    return define(content, path.resolve())


def define(content: Mapping[str, Any], file: Path | None = None) -> Definition:
    top = Table(content, "the sweep", _KEYS)
    search = read_search(content["search"]) if "search" in content else None
    scoring = top if search is None or "metric" not in content["search"] else search.table
    direction = top.choice("direction", _DIRECTIONS) or (
        search and search.table.choice("direction", _DIRECTIONS)
    )
    definition = Definition(
        name=top.get("name", str) or (file.stem if file else "sweep"),
        file=file,
        command=_command(top),
        grid=_grid(content["grid"]) if "grid" in content else {},
        listed=_listed(content["trials"]) if "trials" in content else [],
        search=search,
        resources=read_resources(content["slurm"]) if "slurm" in content else None,
        metric=scoring.get("metric", str),
        higher_is_better=direction == "maximize" if direction else None,
        reuse=top.get("reuse", bool) is not False,
    )
    if not definition.name.isprintable():
        raise top.refusal("name", "one line of text")
    _check_size(definition)
    return definition


def _command(top: Table) -> list[str]:
    command = top.content.get("command")
    words = _split(command) if isinstance(command, str) else command
    if isinstance(words, list | tuple):  # as `taorun.run` takes them
        words = [str(word) if type(word) is int or isinstance(word, os.PathLike) else word for word in words]
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        # Not shown, since it may hold the key.
        raise UsageError('the sweep needs a command, such as command = "ssd train -e SPEC -r RESULTS"')
    if any("\0" in word for word in words):
        raise UsageError("the sweep's command holds a NUL character")
    return list(words[1:] if words[0] == "taorun" and len(words) > 1 else words)


def _split(line: str) -> list[str]:
    """As a shell would, variables included, so that the key need not stand in the file."""
    line = re.sub(r"\\?\r?\n", " ", line).strip()
    commands = simple_commands(line)
    if line and (len(commands) != 1 or commands[0][-1].end != len(line)):
        raise UsageError(
            "the sweep's command has an open quote, a comment, a redirection or several commands; "
            "give one command, or bash -c '...'"
        )
    env = {"PWD": os.path.realpath("."), **os.environ}
    return [expand(token.spelling, env) for tokens in commands for token in tokens]


def _grid(table: object) -> dict[str, list[Any]]:
    grid = flatten(table, "[grid]")
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise UsageError(f"{key} in [grid] needs a list of one or more values, such as [4, 8]")
    return grid


def _listed(tables: object) -> list[Values]:
    if not isinstance(tables, list | tuple):
        raise UsageError("trials must be a list of tables, each under [[trials]]; a number goes in [search]")
    return [flatten(table, "each of [[trials]]") for table in tables]


def _check_size(definition: Definition) -> None:
    count = len(definition.listed) + (math.prod(map(len, definition.grid.values())) if definition.grid else 0)
    if definition.search and count:
        raise UsageError("[search] chooses its own trials; drop [grid] and [[trials]], or [search]")
    count = definition.search.trials if definition.search else count
    if not count:
        raise UsageError("the sweep is empty; give values under [grid], such as batch_size = [4, 8]")
    if count > MOST_TRIALS:
        raise UsageError(
            f"the sweep has {count:,} trials, and the most is {MOST_TRIALS:,}; "
            "give fewer values, or let a [search] choose among them"
        )
