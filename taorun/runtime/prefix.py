"""Programs that run a command on the same machine: `sudo`, `env A=B`, `nice` and the like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from taorun.runtime.base import Invocation, Layer, Runtime, RuntimeInfo, runtimes
from taorun.runtime.containers import ENGINE_VARIABLE
from taorun.runtime.shell import ASSIGNMENT, assignments, find_command
from taorun.tao.site import Site


@dataclass(frozen=True)
class Prefix(Runtime):
    programs = ("sudo", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout")

    words: tuple[str, ...]  # perhaps of several such programs
    in_container: bool

    @classmethod
    def parse(cls, words: Sequence[str], site: Site) -> list[Layer]:
        if (at := find_command(words, runtimes().keys() - cls.programs)) is None:
            return []
        prefix, env = cls(tuple(words[:at]), site.in_container), assignments(words[:at])
        if prefix._is_sudo and "-E" not in prefix.words:
            env.setdefault("HOME", str(Path("~root").expanduser()))
        return [Layer(prefix, tuple(words[at:]), site.with_env(env))]

    def wrap(self, inner: Invocation) -> Invocation:
        # sudo drops variables, and no `env` can stand in front of a word of the shell's own.
        # srun sets variables of its own over those that it inherits.
        goes_inside = self._is_sudo or Path(self.words[0]).name in ("exec", "time", "srun")
        return inner.with_inline_env(inner.env if goes_inside else assignments(self.words)).behind(self.words)

    def describe(self, info: RuntimeInfo) -> RuntimeInfo:
        if self.in_container:
            return info
        before_client = (*info.before_client, *self._words_that_choose_the_engine())
        return replace(info, uses_sudo=info.uses_sudo or self._is_sudo, before_client=before_client)

    def _words_that_choose_the_engine(self) -> Iterator[str]:
        """Each `sudo` and `env` with its options, so that taorun's own calls go where the job's do."""
        starts = [
            at for at, word in enumerate(self.words) if Path(word).name in self.programs and "=" not in word
        ]
        for start, end in pairwise([*starts, len(self.words)]):
            program, *own = self.words[start:end]
            own = [word for word in own if ENGINE_VARIABLE.match(word) or not ASSIGNMENT.match(word)]
            if Path(program).name == "sudo":
                yield from ("sudo", "-n", *own)
            elif Path(program).name == "env" and own:
                yield from ("env", *own)

    @property
    def _is_sudo(self) -> bool:
        return any(Path(word).name == "sudo" for word in self.words)
