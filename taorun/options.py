"""taorun's options: each one's type, flag and help. config.py says where their values come from."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, Struct

from taorun.schema import Count, Line, Switch, Text

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TIME = "or a time such as 90m or 12h"

Seconds = Annotated[float, Meta(ge=0, le=1e15, description=f"seconds, 0 or more, {_TIME}")]
SomeSeconds = Annotated[float, Meta(gt=0, le=1e15, description=f"more than 0 seconds, {_TIME}")]
Gpus = Annotated[
    tuple[Annotated[int, Meta(ge=0, le=9999)], ...], Meta(description="GPU numbers, such as 0,1,2")
]
Names = Annotated[tuple[str, ...], Meta(description="names, separated by commas")]
Assignments = Annotated[
    tuple[Annotated[str, Meta(pattern="^[^=]+=")], ...], Meta(description="KEY=VALUE, such as batch_size=8")
]
TwoFolders = Annotated[tuple[str, str], Meta(description="two folders, IMAGES LABELS")]
Urls = Annotated[
    tuple[Annotated[str, Meta(pattern="://")], ...],
    Meta(min_length=1, description="a URL such as slack://... or mailto://..."),
]


def _number(value: object) -> int:
    return int(str(value))


def _time(value: object) -> float:
    text = str(value).strip()
    return float(text[:-1]) * _SECONDS_IN[text[-1]] if text[-1:] in _SECONDS_IN else float(text)


def _yes_or_no(value: object) -> str:
    text = str(value).strip().lower()
    return {"yes": "true", "on": "true", "no": "false", "off": "false"}.get(text, text)


def _list(value: object, separator: str = r"[,\s]+") -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [part for item in items for part in re.split(separator, str(item)) if part]


def _numbers(value: object) -> list[int]:
    return list(map(int, _list(value)))


def _urls(value: object) -> list[str]:
    return _list(value, r"\s+")  # a URL may hold commas


def _paths(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else _list(value)


def _assignments(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}={json.dumps(item, default=str)}" for key, item in value.items()]
    return list(map(str, value if isinstance(value, list) else [value]))


@dataclass(frozen=True)
class Flag:
    """How an option is typed and explained."""

    metavar: str  # one word for each value that it takes
    help: str
    parse: Callable[[object], object] = lambda value: value  # from people's spellings, such as 90m
    repeats: bool = False
    reaches_out: bool = False  # it runs a command or sends data


def _switch(help: str) -> Flag:
    return Flag("", help, _yes_or_no)


class Options(Struct, frozen=True, omit_defaults=True):
    """The options of a run. Each field's annotation holds its flag and its help."""

    name: Annotated[Line | None, Flag("NAME", "name the run; the name works wherever its id does")] = None
    max_attempts: Annotated[
        Count | None,
        Flag(
            "N",
            "give up after N attempts in all (default: no such limit, but give up after 8 in a row "
            "that save no later epoch)",
            _number,
        ),
    ] = None
    max_time: Annotated[
        SomeSeconds | None, Flag("TIME", "end the run after this long, retries and waits included", _time)
    ] = None
    retry_delay: Annotated[
        Seconds | None,
        Flag(
            "TIME",
            "wait this long before each retry (default: 5s, doubling to 5m, before an unchanged retry, "
            "and otherwise 0). Also how long a retry waits for a GPU that another process has filled "
            "(default: 30m; at least 30s)",
            _time,
        ),
    ] = None
    min_batch: Annotated[Count, Flag("N", "never lower the batch size below N (default: 1)", _number)] = 1
    min_gpus: Annotated[Count, Flag("N", "never retry on fewer than N GPUs (default: 1)", _number)] = 1
    gpu_pool: Annotated[
        Gpus,
        Flag(
            "I[,...]",
            "the GPUs that --queue or a sweep chooses from. Without those, the job starts on the GPUs "
            "that it names, and only a retry may move to these",
            _numbers,
            repeats=True,
        ),
    ] = ()
    queue: Annotated[Switch, _switch("wait for free GPUs, then run on those")] = False
    deny: Annotated[Names, Flag("REMEDY[,...]", "never use these remedies", _list, repeats=True)] = ()
    same_results: Annotated[
        Switch,
        _switch("use no remedy that changes results, such as a smaller batch or a lower learning rate"),
    ] = False
    scale_lr: Annotated[
        Switch,
        _switch(
            "when taorun changes the effective batch, scale the learning rate linearly with it: "
            "half the batch, half the rate"
        ),
    ] = False
    set: Annotated[
        Assignments,
        Flag(
            "KEY=VALUE",
            "override a spec value or a flag, as in batch_size=8 or epochs=40. No remedy then changes "
            "that value, even if the job fails with it",
            _assignments,
            repeats=True,
        ),
    ] = ()
    reuse: Annotated[
        Switch,
        _switch("start with the batch size and other changes that an earlier run needed, or that try found"),
    ] = False
    raw_data: Annotated[
        TwoFolders | None,
        Flag("IMAGES LABELS", "the folders to read in place of TFRecords if a retry turns DALI off", _paths),
    ] = None
    grace: Annotated[
        Seconds,
        Flag(
            "TIME",
            "end a job that is stuck this long after a fatal error or a NaN loss (default: 30s)",
            _time,
        ),
    ] = 30
    hang_timeout: Annotated[
        SomeSeconds | None,
        Flag(
            "TIME",
            "end a job that makes no progress for this long (default: 10m if idle, 1h if busy; "
            "three times that before the first step)",
            _time,
        ),
    ] = None
    notify: Annotated[
        Urls,
        Flag(
            "URL",
            "send a message to this Apprise URL at each retry and at the end",
            _urls,
            repeats=True,
            reaches_out=True,
        ),
    ] = ()
    on_event: Annotated[
        Text | None,
        Flag(
            "COMMAND",
            "run a shell command at each retry and at the end, with JSON on its standard input",
            reaches_out=True,
        ),
    ] = None
    strict: Annotated[Switch, _switch("wait for the checks, and do not start if they find an error")] = False
    skip_checks: Annotated[Switch, _switch("do not check the spec, the model and the data")] = False
    skip_finished: Annotated[Switch, _switch("in a script, skip the steps that finished before")] = False
    quiet: Annotated[Switch, _switch("show one status line in place of the job's output")] = False
    detach: Annotated[Switch, _switch("run in the background and print the run's id")] = False
    dry_run: Annotated[
        Switch, _switch("show the command, its GPUs and what each failure would change; start nothing")
    ] = False
    config: Annotated[Text | None, Flag("FILE", "read options from a TOML file")] = None
    signatures: tuple[tuple[Any, str], ...] = ()  # each config file's `[[signatures]]`, with its name


@dataclass(frozen=True)
class Option:
    """A field of `Options` that users can give."""

    key: str
    type: Any
    flag: Flag

    @property
    def spelling(self) -> str:
        return "--" + self.key.replace("_", "-")


OPTIONS = tuple(
    Option(field.name, field.type, flag)
    for field in msgspec.structs.fields(Options)
    for flag in get_args(field.type)
    if isinstance(flag, Flag)
)
