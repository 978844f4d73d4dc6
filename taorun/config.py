"""Resolves taorun's options from the command line, the environment, config files and a run's record."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from taorun.diagnose import Catalogue, SignatureError, parse_user_signatures
from taorun.errors import UsageError, nearest, reason_of
from taorun.files import read_toml
from taorun.options import OPTIONS, Option, Options
from taorun.retry.remedies import DENIABLE
from taorun.schema import wanted_for

Given = dict[str, Any]  # the options that one source sets, by their keys

_BY_SPELLING = {option.spelling: option for option in OPTIONS}
_PROJECT_FILE = Path("taorun.toml")
# These may hold tokens, or are about one start alone.
_UNRECORDED = ("notify", "on_event", "detach", "dry_run", "signatures")


def split_options(
    words: Sequence[str], until: Callable[[str], bool] = lambda _: False
) -> tuple[Given, list[str]]:
    """The leading options, and the words from the first that is none (`--` stays with them)."""
    given: Given = {}
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] not in ("--", "-h", "--help", "--version"):
        if until(rest[0]):
            break
        spelling, equals, glued = rest.pop(0).partition("=")
        option = _find(spelling, "option")
        wanted = len(option.flag.metavar.split())
        values = [glued] if equals else []
        while len(values) < wanted:
            if not rest or rest[0] in _BY_SPELLING:
                raise UsageError(f"{spelling} needs {option.flag.metavar}")
            values.append(rest.pop(0))
        value = _read(option, values if wanted > 1 else values[0] if values else True)
        given[option.key] = given.get(option.key, ()) + value if option.flag.repeats else value
    return given, rest


def read_keywords(keywords: Mapping[str, object]) -> Given:
    """Options as Python's callers give them. None is an option that was not given."""
    given = {}
    for key, value in keywords.items():
        option = _find("--" + key.replace("_", "-"), "option")
        if isinstance(value, tuple | set | range):
            value = list(value)
        if value is not None:
            given[option.key] = _read(option, os.fspath(value) if isinstance(value, Path) else value)
    return given


def read_environment() -> Given:
    """The options that TAORUN_<OPTION> variables set."""
    variables = {f"TAORUN_{option.key.upper()}": option for option in OPTIONS}
    return {
        option.key: _read(option, os.environ[name], name)
        for name, option in variables.items()
        if os.environ.get(name)
    }


def resolve_options(given: Given, recorded: Mapping[str, Any] | None = None) -> Options:
    """Each option from the first source that has it.

    The order is `given`, the environment, the file named by --config, what a resumed run has on
    record, the config file that it began with, ./taorun.toml, and the user's own config file.
    """
    values = {**read_environment(), **given}
    earlier = _read_recorded(recorded or {})
    named = Path(values["config"]) if "config" in values else None
    signatures = []
    for path, is_trusted in _config_files(named, earlier.get("config")):
        table = _read_config(path)
        if "signatures" in table:
            signatures.append((table.pop("signatures"), str(path)))
        from_file = dict(_read_table(table, path, is_trusted))
        values = {**from_file, **({} if path == named else earlier), **values}
    values = {**earlier, **values}
    if named:
        values["config"] = str(named.absolute())
    if "set" in earlier:  # a value set now adds to those that the run began with
        values["set"] = tuple(
            {each.partition("=")[0]: each for each in earlier["set"] + values["set"]}.values()
        )
    return Options(**values, signatures=tuple(signatures))


def options_to_record(options: Options) -> dict[str, Any]:
    return {key: value for key, value in msgspec.structs.asdict(options).items() if key not in _UNRECORDED}


def load_catalogue(options: Options) -> Catalogue:
    """The known kinds of failure, with the signatures of the config files."""
    try:
        return Catalogue(
            [each for tables, path in options.signatures for each in parse_user_signatures(tables, path)]
        )
    except SignatureError as error:
        raise UsageError(str(error)) from None


def _read_recorded(recorded: Mapping[str, Any]) -> Given:
    """A run's recorded options. Those that it left unset count too, or a later config file would set them."""
    defaults = options_to_record(Options())
    known = {key: value for key, value in recorded.items() if key in defaults}
    return {key: defaults[key] for key in known} | read_keywords(known)


def _config_files(named: Path | None, recorded: str | None) -> Iterator[tuple[Path, bool]]:
    """Each file once, with whether it may run commands and send data."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()) / "taorun"
    usual = [recorded and Path(recorded), _PROJECT_FILE, folder / "config.toml", folder / "taorun.toml"]
    seen = set()
    for path in filter(None, [named, *(path for path in usual if path and os.path.isfile(path))]):  # noqa: PTH113
        if (real := Path(os.path.realpath(path))) not in seen:
            seen.add(real)
            yield path, path is not _PROJECT_FILE or real.parent == Path(os.path.realpath(folder))


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the config file {path}: {reason_of(error)}") from None


def _read_table(table: Mapping[str, object], path: Path, is_trusted: bool) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        option = _find("--" + key.replace("_", "-"), f"setting in {path}:")
        if option.key == "config":
            raise UsageError(f"{path} cannot name another config file")
        if option.flag.reaches_out and not is_trusted:
            raise UsageError(
                f"./{path} may be someone else's, as in a cloned repository, so it cannot set {key}; "
                f"give {option.spelling}, or name the file with --config"
            )
        yield option.key, _read(option, value, str(path))


def _find(spelling: str, what: str) -> Option:
    if spelling in _BY_SPELLING:
        return _BY_SPELLING[spelling]
    meant = nearest(spelling, _BY_SPELLING, 0.7)
    hint = f"did you mean {meant}?" if meant else "see taorun --help (TAO's own go after NET train)"
    shown = spelling if spelling.startswith("--") else spelling[:2]  # the rest of -kSECRET is not for showing
    raise UsageError(f"unknown {what} {shown}; {hint}")


def _read(option: Option, value: object, source: str = "") -> Any:
    try:
        read = msgspec.convert(option.flag.parse(value), option.type, strict=False)
    except (ValueError, msgspec.ValidationError):
        advice = f"give {wanted_for(option.type)}"
    else:
        if option.key != "deny" or set(read) <= set(DENIABLE):
            return read
        advice = f"choose from {', '.join(DENIABLE)}"
    shown = "not usable" if option.flag.reaches_out else f'"{value}"'.replace("\n", " ")
    raise UsageError(f"{option.spelling} is {shown}{f' (from {source})' if source else ''}; {advice}")
