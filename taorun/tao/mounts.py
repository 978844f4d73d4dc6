"""The launcher's mounts file: the only way to its container's files, environment and options."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from taorun.tao.shell import expand
from taorun.tao.site import DOCKER_DEFAULT_SHM, Mount, Site, size_in_bytes

_MOST_BYTES = 1 << 20


class MountsError(ValueError):
    pass


class MountsFile(NamedTuple):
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
        )

    def derive(self, mount: Mount | None, env: Mapping[str, str], shm_size: str | None) -> bytes:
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


def find_mounts_file(host: Site, *, old_launcher: bool) -> Path:
    if "LAUNCHER_MOUNTS" in host.env:
        return Path(host.cwd or "/", host.env["LAUNCHER_MOUNTS"] or os.devnull)
    home = Path(host.env.get("HOME") or Path.home())
    usual, older = home / ".tao_mounts.json", home / ".tlt_mounts.json"
    return older if old_launcher and not os.path.lexists(usual) and os.path.lexists(older) else usual


def read_mounts_file(path: Path) -> MountsFile:
    """A file that is not there means no mounts, as it does to the launcher."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise MountsError("it is larger than 1 MB")
        content = {"Mounts": []} if str(path) == os.devnull else json.loads(data)
    except FileNotFoundError:
        content = {"Mounts": []}
    except OSError as error:
        raise MountsError(error.strerror) from None
    except json.JSONDecodeError as error:
        raise MountsError(f"it is not JSON ({error.msg}, line {error.lineno})") from None
    except (UnicodeDecodeError, RecursionError):
        raise MountsError("it is not JSON") from None
    _check_shape(content)
    return MountsFile(path, content)


def _check_shape(content: Any) -> None:
    if not isinstance(content, dict) or "Mounts" not in content:
        raise MountsError('it has no "Mounts" list')
    for section, keys in (("Mounts", ("source", "destination")), ("Envs", ("variable", "value"))):
        entries = content.get(section, [])
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and isinstance(entry.get(keys[0]), str) and keys[1] in entry
            for entry in entries
        ):
            raise MountsError(f'each entry of "{section}" needs "{keys[0]}" and "{keys[1]}"')
    if not isinstance(content.get("DockerOptions", {}), dict):
        raise MountsError('"DockerOptions" must be an object')


def _resolve(path: object, host: Site) -> str:
    text = str(path).replace("\0", "")
    if text == "~" or text.startswith("~/"):
        text = expand("~", host.env) + text[1:]
    return os.path.realpath(Path(host.cwd or "/", text))
