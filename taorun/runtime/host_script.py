"""Tells a script on the host, such as `./flow.sh` or `make train`, from a TAO command."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from taorun.errors import UsageError
from taorun.runtime.base import runtimes
from taorun.runtime.command import Command, read_layers, this_host
from taorun.runtime.launcher import Launcher
from taorun.runtime.prefix import Prefix
from taorun.runtime.remote import Remote, is_api_client
from taorun.runtime.script import Script
from taorun.runtime.shell import SHELLS
from taorun.tao.networks import known_networks
from taorun.variables import SHIMS

STEP = "taorun-step"  # the shim that makes a step of any command after it
_LAUNCHERS_WORDS = (*Launcher.programs, "model", "dataset", "deploy", "info", "list", "stop")
_INTERPRETER = re.compile(r"python[\d.]*|torchrun")
# `make train` has the shape of a network that taorun does not know.
_TASK_RUNNERS = ("make", "gmake", "just", "task", "invoke", "inv", "doit", "snakemake", "rake", *SHELLS)
_SOURCED = re.compile(r"""(?:^|[\s;&(])(?:source|\.) +["']?([^\s"';&|)]+)""")
_SUFFIXES = (".sh", ".bash", ".zsh", ".py")
_MOST_TEXT = 1 << 20


def is_script(words: Sequence[str]) -> bool:
    """Whether these words run a program that is no TAO command, but may start some."""
    first, name = words[0], Path(words[0]).name
    if name in known_networks() or name in Launcher.programs or first in _LAUNCHERS_WORDS:
        return False
    if name in runtimes():
        return bool(shutil.which(first)) and _has_script_inside(read_layers(words, this_host()))
    if not (shutil.which(first) or "/" in first or name.endswith(_SUFFIXES)):
        return False
    # With no launcher, this is a TAO container, which may hold a network that taorun does not know.
    has_launcher = any(shutil.which(each) and not is_api_client(each, None) for each in Launcher.programs)
    is_like_a_network = list(words[1:2]) == ["train"] and ("/" not in first or "-e" in words)
    return has_launcher or not is_like_a_network or _is_named_like_a_script(name)


def is_taos(command: Command) -> bool:
    """Whether a script's command is surely TAO's. `docker run IMAGE yolo train` may be anybody's training."""
    info = command.info
    is_known = command.network in known_networks() or info.hides_exit_status or info.is_tao
    is_in_taos_image = any("tao" in image or "tlt" in image for image in info.images)
    return (is_known and command.is_tao_action) or (is_in_taos_image and command.trains)


def script_argv(words: Sequence[str]) -> list[str]:
    """What to start. Raises UsageError where the shell's own message would not name the cause."""
    first, *rest = _with_job_as_step(words)
    path = Path(shutil.which(first) or first)
    if not path.is_file():
        raise UsageError(f"there is no script {first}")
    head = _read(path)
    if not os.access(path, os.X_OK):
        interpreter = "python" if path.suffix == ".py" else "bash"
        raise UsageError(f"{first} is not executable; chmod +x it, or type taorun {interpreter} {first}")
    if head.startswith(b"#!") and head.partition(b"\n")[0].endswith(b"\r"):
        fix = f"sed -i 's/\\r$//' {shlex.quote(first)}"
        raise UsageError(f"{first} has Windows line ends, so no shell can run it; fix it with {fix}")
    program = first if shutil.which(first) else f"./{first}"
    # As a shell does with a file that names no interpreter.
    is_plain_text = head and not head.startswith((b"#!", b"\x7fELF"))
    return [shutil.which("bash") or "sh", str(path), *rest] if is_plain_text else [program, *rest]


def script_text(words: Sequence[str]) -> str:
    """What the script can be seen to say: its words, the files that they name, and what those source."""
    text = "\n".join([" ".join(words), *_texts([*words, *(["Makefile", "makefile"] * ("make" in words))])])
    sourced = [os.path.expandvars(os.path.expanduser(name)) for name in _SOURCED.findall(text)]  # noqa: PTH111
    return "\n".join([text, *_texts(sourced)])


def tao_programs() -> list[str]:
    """The programs that run nothing but TAO."""
    return [*Launcher.programs, *known_networks(), *(each for each in runtimes() if each.startswith("tlt-"))]


def wrapper_programs(text: str) -> Iterator[str]:
    """Those that may run TAO or anything else, in a script with this text."""
    for name, runtime in runtimes().items():
        if _INTERPRETER.fullmatch(name):
            yield from [name] if "nvidia_tao" in text or "scripts/train" in text else ()
        # Any other prefix looks its command up on PATH.
        elif name == "sudo" or (runtime not in (Prefix, Script, Remote) and name not in tao_programs()):
            yield name


def _has_script_inside(command: Command) -> bool:
    on_host = [each for each in command.runtimes if isinstance(each, Prefix | Script)]
    if _shell_around(command):
        return True
    if len(on_host) < len(command.runtimes):
        return False
    if command.is_job:
        return _is_named_like_a_script(command.network)
    is_engine = command.network in wrapper_programs("") and command.network not in ("sudo", "srun")
    return not is_engine and command.network not in tao_programs()


def _shell_around(command: Command) -> Script | None:
    """The host's `bash -c` that holds the job among other commands. No shim gets past sudo."""
    for runtime in command.runtimes if command.is_job else ():
        if isinstance(runtime, Script):
            return runtime if runtime.has_other_commands else None
        if not isinstance(runtime, Prefix) or "sudo" in runtime.words:
            break
    return None


def _with_job_as_step(words: Sequence[str]) -> list[str]:
    """Puts the shim for any step before the job of a `bash -c`, if no shim of its own name would get it."""
    command = read_layers(words, this_host())
    shell = _shell_around(command)
    if shell is None or _is_named_like_a_script(command.network):
        return list(words)
    programs = {*tao_programs(), *wrapper_programs(shell.typed)}
    is_by_name = is_taos(command) and not programs.isdisjoint(shell.inner) and "/" not in shell.inner[0]
    hides_shims = Path(shell.shell[0]).name != "bash" and re.search("activate|PATH=", shell.head)
    if is_by_name and not hides_shims:
        return list(words)
    job = re.sub(r"^((?:exec|time)\s+)*", rf'\g<0>"${SHIMS}/{STEP}" ', shell.typed, count=1)
    return [
        shell.head + job + shell.tail if word == shell.head + shell.typed + shell.tail else word
        for word in words
    ]


def _is_named_like_a_script(name: str) -> bool:
    return name in _TASK_RUNNERS or name.endswith(_SUFFIXES) or bool(_INTERPRETER.fullmatch(name))


def _texts(names: Sequence[str]) -> Iterator[str]:
    return (os.fsdecode(data) for name in names if b"\0" not in (data := _read(Path(name))))


def _read(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_MOST_TEXT)
    return b""
