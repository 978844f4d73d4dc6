"""taorun's options: one table, read from the command line, the environment and config files."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from taorun.errors import UsageError
from taorun.files import read_toml

REMEDIES = ("batch", "dali", "xla", "gpus", "workers", "shm", "nccl", "growth", "lr", "amp")
_LARGEST_CONFIG = 1 << 20


class Options(NamedTuple):
    name: str | None = None
    max_attempts: int | None = None
    max_time: float | None = None
    retry_delay: float | None = None
    min_batch: int = 1
    min_gpus: int = 1
    gpu_pool: tuple[int, ...] = ()
    deny: tuple[str, ...] = ()
    same_results: bool = False
    scale_lr: bool = False
    set: tuple[str, ...] = ()  # each is KEY=VALUE
    reuse: bool = False
    raw_data: tuple[str, ...] | None = None
    grace: float = 30
    hang_timeout: float | None = None
    notify: tuple[str, ...] = ()
    on_event: str | None = None
    quiet: bool = False
    detach: bool = False
    dry_run: bool = False
    signatures: tuple[tuple[object, str], ...] = ()  # each file's `[[signatures]]`, with its name


def _items(value: object, separator: str = r"[,\s]+") -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [part for item in items for part in re.split(separator, str(item)) if part]


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text")
    return value


def _name(value: object) -> str:
    if not _text(value).isprintable():
        raise ValueError("give one line of text")
    return str(value)


def _count(value: object) -> int:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", str(value)):
        raise ValueError("give a whole number, 1 or more")
    return int(str(value))


def _seconds(value: object) -> float:
    text = str(value).strip()
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(text[-1:])
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError("give seconds, 0 or more, or a time such as 90m or 12h")
    return seconds


def _some_seconds(value: object) -> float:
    if not _seconds(value):
        raise ValueError("give more than 0 seconds")
    return _seconds(value)


def _switch(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("give true or false")
    return text in ("1", "true", "yes", "on")


def _remedies(value: object) -> tuple[str, ...]:
    if not set(_items(value)) <= set(REMEDIES):
        raise ValueError(f"choose from {', '.join(REMEDIES)}")
    return tuple(_items(value))


def _indexes(value: object) -> tuple[int, ...]:
    if not all(re.fullmatch(r"[0-9]{1,4}", item) for item in _items(value)):
        raise ValueError("give GPU numbers, such as 0,1,2")
    return tuple(map(int, _items(value)))


def _two_folders(value: object) -> tuple[str, ...]:
    folders = list(map(str, value)) if isinstance(value, list) else _items(value)
    if len(folders) != 2:
        raise ValueError("give two folders, IMAGES LABELS")
    return tuple(folders)


def _assignments(value: object) -> tuple[str, ...]:
    if isinstance(value, dict):
        return tuple(f"{key}={json.dumps(item, default=str)}" for key, item in value.items())
    items = tuple(map(str, value if isinstance(value, list) else [value]))
    if not all(re.match(r"[^=]+=", item) for item in items):
        raise ValueError("give KEY=VALUE, such as batch_size=8")
    return items


def _urls(value: object) -> tuple[str, ...]:
    urls = _items(value, r"\s+")
    if not urls or not all("://" in url for url in urls):
        raise ValueError("give a URL such as slack://... or mailto://...")
    return tuple(urls)


class Option(NamedTuple):
    flag: str
    metavar: str  # one word for each value that it takes
    read: Callable[[object], object]
    help: str
    repeats: bool = False
    reaches_out: bool = False  # runs a command or sends data

    @property
    def key(self) -> str:
        return self.flag[2:].replace("-", "_")


OPTIONS = (
    Option("--name", "NAME", _name, "a name for the run"),
    Option("--max-attempts", "N", _count, "a hard cap (default: 8 without progress)"),
    Option("--max-time", "SECONDS", _some_seconds, "end the run after this long, such as 12h"),
    Option("--retry-delay", "SECONDS", _seconds, "the wait before a retry (default: by cause)"),
    Option("--min-batch", "N", _count, "the smallest batch to try"),
    Option("--min-gpus", "N", _count, "the fewest GPUs to try"),
    Option("--gpu-pool", "I[,...]", _indexes, "GPUs that the job may move to", repeats=True),
    Option("--deny", "REMEDY[,...]", _remedies, "remedies never to use", repeats=True),
    Option("--same-results", "", _switch, "use no remedy that changes results"),
    Option("--scale-lr", "", _switch, "scale the learning rate with the batch"),
    Option("--set", "KEY=VALUE", _assignments, "a value of the spec, or a flag, for this run", repeats=True),
    Option("--reuse", "", _switch, "start from the changes that worked last time"),
    Option("--raw-data", "IMAGES LABELS", _two_folders, "the folders to read with DALI off"),
    Option("--grace", "SECONDS", _seconds, "time allowed after a fatal line (default: 30)"),
    Option("--hang-timeout", "SECONDS", _some_seconds, "no progress for this long is a hang"),
    Option("--notify", "URL", _urls, "tell of retries and the end", repeats=True, reaches_out=True),
    Option("--on-event", "COMMAND", _text, "the same, as JSON on its input", reaches_out=True),
    Option("--quiet", "", _switch, "one status line in place of the job's output"),
    Option("--detach", "", _switch, "run in the background and print the run's id"),
    Option("--dry-run", "", _switch, "show the remedies; start and write nothing"),
    Option("--config", "FILE", _text, "read options from a TOML file"),
)
_BY_FLAG = {option.flag: option for option in OPTIONS}
Given = dict[str, Any]


def split_options(words: Sequence[str]) -> tuple[Given, list[str]]:
    """The leading options, and the words from the first that is none (`--` stays with them)."""
    given: Given = {}
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] not in ("--", "-h", "--help", "--version"):
        flag, equals, glued = rest.pop(0).partition("=")
        option = _find(flag, "option")
        wanted = len(option.metavar.split())
        values = [glued] if equals else []
        while len(values) < wanted:
            if not rest or rest[0] in _BY_FLAG:
                raise UsageError(f"{flag} needs {option.metavar}")
            values.append(rest.pop(0))
        value: Any = _read(option, values if wanted > 1 else values[0] if values else True, "")
        given[option.key] = given.get(option.key, ()) + value if option.repeats else value
    return given, rest


def read_keywords(keywords: Mapping[str, object]) -> Given:
    """Options as Python gives them. None is an option that was not given."""
    given = {}
    for key, value in keywords.items():
        option = _find("--" + key.replace("_", "-"), "option")
        if isinstance(value, tuple | set | range):
            value = list(value)
        if value is not None:
            given[option.key] = _read(option, os.fspath(value) if isinstance(value, Path) else value, "")
    return given


def resolve_options(given: Given, env: Mapping[str, str], fallback: Given | None = None) -> Options:
    """The command line wins over the environment, and that over the config files."""
    from_env = {
        option.key: _read(option, env[variable], variable)
        for option in OPTIONS
        if env.get(variable := f"TAORUN_{option.key.upper()}")
    }
    values = {**from_env, **(fallback or {}), **given}
    signatures = []
    for path, trusted in _config_files(values.pop("config", None), env):
        table = _read_config(path)
        if "signatures" in table:
            signatures.append((table.pop("signatures"), str(path)))
        values = {**dict(_read_table(table, path, trusted)), **values}
    return Options(**values, signatures=tuple(signatures))


def _config_files(named: object, env: Mapping[str, str]) -> Iterator[tuple[Path, bool]]:
    seen = set()
    folder = Path(env.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()) / "taorun"
    users = [(folder / "config.toml", True), (folder / "taorun.toml", True)]
    for path, trusted in [
        *([(Path(str(named)), True)] if named else []),
        (Path("taorun.toml"), False),
        *users,
    ]:
        is_there = os.path.isfile(path) or str(path) == str(named and Path(str(named)))  # noqa: PTH113
        if is_there and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            yield path, trusted or Path(real).parent == Path(os.path.realpath(folder))


def _read_config(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_CONFIG:
            raise ValueError("it is larger than 1 MB")
        return read_toml(path)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the config file {path}: {getattr(error, 'strerror', error)}") from None


def _read_table(table: Mapping[str, object], path: Path, trusted: bool) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        option = _find("--" + key.replace("_", "-"), f"setting in {path}:")
        if option.key == "config":
            raise UsageError(f"{path} cannot name another config file")
        if option.reaches_out and not trusted:
            raise UsageError(
                f"./{path} may have come with a clone, so it cannot set {key}; "
                f"give {option.flag}, or name the file with --config"
            )
        yield option.key, _read(option, value, str(path))


def _find(flag: str, what: str) -> Option:
    if flag in _BY_FLAG:
        return _BY_FLAG[flag]
    from difflib import get_close_matches

    nearest = get_close_matches(flag, _BY_FLAG, n=1, cutoff=0.7)
    hint = f"did you mean {nearest[0]}?" if nearest else "see taorun --help (TAO's own go after NET train)"
    shown = flag if flag.startswith("--") else flag[:2]  # the rest of -kSECRET is not for showing
    raise UsageError(f"unknown {what} {shown}; {hint}")


def _read(option: Option, value: object, source: str) -> object:
    try:
        return option.read(value)
    except ValueError as error:
        shown = "not usable" if option.reaches_out else f'"{value}"'.replace("\n", " ")
        raise UsageError(
            f"{option.flag} is {shown}{f' (from {source})' if source else ''}; {error}"
        ) from None
