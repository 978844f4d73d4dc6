"""Advice on a script or program in a container, whose TAO commands taorun cannot see from outside."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from taorun.runtime.actions import names_action
from taorun.runtime.shell import ASSIGNMENT, SHELLS, expand, simple_commands

INSIDE_THE_CONTAINER = (
    "what this runs inside the container is out of taorun's reach; put taorun inside the container, "
    'in front of the script or the TAO command (see "Inside a container with an old Python" in the manual)'
)
BEHIND_THE_LAUNCHER = "what `run` starts is out of taorun's reach; put taorun in front of the script itself"
_RUNS_SCRIPTS = re.compile(r"python[\d.]*|torchrun|mpirun|horovodrun|make|papermill|source|\.|tlt-.+")
_SCRIPT = re.compile(r"\./.+|.+\.(sh|bash|py|ipynb)")


def may_train(words: Sequence[str]) -> bool:
    """Whether a command may well run TAO, unlike `ls`, `nvidia-smi` or a shell that waits for keys."""
    if not words or "taorun" in (Path(word).name for word in words):
        return False
    program = Path(words[0]).name
    if program in SHELLS:
        at = next((at for at, word in enumerate(words) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)
        if at is None:
            return any(not word.startswith("-") for word in words[1:])
        return any(map(may_train, _commands("".join(words[at + 1 : at + 2]))))
    if _RUNS_SCRIPTS.fullmatch(program):
        return not {"-c", "-V", "--version", "pip"} & set(words) and (len(words) > 1 or program == "make")
    is_own_program = "/" in words[0] and not re.match(r"(/usr)?/s?bin/", words[0])
    return is_own_program or is_script(words[0]) or any(names_action(*pair) for pair in pairwise(words))


def is_script(word: str) -> bool:
    return _SCRIPT.fullmatch(word) is not None and not word.endswith((".sif", ".sqsh"))


def _commands(script: str) -> list[list[str]]:
    commands = ([expand(token.spelling, {}) for token in tokens] for tokens in simple_commands(script))
    return [[word for word in words if not ASSIGNMENT.match(word)] for words in commands]
