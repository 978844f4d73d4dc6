"""`taorun --help`, and the nearest match for a mistyped word."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from taorun.cli.common import COMMANDS
from taorun.errors import nearest
from taorun.options import OPTIONS, Option
from taorun.retry.remedies import DENIABLE
from taorun.runtime.host_script import is_script
from taorun.tao.networks import known_networks

_INTRODUCTION = """\
  taorun yolo_v4_tiny train -e SPEC -r RESULTS -k KEY --gpus 1

Type taorun where you typed tao: it retries known failures and tells you how.
  taorun [OPTIONS] [model | docker run ... IMAGE] NET ACTION ...
  taorun [OPTIONS] SCRIPT ARGS...  (each TAO command in it is a supervised step)"""
_ABOUT_OPTIONS = """\
taorun's options go before the job: taorun --detach ssd train ...
Each can also be a variable (TAORUN_MIN_BATCH=4) or a line of a config file
(min_batch = 4). A TIME is in seconds, or has a unit: 90m, 12h, 2d.
"""
_WIDTH, _HELP_COLUMN = 80, 28
_LIKENESS = 0.74
_NOT_NETWORKS = ("tao", "tlt", "model", "dataset", "deploy", "info", "list", "stop")


def help_text(topic: Sequence[str]) -> str:
    if list(topic) == ["options"]:
        return f"{_ABOUT_OPTIONS}\n{options_text(OPTIONS)}"
    commands = [f"  {f'{name} {usage}':<32}{text}" for name, (usage, text) in COMMANDS.items()]
    flags = "Options (explained by taorun --help options): " + " ".join(each.spelling for each in OPTIONS)
    options = textwrap.fill(flags, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([_INTRODUCTION, "Commands:", *commands, options])


def options_text(options: Iterable[Option]) -> str:
    """Each option with its help, wrapped to the screen."""
    return "\n".join(
        textwrap.fill(
            option_help(each),
            _WIDTH,
            initial_indent=f"  {each.spelling} {each.flag.metavar}".ljust(_HELP_COLUMN),
            subsequent_indent=" " * _HELP_COLUMN,
            break_on_hyphens=False,
        )
        for each in options
    )


def option_help(option: Option) -> str:
    """An option's help. options.py may not import the remedies, so their names are added here."""
    return option.flag.help + (f": {', '.join(DENIABLE)}" if option.key == "deny" else "")


def meant_command(words: Sequence[str]) -> str | None:
    """The subcommand that a first word is close to, if it is neither TAO's nor a program."""
    first = words[0]
    is_plausible = first in _NOT_NETWORKS or "train" in words[1:2] or _is_known(first) or "." in first
    return None if is_plausible else nearest(first.lower(), COMMANDS, _LIKENESS)


def network_hint(words: Sequence[str]) -> str | None:
    """A hint at a mistyped network. It is no refusal, since TAO may have one that taorun does not know."""
    network = words[words.index("train") - 1] if "train" in words[1:] else None
    if (
        network is None
        or is_script(words)
        or _is_known(network)
        or not (meant := nearest(network.lower(), known_networks(), _LIKENESS))
    ):
        return None
    return f'"{network}" is no network that taorun knows; did you mean {meant}?'


def _is_known(word: str) -> bool:
    return word in known_networks() or shutil.which(word) is not None
