"""What can stand around `NET train`. Each layer writes itself back around a changed inner command."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from taorun.tao.docker_run import DockerRun
from taorun.tao.mounts import MountsFile
from taorun.tao.sandboxes import with_mount
from taorun.tao.scripts import Redirect
from taorun.tao.shell import respell
from taorun.tao.site import Mount


class Extras(NamedTuple):
    """What a container needs beyond the typed command."""

    mount: Mount | None = None
    env: Mapping[str, str] = {}
    shm_size: str | None = None
    id_file: Path | None = None  # where Docker is to write the container's id
    is_rerun: bool = False


class Prefix(NamedTuple):
    """`sudo`, `env A=B`, `nice` and the like."""

    words: tuple[str, ...]
    assigned: frozenset[str]

    @property
    def is_sudo(self) -> bool:
        return any(Path(word).name == "sudo" for word in self.words)

    def hides(self, variable: str) -> bool:
        return self.is_sudo or variable in self.assigned

    def wrap(self, inner: Sequence[str], extras: Extras) -> list[str]:
        return [*self.words, *inner]


class Script(NamedTuple):
    """`bash -c SCRIPT`, with the job as one command of the script."""

    shell: tuple[str, ...]
    head: str
    head_again: str  # for a retry: without what would undo the first attempt's work
    tail: str
    redirects: tuple[Redirect, ...]
    parameters: tuple[str, ...]
    spellings: Mapping[str, str]
    assigned: frozenset[str]

    def hides(self, variable: str) -> bool:
        return variable in self.assigned

    def wrap(self, inner: Sequence[str], extras: Extras) -> list[str]:
        command = " ".join(respell(word, self.spellings) or shlex.quote(word) for word in inner)
        return [
            *self.shell,
            (self.head_again if extras.is_rerun else self.head) + command + self.tail,
            *self.parameters,
        ]


class Container(NamedTuple):
    """`docker run ... IMAGE`."""

    run: DockerRun
    entrypoint: bool  # the inner command's first word was given as --entrypoint

    def hides(self, variable: str) -> bool:
        return False

    def wrap(self, inner: Sequence[str], extras: Extras) -> list[str]:
        replaced = {"--shm-size": extras.shm_size, "--cidfile": extras.id_file and str(extras.id_file)}
        options = {name: value for name, value in replaced.items() if value}
        return [*self.run.spell(extras.mount, extras.env, options), *inner[self.entrypoint :]]


class Sandbox(NamedTuple):
    """`apptainer exec ... IMAGE`, `enroot start ... NAME` and the like."""

    words: tuple[str, ...]

    def hides(self, variable: str) -> bool:
        return True  # the image's own value wins over the host's, so it is set inside

    def wrap(self, inner: Sequence[str], extras: Extras) -> list[str]:
        return [*(with_mount(self.words, extras.mount) if extras.mount else self.words), *inner]


class Launcher(NamedTuple):
    """`tao [model]`. It joins its arguments unquoted and hands them to a shell: two in Docker mode."""

    words: tuple[str, ...]
    spellings: Mapping[str, str]
    uses_docker: bool
    mounts_file: MountsFile | None  # None without Docker, or where the file is broken

    def hides(self, variable: str) -> bool:
        return False

    def wrap(self, inner: Sequence[str], extras: Extras) -> list[str]:
        return [*self.words, *(self._spell(word) for word in inner)]

    def _spell(self, word: str) -> str:
        if (typed := respell(word, self.spellings)) is not None:
            return typed
        # A list such as gpu_ids=[0,1] is a glob only in name: no file is called that.
        quoted = word if re.fullmatch(r"[\w.+]+=\[[\d,]*\]", word) else shlex.quote(word)
        return quoted.replace("'", "'\\''") if self.uses_docker else quoted


Layer = Prefix | Script | Container | Sandbox | Launcher
