"""From what was typed after `taorun` to the layers around a TAO command."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from taorun.errors import UsageError
from taorun.tao.arguments import Arguments
from taorun.tao.docker_run import ENGINES, DockerRun
from taorun.tao.layers import Container, Launcher, Layer, Prefix, Sandbox, Script
from taorun.tao.mounts import MountsError, find_mounts_file, read_mounts_file
from taorun.tao.networks import known_networks
from taorun.tao.sandboxes import SANDBOXES, sandbox_site
from taorun.tao.scripts import Redirect, joints, leaves_in_background, once_only, redirects
from taorun.tao.shell import ASSIGNMENT, expand, simple_commands
from taorun.tao.site import Site

Grammar = Literal["flat", "grouped"]  # `tao NET`, up to release 4; `tao model NET`, from 5
AskGrammar = Callable[[str], Grammar | None]
_L = TypeVar("_L", bound=Layer)

_LAUNCHERS = ("tao", "tlt")
_GROUPS = ("model", "dataset", "deploy")
_OWN_TASKS = ("info", "list", "stop")
_SHELLS = ("bash", "sh", "dash", "zsh")
_PREFIXES = ("sudo", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout", *SANDBOXES)
_MOST_LAYERS = 16


class Command(NamedTuple):
    argv: tuple[str, ...]  # the first attempt
    layers: tuple[Layer, ...]  # outermost first
    inner: tuple[str, ...]  # NET ACTION ARGUMENTS
    site: Site  # as the inner command sees it
    trouble: str | None = None  # why the container cannot be told or changed

    @property
    def network(self) -> str:
        return Path(self.inner[0]).name if self.inner else ""

    @property
    def arguments(self) -> Arguments:
        return Arguments(self.inner[2:])

    @property
    def trains(self) -> bool:
        return self.inner[1:2] == ("train",) and not self.asks_for_help

    @property
    def asks_for_help(self) -> bool:
        return not {"-h", "--help"}.isdisjoint(self.inner)

    @property
    def is_free_form(self) -> bool:
        """A shell or any program at all, whose keys and output mean nothing to taorun."""
        return len(self.inner) < 2 or self.inner[1] == "run" or self.is_shell_without_script

    @property
    def is_shell_without_script(self) -> bool:
        return self.network in _SHELLS and all(word.startswith("-") for word in self.inner[1:])

    @property
    def is_tao_action(self) -> bool:
        """Such as `ssd evaluate`, which may say FAIL and still exit 0."""
        if self.is_free_form or self.asks_for_help:
            return False
        return self.hides_exit_status or self.network in (*_SHELLS, *known_networks())

    @property
    def hides_exit_status(self) -> bool:
        is_task = bool(self.inner) and self.inner[0] not in _OWN_TASKS and not self.inner[0].startswith("-")
        return is_task and self.layer(Launcher) is not None

    @property
    def sequel(self) -> set[str]:
        """The operators by which a script goes on after the job."""
        return {joint for layer in self.layers if isinstance(layer, Script) for joint in joints(layer.tail)}

    @property
    def has_later_commands(self) -> bool:
        """Such as an export. One that only reads the job's output, such as `tee`, does not count."""
        return bool(self.sequel - {"|", "|&"})

    @property
    def output_files(self) -> list[Redirect]:
        """Where the job's output goes instead of its terminal."""
        log_file = self.arguments.get("--log_file")
        redirected = [each for layer in self.layers if isinstance(layer, Script) for each in layer.redirects]
        return [Redirect(self.site.to_host(str(log_file)), appends=True)] if log_file else redirected

    @property
    def docker_client(self) -> tuple[str, ...]:
        """How to reach the engine that runs this command's container."""
        container = self.layer(Container)
        outer = self.layers[: self.layers.index(container)] if container else self.layers
        sudo = ("sudo", "-n") if any(isinstance(layer, Prefix) and layer.is_sudo for layer in outer) else ()
        return sudo + (container.run.client if container else ("docker",))

    def layer(self, kind: type[_L]) -> _L | None:
        return next((layer for layer in self.layers if isinstance(layer, kind)), None)


