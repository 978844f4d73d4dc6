"""The launcher's mounts file: the only way to its container's files, environment and options."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from taorun.findings import Finding
from taorun.runtime.shell import expand
from taorun.tao.site import DOCKER_DEFAULT_SHM, Mount, Site, size_in_bytes

_MOST_BYTES = 1 << 20
_SECTIONS = ("Mounts", "Envs", "DockerOptions")
_DOCKER_OPTIONS = ("user", "ports", "shm_size", "ulimits", "privileged", "network")


class _MountEntry(msgspec.Struct):
    source: str
    destination: Any


class _EnvEntry(msgspec.Struct):
    variable: str
    value: Any


class _Content(msgspec.Struct, rename="pascal"):
    """What a mounts file must hold. Other keys are kept as they are, so the file is only checked by this."""

    mounts: list[_MountEntry]
    envs: list[_EnvEntry] = []
    docker_options: dict[str, Any] = {}


class MountsError(ValueError):
    """A mounts file that the launcher could not use."""


@dataclass(frozen=True)
class MountsFile:
    path: Path
    content: Mapping[str, Any]

    def site(self, host: Site, volumes: Sequence[str]) -> Site:
        """The container that the launcher makes of this file and of its `--volume` arguments."""
        # The launcher resolves both ends on the host, and keeps a source's last destination only.
        binds = {
            _resolve(entry["source"], host): _resolve(entry["destination"], host)
            for entry in self.content["Mounts"]
        }
        binds.update((parts[0], parts[1]) for volume in volumes if len(parts := volume.split(":")) > 1)
        options = self.content.get("DockerOptions", {})
        return Site(
            env={str(entry["variable"]): str(entry["value"]) for entry in self.content.get("Envs", [])},
            cwd=None,
            mounts=tuple(Mount(Path(source), destination) for source, destination in binds.items()),
            shm_bytes=size_in_bytes(options.get("shm_size")) or DOCKER_DEFAULT_SHM,
            shares_network=options.get("network") == "host",
            user=str(options["user"]) if "user" in options else None,
        )

    def derive(self, mount: Mount | None, env: Mapping[str, str], shm_size: str | None) -> bytes:
        """A copy with a further mount, further variables and another size of shared memory."""
        content = dict(self.content)
        if mount:
            added = {"source": str(mount.source), "destination": mount.destination}
            content["Mounts"] = [*content["Mounts"], added]
        if env:
            kept = [entry for entry in content.get("Envs", []) if entry["variable"] not in env]
            content["Envs"] = kept + [{"variable": name, "value": value} for name, value in env.items()]
        if shm_size:
            content["DockerOptions"] = {**content.get("DockerOptions", {}), "shm_size": shm_size}
        return (json.dumps(content, indent=4) + "\n").encode()

    def check(self, *, takes_tty: bool) -> Iterator[Finding]:
        """Finds what the launcher would refuse in it, or silently drop."""
        options = (*_DOCKER_OPTIONS, "tty") if takes_tty else _DOCKER_OPTIONS
        for names, known in ((self.content, _SECTIONS), (self.content.get("DockerOptions", {}), options)):
            for name in sorted(set(names) - set(known)):
                message = f'the launcher refuses "{name}" in {self.path}'
                yield Finding("mounts", "error", message, f"choose from {', '.join(known)}")
        sources = [os.path.normpath(entry["source"]) for entry in self.content["Mounts"]]
        for source in sorted({source for source in sources if sources.count(source) > 1}):
            message = f"{self.path} lists {source} more than once, and the launcher keeps only the last"
            yield Finding("mounts", "warning", message, "mount it once, and use that destination throughout")


def find_mounts_file(host: Site, is_old_launcher: Callable[[], bool]) -> Path:
    if "LAUNCHER_MOUNTS" in host.env:
        return Path(host.cwd or "/", host.env["LAUNCHER_MOUNTS"] or os.devnull)
    home = Path(host.env.get("HOME") or Path.home())
    usual, older = home / ".tao_mounts.json", home / ".tlt_mounts.json"
    return older if not os.path.lexists(usual) and os.path.lexists(older) and is_old_launcher() else usual


def read_mounts_file(path: Path) -> MountsFile:
    """Reads the file. One that is not there means no mounts, as it does to the launcher."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise MountsError("it is larger than 1 MB")
        content = {"Mounts": []} if str(path) == os.devnull else json.loads(data)
        msgspec.convert(content, _Content)
    except FileNotFoundError:
        content = {"Mounts": []}
    except OSError as error:
        raise MountsError(error.strerror) from None
    except msgspec.ValidationError as error:
        raise MountsError(str(error)) from None
    except json.JSONDecodeError as error:
        raise MountsError(f"it is not JSON ({error.msg}, line {error.lineno})") from None
    except (UnicodeDecodeError, RecursionError):
        raise MountsError("it is not JSON") from None
    return MountsFile(path, content)


def _resolve(path: object, host: Site) -> str:
    text = str(path).replace("\0", "")
    if text == "~" or text.startswith("~/"):
        text = expand("~", host.env) + text[1:]
    return os.path.realpath(Path(host.cwd or "/", text))
