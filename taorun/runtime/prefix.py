"""Programs that run a command on the same machine: `sudo`, `env A=B`, `nice` and the like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taorun.runtime.base import Invocation, Layer, Runtime, RuntimeInfo, runtimes
from taorun.runtime.shell import assignments, find_command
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
        goes_inside = self._is_sudo or self.words[0] in ("exec", "time")
        return inner.with_inline_env(inner.env if goes_inside else assignments(self.words)).behind(self.words)

    def describe(self, info: RuntimeInfo) -> RuntimeInfo:
        return replace(info, uses_sudo=True) if self._is_sudo and not self.in_container else info

    @property
    def _is_sudo(self) -> bool:
        return any(Path(word).name == "sudo" for word in self.words)