def parse_command(words: Sequence[str], host: Site, ask_grammar: AskGrammar) -> Command:
    """Chooses the way in: as typed, through the launcher, or to a network on PATH."""

    def on_path(program: str) -> str | None:
        return shutil.which(program, path=host.env.get("PATH"))

    first, rest = words[0], list(words[1:])
    grammar = None
    if Path(first).name in (*ENGINES, *_SHELLS, *_PREFIXES):
        argv = list(words)
    elif launcher := next(filter(on_path, _launchers_for(first)), None):
        grammar = ask_grammar(launcher)
        argv = [launcher, *_in_grammar(rest if Path(first).name in _LAUNCHERS else list(words), grammar)]
    else:
        argv = list(words[_count_launcher_words(words) :]) or [first]
        if not on_path(argv[0]):
            missing = "`tao` is not" if argv[0] in _LAUNCHERS else f"neither `tao` nor `{argv[0]}` is"
            raise UsageError(
                f"{missing} on PATH; activate the environment that holds "
                "the TAO launcher (pip install nvidia-tao), or run inside a TAO container"
            )
    if not on_path(argv[0]):
        raise UsageError(f"`{argv[0]}` is not on PATH")
    command = _peel(Command(tuple(argv), (), tuple(argv), host), grammar)
    if (container := command.layer(Container)) and container.run.is_on("--detach"):
        raise UsageError(
            "`docker run -d` exits before the job does, so it proves nothing; "
            "drop -d, and give taorun --detach to run in the background"
        )
    if command.trains and any(
        isinstance(each, Script) and leaves_in_background(each.tail) for each in command.layers
    ):
        raise UsageError(
            "the script's `&` lets it exit before the job does; drop it, and give taorun --detach"
        )
    return command


def _launchers_for(first: str) -> tuple[str, ...]:
    return (first, *_LAUNCHERS) if Path(first).name in _LAUNCHERS else _LAUNCHERS


def _count_launcher_words(words: Sequence[str]) -> int:
    count = int(Path(words[0]).name in _LAUNCHERS)
    return count + (list(words[count : count + 1]) == ["model"])


def _in_grammar(words: list[str], grammar: Grammar | None) -> list[str]:
    if not words or words[0].startswith("-"):
        return words
    if grammar == "flat" and words[0] == "model":
        return words[1:]
    if grammar == "grouped" and words[0] not in (*_GROUPS, *_OWN_TASKS):
        return ["model", *words]
    return words


def _peel(command: Command, grammar: Grammar | None = None) -> Command:
    """Moves layers from the inner command outwards until none is left."""
    if not command.inner or len(command.layers) >= _MOST_LAYERS:
        return command
    program = command.network
    if program in _LAUNCHERS:
        return _peel_launcher(command, grammar)
    if program in _SHELLS:
        return _peel_script(command)
    if program in _PREFIXES:
        return _peel_prefix(command)
    if not command.site.in_container and (split := DockerRun.split(command.inner)):
        run, inner = split
        entrypoint = run.last("--entrypoint")
        layer = Container(run, entrypoint=bool(entrypoint))
        return _peel(
            _enter(command, layer, [entrypoint, *inner] if entrypoint else inner, run.site(command.site))
        )
    return command


def _enter(command: Command, layer: Layer, inner: Sequence[str], site: Site) -> Command:
    return command._replace(layers=(*command.layers, layer), inner=tuple(inner), site=site)


