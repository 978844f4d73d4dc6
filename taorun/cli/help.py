"""`taorun --help`, and the nearest match for a mistyped word."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from taorun.cli import COMMANDS
from taorun.options import OPTIONS

_INTRODUCTION = """\
  taorun yolo_v4_tiny train -e SPEC -r RESULTS -k KEY --gpus 1

Type taorun where you typed tao: it retries known failures and tells you how.
  taorun [OPTIONS] [model | docker run ... IMAGE] NET train ...
  taorun [--] ANY_OTHER_TAO_COMMAND"""
_NOT_NETWORKS = ("tao", "tlt", "model", "dataset", "deploy", "info", "list", "stop")


def help_text(topic: Sequence[str]) -> str:
    if list(topic) == ["options"]:
        lines = [f"  {f'{each.flag} {each.metavar}':<26}{each.help}" for each in OPTIONS]
        return "\n".join(
            ["Options come first. Each may also be TAORUN_<OPTION>, or in a config file.", *lines]
        )
    commands = [f"  {f'{name} {usage}':<31}{text}" for name, (usage, text) in COMMANDS.items()]
    flags = "Options (explained by taorun --help options): " + " ".join(each.flag for each in OPTIONS)
    options = textwrap.fill(flags, 80, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([_INTRODUCTION, "Commands:", *commands, options])


def meant_command(words: Sequence[str]) -> str | None:
    """Where the first word is neither TAO's nor a program, and is close to one of taorun's commands."""
    first = words[0]
    is_plausible = first in _NOT_NETWORKS or "train" in words[1:2] or _is_known(first)
    return None if is_plausible else _nearest(first, COMMANDS)


def network_hint(words: Sequence[str]) -> str | None:
    """Only a hint, since TAO may have a network that taorun does not know."""
    from taorun.tao.networks import known_networks

    network = words[words.index("train") - 1] if "train" in words[1:] else None
    if network is None or _is_known(network) or not (nearest := _nearest(network, known_networks())):
        return None
    return f'"{network}" is no network that taorun knows; did you mean {nearest}?'


def _is_known(word: str) -> bool:
    from taorun.tao.networks import known_networks

    return word in known_networks() or shutil.which(word) is not None


def _nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), known, n=1, cutoff=0.74)), None)
