"""Every place where a TAO job is given a key or a token."""

import re
from collections.abc import Container, Iterable, Iterator

from taorun.masking import Secret
from taorun.tao.job import Job

MODEL_KEY, NOTIFY_URL, WANDB_KEY = "KEY", "NOTIFY_URL", "WANDB_CONFIG_KEY"
_KEY_SETTING = re.compile(r"(.+\.)?(enc_key|encryption_key)|(train\.)?key")
_SECRET_NAME = re.compile(r"(?i)(^|[._])(api_?key|access_key|token|secret|password|passwd)$")
_WANDB_SETTING = re.compile(r"(^|\.)wandb(_config)?\.key$")
_SECRET_VARIABLE = re.compile(r"(?i)(^|_)(api)?(key|token|secret|password|passwd)(_|$)")
_KEY_IN_TEXT = re.compile(
    r"""(?:\b(?:enc|encryption)_key["']?[ \t]*[:=]|\s(?:-k|--key)[ =])[ \t]*["']?([^\s"';]+)"""
)
_URL_IN_TEXT = re.compile(r"""\s--notify[ =][ \t]*["']?([^\s"']+://[^\s"']+)""")


def job_secrets(job: Job) -> Iterator[Secret]:
    """The keys and tokens in a job's arguments, environment and spec."""
    yield from ((key, MODEL_KEY) for key in job.arguments.texts("-k"))
    for setting in job.arguments.overrides():
        for text in job.arguments.texts(setting):
            yield from _named(setting, text.strip("'\""))
    yield from variable_secrets(job.site.env.items())
    for leaf in job.leaves:
        if isinstance(leaf.value, str | int) and not isinstance(leaf.value, bool):
            yield from _named(leaf.path, str(leaf.value))


def secrets_in_text(text: str) -> Iterator[Secret]:
    """Whatever stands where a secret would: in a script's other commands, or after a misplaced --notify."""
    yield from ((key, MODEL_KEY) for key in _KEY_IN_TEXT.findall(text))
    yield from ((url, NOTIFY_URL) for url in _URL_IN_TEXT.findall(text))


def names_a_variable(value: str, command_line: str, variables: Container[str]) -> bool:
    """Whether a value such as `$KEY` only refers to a secret, unlike a key that happens to begin with `$`."""
    if not (found := re.match(r"\$(?:[({]|(\w+))", value)):
        return False
    name = found[1] or ""
    return name == name.upper() or name in variables or name in re.findall(r"(?<![$\w])\w+", command_line)


def variable_secrets(variables: Iterable[tuple[str, str]]) -> Iterator[Secret]:
    for name, value in variables:
        if _SECRET_VARIABLE.search(name) and not value.startswith("/"):
            yield value, name


def key_setting(job: Job) -> str | None:
    """Where the spec holds the model key."""
    return next((leaf.path for leaf in job.leaves if _KEY_SETTING.fullmatch(leaf.path) and leaf.value), None)


def is_secret(setting: str) -> bool:
    return setting == "-k" or any(_named(setting, ""))


def _named(setting: str, value: str) -> Iterator[Secret]:
    if value in ("null", "???"):
        return
    if _KEY_SETTING.fullmatch(setting):
        yield value, MODEL_KEY
    elif _WANDB_SETTING.search(setting):
        yield value, WANDB_KEY
    elif _SECRET_NAME.search(setting):
        yield value, re.sub(r"\W", "_", setting).upper()
