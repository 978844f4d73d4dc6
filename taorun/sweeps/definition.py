"""A sweep file, checked as far as it can be without the job. docs/sweeps.md describes its keys."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from taorun.errors import UsageError, reason_of
from taorun.files import read_toml
from taorun.journal.sweep import Values
from taorun.runtime.shell import expand, simple_commands
from taorun.schema import Count, CountFromZero, Line, Number, Switch, Text, read_table, refusal

MOST_TRIALS = 100_000
_MOST_STEPS = 1e15  # about what a float tells apart
_CLOCK_TIME = re.compile(r"(?:(\d{1,4})-)?(\d{1,5}):(\d\d):(\d\d)")
_MINUTES = {"s": 1 / 60, "m": 1, "": 1, "h": 60, "d": 1440}
_TIME_LIMIT = 'each job\'s time limit, such as "4h" or "04:00:00"'

Direction = Annotated[Literal["maximize", "minimize"], Meta(description="maximize or minimize")]


class Range(Struct, frozen=True):
    low: Number
    high: Number
    log: Switch = False
    step: Number | None = None

    @property
    def is_whole(self) -> bool:
        return all(isinstance(each, int) for each in (self.low, self.high, self.step or 1))


class Search(Struct, frozen=True):
    """The `[search]` table."""

    trials: Annotated[int, Meta(ge=1, description="the number of trials to run")]
    ranges: Any = {}
    metric: Text | None = None
    direction: Direction | None = None
    seed: CountFromZero | None = None
    prune: Switch = True
    warmup_trials: Count = 3  # must finish before any is pruned
    warmup_epochs: CountFromZero = 1  # no trial is pruned in these


class Slurm(Struct, frozen=True):
    """The `[slurm]` table: what each trial asks of the cluster."""

    time: Any  # text, a number, or TOML's own time
    gpus: CountFromZero | None = None  # None for as many as the trials use
    cpus: Count | None = None
    at_once: Count | None = None
    max_requeues: CountFromZero = 20  # at the time limit
    setup: Annotated[list[str], Meta(description="a list of shell lines")] = []
    executor: Annotated[Literal["slurm", "local"], Meta(description="slurm or local")] = "slurm"
    partition: Text | None = None
    account: Text | None = None
    qos: Text | None = None
    constraint: Text | None = None
    mem: Text | None = None

    def __post_init__(self) -> None:
        if not self.minutes:
            raise refusal("time", self.time, "[slurm]", _TIME_LIMIT)

    @property
    def minutes(self) -> int:
        """The time limit, or 0 where it cannot be read. A bare number is minutes, as it is to sbatch."""
        text = str(self.time).strip()
        if clock := _CLOCK_TIME.fullmatch(text):
            parts = zip(clock.groups(), "dhms", strict=True)
            return math.ceil(sum(int(part or 0) * _MINUTES[unit] for part, unit in parts))
        span = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text)
        return math.ceil(float(span[1]) * _MINUTES[span[2]]) if span else 0


class _SweepFile(Struct, frozen=True):
    command: Any = None  # a refusal must not show it, since it may hold the key
    name: Line | None = None
    metric: Text | None = None
    direction: Direction | None = None
    reuse: Switch = True
    grid: Any = {}
    trials: Any = ()
    search: Any = None
    slurm: Any = None


@dataclass(frozen=True)
class Definition:
    name: str
    file: Path | None  # None where Python gave the tables
    command: list[str]
    grid: dict[str, list[Any]]
    listed: list[Values]
    search: Search | None
    ranges: dict[str, Range | list[Any]]  # of the search; a list is a choice
    slurm: Slurm | None
    metric: str | None  # None for the one that TAO reports
    higher_is_better: bool | None  # None to tell by the metric's name
    reuse: bool

    @property
    def keys(self) -> list[str]:
        return list(
            dict.fromkeys([*self.grid, *(key for values in self.listed for key in values), *self.ranges])
        )


def read_definition(path: Path) -> Definition:
    try:
        content = read_toml(path, most_mb=64)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the sweep file {path}: {reason_of(error)}") from None
    return define(content, path.resolve())


def define(content: Mapping[str, Any], file: Path | None = None) -> Definition:
    """The sweep that a file's tables describe."""
    top = read_table(_SweepFile, content, "the sweep")
    search = None if top.search is None else read_table(Search, top.search, "[search]")
    direction = top.direction or (search and search.direction)
    definition = Definition(
        name=top.name or (file.stem if file else "sweep"),
        file=file,
        command=_command(top.command),
        grid=_grid(top.grid),
        listed=_listed(top.trials),
        search=search,
        ranges=_ranges(search.ranges) if search else {},
        slurm=None if top.slurm is None else read_table(Slurm, top.slurm, "[slurm]"),
        metric=(search and search.metric) or top.metric,
        higher_is_better=direction == "maximize" if direction else None,
        reuse=top.reuse,
    )
    _check_size(definition)
    return definition


def _command(command: object) -> list[str]:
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
    """Splits a command as a shell would, variables included, so that the key need not stand in the file."""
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
    grid = _flatten(table, "[grid]")
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise UsageError(f"{key} in [grid] needs a list of one or more values, such as [4, 8]")
    return grid


def _listed(tables: object) -> list[Values]:
    if not isinstance(tables, list | tuple):
        raise UsageError("trials must be a list of tables, each under [[trials]]; a number goes in [search]")
    return [_flatten(table, "each of [[trials]]") for table in tables]


def _ranges(table: object) -> dict[str, Range | list[Any]]:
    if not (ranges := _flatten(table, "[search.ranges]", ends_at="low")):
        raise UsageError("[search.ranges] is empty; give, say, learning_rate = { low = 1e-4, high = 1e-2 }")
    return {
        key: value if isinstance(value, list) and value else _range(key, value)
        for key, value in ranges.items()
    }


def _range(key: str, table: object) -> Range:
    if not isinstance(table, Mapping):
        raise UsageError(f"{key} in [search.ranges] needs a list of choices, or {{ low = ..., high = ... }}")
    found = read_table(Range, table, title := f"the range of {key}")
    low, high, step = found.low, found.high, found.step
    rules = [
        ("low", abs(low) < math.inf, "a number"),
        ("high", abs(high) < math.inf, "a number"),
        ("high", high > low, "more than low"),
        ("low", low > 0 or not found.log, "more than 0, for a logarithmic range"),
        (
            "step",
            step is None or (0 < step < math.inf and not found.log),
            "more than 0, and none in a logarithmic range",
        ),
        ("step", not step or high - low <= step * _MOST_STEPS, "a larger one, or none"),
    ]
    for name, holds, wanted in rules:
        if not holds:
            raise refusal(name, table[name], title, wanted)
    return found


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


def _flatten(table: object, title: str, *, ends_at: str | None = None) -> dict[str, Any]:
    """A table's values by their paths. TOML reads `a.b = 1` as nested tables, where people mean "a.b"."""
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
    """A value as TOML would give it. Python's callers also give tuples, ranges and NumPy's values."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value
