"""Every place where a TAO job is given a key or a token."""

import re
from collections.abc import Iterable, Iterator

from taorun.lazy import lazy_pattern
from taorun.tao.command import Command
from taorun.tao.job import Job
from taorun.tao.layers import Container, Launcher

MODEL_KEY = "KEY"
_KEY_SETTING = lazy_pattern(r"(.+\.)?(enc_key|encryption_key)|(train\.)?key")
_SECRET_NAME = lazy_pattern(r"(?i)(^|[._])(api_?key|access_key|token|secret|password|passwd)$")
_SECRET_VARIABLE = lazy_pattern(r"(?i)(^|_)(api)?(key|token|secret|password|passwd)(_|$)")
_KEY_IN_TEXT = lazy_pattern(
    r"""(?:\b(?:enc|encryption)_key["']?[ \t]*[:=]|\s(?:-k|--key)[ =])[ \t]*["']?([^\s"';]+)"""
)


def command_secrets(command: Command) -> Iterator[tuple[str, str]]:
    """Pairs of a secret and the name that stands in for it."""
    arguments = command.arguments
    launcher = command.layer(Launcher)
    for key in arguments.texts("-k"):
        yield key, MODEL_KEY
        if launcher and "$" not in (typed := launcher.spellings.get(key, key)):
            yield typed, MODEL_KEY
    for setting in arguments.overrides():
        for text in arguments.texts(setting):
            yield from _named(setting, text.strip("'\""))
    # A script may hold other commands with keys of their own.
    for key in _KEY_IN_TEXT.findall(" ".join(command.argv)):
        yield key, MODEL_KEY
    container = command.layer(Container)
    replaced = [entry.partition("=")[::2] for entry in container.run.values("--env")] if container else []
    yield from variable_secrets([*replaced, *command.site.env.items()])


def variable_secrets(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for name, value in variables:
        if _SECRET_VARIABLE.search(name) and not value.startswith("/"):
            yield value, name


def job_secrets(job: Job) -> Iterator[tuple[str, str]]:
    yield from command_secrets(job.command)
    for leaf in job.leaves:
        if isinstance(leaf.value, str | int) and not isinstance(leaf.value, bool):
            yield from _named(leaf.path, str(leaf.value))


def key_setting(job: Job) -> str | None:
    """Where the spec holds the model key."""
    return next((leaf.path for leaf in job.leaves if _KEY_SETTING.fullmatch(leaf.path) and leaf.value), None)


def is_secret(setting: str) -> bool:
    return setting == "-k" or bool(_KEY_SETTING.fullmatch(setting) or _SECRET_NAME.search(setting))


def _named(setting: str, value: str) -> Iterator[tuple[str, str]]:
    if value in ("null", "???"):
        return
    if _KEY_SETTING.fullmatch(setting):
        yield value, MODEL_KEY
    elif _SECRET_NAME.search(setting):
        yield value, re.sub(r"\W", "_", setting).upper()
