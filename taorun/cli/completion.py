"""`taorun completion bash|zsh`: a script for the shell, which asks taorun itself for the candidates."""

import shlex
from collections.abc import Sequence

from taorun.cli.common import COMMANDS, Parser
from taorun.config import Given
from taorun.demo import SCENARIOS
from taorun.journal.store import Store
from taorun.options import OPTIONS
from taorun.retry.remedies import DENIABLE
from taorun.tao.networks import known_networks

_SCRIPTS = {
    "bash": """\
_taorun() {
    mapfile -t COMPREPLY < <(taorun completion -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _taorun taorun""",
    "zsh": """\
_taorun() {
    local -a found=(${(f)"$(taorun completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _taorun taorun""",
}
_TAKE_A_RUN = ("show", "compare", "logs", "cancel", "resume", "report")
# Beyond those that the help's one line has room for.
_MORE_FLAGS = {
    "runs": ("--outcome", "--network", "--prune"),
    "show": ("--best", "--csv", "--json"),
    "report": ("--markdown", "--tensorboard", "--mlflow"),
    "sweep": ("--csv", "--json", "--per-gpu", "--retry-failed", "--slurm"),
}
_NEWEST_RUNS = 50


def main(words: Sequence[str], given: Given) -> int:
    if list(words[:1]) == ["--"] and len(words) > 1:
        *before, begun = words[1:]
        print("".join(f"{each}\n" for each in _candidates(before, begun) if each.startswith(begun)), end="")
        return 0
    parser = Parser("completion")
    parser.add_argument("shell", choices=_SCRIPTS, help='as in: eval "$(taorun completion bash)"')
    print(_SCRIPTS[parser.parse_args(words).shell])
    return 0


def _candidates(before: list[str], begun: str) -> Sequence[str]:
    """The words that may come next. With none, the shell offers files."""
    values_of = {option.spelling: len(option.flag.metavar.split()) for option in OPTIONS}
    while before and before[0] in values_of:
        if len(before) <= values_of[before[0]]:
            return DENIABLE if before[0] == "--deny" else ()
        before = before[1 + values_of[before[0]] :]
    if not before:
        return (
            [*values_of, "--help", "--version"]
            if begun[:1] == "-"
            else [*COMMANDS, "docker", *known_networks()]
        )
    if before[-1] in ("model", "doctor", "try", "--find-batch"):
        return known_networks()
    if before[-1] in known_networks() and before[:-1] in (
        [],
        ["model"],
        ["doctor"],
        ["try"],
        ["try", "--find-batch"],
    ):
        return ("train", "evaluate", "inference", "export", "prune")
    if before[0] in COMMANDS and begun[:1] == "-":
        usage = COMMANDS[before[0]][0]
        own = [word.strip("[]") for word in usage.split() if word.startswith("[-")]
        return [*own, *_MORE_FLAGS.get(before[0], ()), *(values_of if "OPTIONS" in usage else ()), "--help"]
    return _arguments_of(before[0]) if before[-1] not in ("-o", "--tensorboard", "--mlflow") else ()


def _arguments_of(command: str) -> Sequence[str]:
    if command in _TAKE_A_RUN:
        briefs = Store().briefs()[:_NEWEST_RUNS]
        # bash puts a candidate on the command line unquoted, so a name must be a plain word.
        names = [each.name for each in briefs if each.name and shlex.quote(each.name) == each.name]
        return [*(each.id for each in briefs), *dict.fromkeys(names)]
    if command == "demo":
        return list(SCENARIOS)
    return list(_SCRIPTS) if command == "completion" else ()
