"""A `docker run` command line, up to its image."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from taorun.tao.site import DOCKER_DEFAULT_SHM, Mount, Site, size_in_bytes

ENGINES = ("docker", "nvidia-docker", "podman")
# Every other option takes a value.
_SWITCHES = {
    *("-d", "-i", "-t", "-P", "-q", "-D", "--debug", "--detach", "--disable-content-trust", "--help"),
    *("--init", "--interactive", "--no-healthcheck", "--oom-kill-disable", "--privileged", "--publish-all"),
    *("--quiet", "--read-only", "--rm", "--sig-proxy", "--tls", "--tlsverify", "--tty", "--use-api-socket"),
}
_LONG = {"-d": "--detach", "-e": "--env", "-v": "--volume", "-w": "--workdir"}


class _Option(NamedTuple):
    name: str
    value: str
    start: int
    end: int


class DockerRun(NamedTuple):
    client: tuple[str, ...]  # `docker` and its own options, such as -H
    verb: tuple[str, ...]  # `run` or `container run`
    options: tuple[str, ...]
    image: str

    @classmethod
    def split(cls, words: Sequence[str]) -> "tuple[DockerRun, list[str]] | None":
        """The `docker run` at the head of the words, and the container's command."""
        if Path(words[0]).name not in ENGINES:
            return None
        verb = _after_options(words, 1)
        start = verb + 1 + (list(words[verb : verb + 1]) == ["container"])
        image = _after_options(words, start)
        if image >= len(words) or words[start - 1] != "run":
            return None
        parts = (tuple(words[:verb]), tuple(words[verb:start]), tuple(words[start:image]))
        return cls(*parts, words[image]), list(words[image + 1 :])

    def values(self, name: str) -> list[str]:
        return [option.value for option in _options(self.options, 0) if option.name == name]

    def last(self, name: str) -> str | None:
        return next(reversed(self.values(name)), None)

    def is_on(self, switch: str) -> bool:
        return (self.last(switch) or "false").lower() not in ("false", "f", "0")

    def site(self, host: Site) -> Site:
        mounts, env = tuple(self._mounts(host)), self._env(host)
        shares_shm = self.last("--ipc") == "host" or any(m.destination == "/dev/shm" for m in mounts)
        shm_bytes = size_in_bytes(self.last("--shm-size")) or DOCKER_DEFAULT_SHM
        return Site(
            env, self.last("--workdir"), mounts, None if shares_shm else shm_bytes, self._devices(env)
        )

    def spell(
        self, mount: Mount | None, env: Mapping[str, str], replaced: Mapping[str, str | None]
    ) -> list[str]:
        """The words up to the image, with a mount and variables added and some options replaced."""
        words = list(self.options)
        for option in reversed(list(_options(self.options, 0))):
            is_stale_variable = option.name == "--env" and option.value.partition("=")[0] in env
            if option.name in replaced or (is_stale_variable and words[option.start] in ("-e", "--env")):
                del words[option.start : option.end]
        added = [(name, value) for name, value in replaced.items() if value is not None]
        added += [("-v", f"{mount.source}:{mount.destination}")] if mount else []
        added += [("-e", f"{name}={value}") for name, value in env.items()]
        at = len(words) - (words[-1:] == ["--"])
        words[at:at] = [word for pair in added for word in pair]
        return [*self.client, *self.verb, *words, self.image]

    def _mounts(self, host: Site) -> Iterator[Mount]:
        def mount(source: str, destination: str) -> Mount:
            is_path = source.startswith(("/", "."))
            return Mount(host.to_host(source) if is_path else None, os.path.normpath(destination))

        for volume in self.values("--volume"):
            source, destination, *_ = volume.split(":") if ":" in volume else ("", volume)
            yield mount(source, destination)
        for description in self.values("--mount"):
            fields = dict(field.strip('"').partition("=")[::2] for field in description.split(","))
            if destination := fields.get("target") or fields.get("destination") or fields.get("dst", ""):
                yield mount(fields.get("source") or fields.get("src", ""), destination)

    def _env(self, host: Site) -> dict[str, str]:
        entries = []
        for name in self.values("--env-file"):
            try:
                text = Path(host.cwd or "/", name).read_text("utf-8-sig", errors="replace")
            except OSError:
                continue  # Docker will say so
            entries += [line.lstrip() for line in text.splitlines() if not line.lstrip().startswith("#")]
        env = {}
        for entry in entries + self.values("--env"):
            name, equals, value = entry.partition("=")
            if equals or name in host.env:
                env[name] = value if equals else host.env[name]
        return env

    def _devices(self, env: Mapping[str, str]) -> tuple[str, ...] | None:
        request = (self.last("--gpus") or "").replace('"', "").replace("'", "")
        named = re.search(r"device=((?:(?:\d+|GPU-[\w-]+),?)+)", request)
        listed = named[1] if named else "" if request else env.get("NVIDIA_VISIBLE_DEVICES", "")
        if request.isdecimal():
            return tuple(map(str, range(min(int(request), 64))))
        return tuple(re.findall(r"GPU-[\w-]+|\d+", listed)) or None


def _after_options(words: Sequence[str], start: int) -> int:
    end = max((option.end for option in _options(words, start)), default=start)
    return end + (list(words[end : end + 1]) == ["--"])


def _options(words: Sequence[str], index: int) -> Iterator[_Option]:
    while index < len(words) and words[index].startswith("-") and words[index] not in ("-", "--"):
        word = words[index]
        if word.startswith("--"):
            name, equals, glued = word.partition("=")
            value = glued if equals else None
        else:  # a cluster such as -it, -itv SRC:DST or -eNAME=VALUE
            letters = word[1:]
            while len(letters) > 1 and f"-{letters[0]}" in _SWITCHES and letters[1] != "=":
                yield _Option(_LONG.get(f"-{letters[0]}", f"-{letters[0]}"), "true", index, index + 1)
                letters = letters[1:]
            name, value = f"-{letters[0]}", letters[1:].removeprefix("=") or None
        end = index + 1
        if value is None and name in _SWITCHES:
            value = "true"
        elif value is None:
            value, end = "".join(words[end : end + 1]), end + 1
        yield _Option(_LONG.get(name, name), value, index, end)
        index = end