def _peel_prefix(command: Command) -> Command:
    words = command.inner
    # A container or a folder may well be called `tao`, and no launcher runs inside one.
    is_sandbox = command.network in SANDBOXES and command.network != "srun"
    starters = ("env", *_SHELLS) if is_sandbox else (*_LAUNCHERS, *ENGINES, *_SHELLS, *SANDBOXES)
    for index in range(1, len(words)):
        starts_command = Path(words[index]).name in starters and not re.search("[:=]", words[index])
        starts_training = words[index + 1 : index + 2] == ("train",) and not words[index].startswith("-")
        if not ASSIGNMENT.match(words[index]) and (starts_command or starts_training):
            if site := sandbox_site(words[:index], command.site):
                return _peel(_enter(command, Sandbox(words[:index]), words[index:], site))
            assigned = {match[1]: match[2] for word in words[:index] if (match := ASSIGNMENT.match(word))}
            layer = Prefix(words[:index], frozenset(assigned))
            if layer.is_sudo and "-E" not in layer.words:
                assigned.setdefault("HOME", str(Path("~root").expanduser()))
            return _peel(_enter(command, layer, words[index:], command.site.with_env(assigned)))
    return command


def _peel_script(command: Command) -> Command:
    words = command.inner
    at = next((i + 1 for i, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)
    if at is None:
        return command
    script, parameters = words[at], words[at + 1 :]
    site = command.site.with_env({str(index): value for index, value in enumerate(parameters)})
    assigned: set[str] = set()
    found = []
    insertions: list[tuple[int, str]] = []
    for tokens in simple_commands(script):
        scope = {**site.env, **({"PWD": site.cwd} if site.cwd else {})}
        inner = [expand(token.spelling, scope) for token in tokens]
        first = int(inner[0] == "export")
        while first < len(inner) and (match := ASSIGNMENT.match(inner[first])):
            site = site.with_env({match[1]: match[2]})
            assigned.add(match[1])
            first += 1
        tokens, inner = tokens[first:], inner[first:]
        if inner[:1] == ["cd"]:
            site = site._replace(cwd=_change_folder(site.cwd, inner[-1]))
        elif inner:
            spellings = {word: token.spelling for word, token in zip(inner, tokens, strict=True)}
            head, tail = script[: tokens[0].start], script[tokens[-1].end :]
            again = head
            for position, text in reversed(insertions):
                again = again[:position] + text + again[position:]
            insertions += filter(None, [once_only(tokens, inner, site)])
            outputs = tuple(redirects(tail, site))
            layer = Script(words[:at], head, again, tail, outputs, parameters, spellings, frozenset(assigned))
            found.append(_peel(_enter(command, layer, inner, site)))
    # With two trainings in one script, a retry would repeat the one that finished.
    trainings = [candidate for candidate in found if candidate.trains]
    if len(trainings) == 1:
        return trainings[0]
    return found[0] if len(found) == 1 else command


def _change_folder(cwd: str | None, target: str) -> str | None:
    if cwd is None and not target.startswith("/"):
        return None
    return os.path.normpath(Path(cwd or "/", target))


def _peel_launcher(command: Command, grammar: Grammar | None) -> Command:
    words, host = command.inner, command.site
    own = 1 + (len(words) > 1 and words[1] in _GROUPS)
    uses_docker = host.env.get("TAO_DOCKER_DISABLE") != "1"
    # In Docker mode the words first stand inside the single quotes of `bash -c '...'`.
    once = [expand(f"'{word}'", host.env) if uses_docker else word for word in words[own:]]
    inner = [expand(word, host.env) for word in once]
    spellings = dict(zip(inner, words[own:], strict=True))
    if not uses_docker:
        return _enter(command, Launcher(words[:own], spellings, False, None), inner, host)
    path = find_mounts_file(host, old_launcher=grammar != "grouped" and own == 1)
    try:
        mounts_file = read_mounts_file(path)
        site = mounts_file.site(host, Arguments(tuple(inner)).texts("--volume"))
    except MountsError as error:
        mounts_file, site = None, Site({}, None, ())
        command = command._replace(trouble=f"cannot use the mounts file {path}: {error}")
    return _enter(command, Launcher(words[:own], spellings, True, mounts_file), inner, site)
