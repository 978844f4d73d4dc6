"""`docker exec OPTIONS CONTAINER`: a job in a container that is already running, and is not taorun's."""

import json
import os
import posixpath
import shlex
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from taorun.findings import Finding
from taorun.host.child import StartError
from taorun.host.processes import MARKER
from taorun.host.programs import ask
from taorun.masking import Secret
from taorun.runtime.base import Invocation, Layer, Runtime, RuntimeInfo
from taorun.runtime.containers import StateFiles
from taorun.runtime.docker_gpus import requested_gpus
from taorun.runtime.docker_options import DockerOptions
from taorun.runtime.exec_session import WRITE_FILE, ExecSession
from taorun.tao.site import Mount, Site


class _Mount(msgspec.Struct, rename="pascal"):
    destination: str
    type: str = "bind"
    source: str = ""


class _Config(msgspec.Struct, rename="pascal"):
    image: str = ""
    env: list[str] | None = None
    working_dir: str = ""
    user: str = ""


class _HostConfig(msgspec.Struct, rename="pascal"):
    device_requests: list[dict[str, Any]] | None = None
    devices: list[Any] | None = None
    ipc_mode: str = ""
    shm_size: int = 0
    privileged: bool = False
    runtime: str = ""


class _Description(msgspec.Struct, rename="pascal"):
    """What `docker inspect` tells of a container."""

    id: str
    state: dict[str, Any]
    config: _Config
    host_config: _HostConfig
    mounts: list[_Mount] | None = None


@dataclass(frozen=True)
class DockerExec(Runtime):
    programs = ()  # it follows `docker`

    client: tuple[str, ...]  # `docker` and its own options
    verb: tuple[str, ...]
    options: DockerOptions
    container: str  # as typed
    host: Site
    # These are known only for a job, since it takes the engine to tell them.
    engine: tuple[str, ...] | None = None
    description: _Description | None = field(default=None, compare=False)

    def layer(self, inner: Sequence[str]) -> Layer:
        return Layer(self, tuple(inner), self._site())

    def ask_engine(self, layer: Layer, engine: Sequence[str]) -> Layer:
        asked = replace(self, engine=tuple(engine))
        words = [*engine, "container", "inspect", self.container]
        answer = ask(words, env={**os.environ, **self._engine_variables})
        try:
            (description,) = msgspec.convert(json.loads(answer.output), list[_Description])
        except ValueError:
            why = answer.complaint if answer.status != 0 else "the engine's answer is not Docker's"
            trouble = f"cannot inspect the container {self.container}: {why}"
            return Layer(asked, layer.inner, replace(layer.site, trouble=trouble))
        return replace(asked, description=description).layer(layer.inner)

    def wrap(self, inner: Invocation) -> Invocation:
        # What is no job gets no marker, since what it leaves running may be meant to stay.
        env = {**inner.env, **({MARKER: inner.marker} if inner.marker and self.engine else {})}
        options = self.options.changed({}, env)
        argv: tuple[str, ...] = (*self.client, *self.verb, *options, self.container, *inner.argv)
        copies = {}
        if mount := inner.mount:
            below = (path for path in inner.files if path.parent == mount.source)
            copies = {path: f"{mount.destination}/{path.name}" for path in below}
        if copies and inner.state is None:  # a line to paste, which must bring its own files
            steps = [*(self._copy_line(*copy) for copy in copies.items()), shlex.join(argv)]
            argv = ("sh", "-c", " && ".join(steps))
        return replace(inner, argv=argv, env={}, mount=None, shm_size=None, copies=copies)

    def describe(self, info: RuntimeInfo) -> RuntimeInfo:
        images = (self.description.config.image,) if self.description else ()
        return replace(
            info,
            images=(*info.images, *images),
            client=self.client,
            sudo_runs=self.client[0],
            detaches=self.options.is_on("--detach"),
            asks_for_gpus=self._has_gpus,
            keeps_container=True,
            shm_fix="start the container anew with --shm-size=16g",
            where_to_mount="with docker run -v, when you start the container",
        )

    def refusal(self, *, trains: bool) -> str | None:
        if self.engine and self.options.is_on("--detach"):
            return (
                "`docker exec -d` returns before the job ends, so taorun cannot watch it; "
                "drop -d, and give taorun --detach to run in the background"
            )
        if self.description and not self.description.state.get("Running"):
            return f"the container {self.container} is not running; docker start {self.container}"
        return None

    def secrets(self) -> Iterable[Secret]:
        return self.options.secrets()

    def session(self, marker: str) -> ExecSession | None:
        if self.engine is None:
            return None
        container = self.description.id if self.description else self.container
        return ExecSession(
            self.engine, container, self.options.last("--user"), marker, self._engine_variables
        )

    def prepare(self, invocation: Invocation, state: StateFiles) -> Mapping[str, str]:
        if session := self.session(invocation.marker):
            for source, target in invocation.copies.items():
                if (answer := session.write(target, invocation.files[source])).status != 0:
                    raise StartError(f"cannot write {target} in {self.container}: {answer.complaint}")
        return {}

    def check_setup(self, info: RuntimeInfo) -> Generator[Finding, None, str | None]:
        yield from ()
        return self.description.config.image if self.description else None

    @property
    def _engine_variables(self) -> dict[str, str]:
        return {name: value for name, value in self.host.env.items() if name.startswith(("DOCKER_", "PATH"))}

    @property
    def _has_gpus(self) -> bool:
        if self.description is None:
            return True
        given = self.description.host_config
        return bool(given.device_requests) or "nvidia" in f"{given.runtime} {given.devices}"

    def _copy_line(self, source: Path, target: str) -> str:
        user = ["-u", name] if (name := self.options.last("--user")) else []
        write = ["sh", "-c", WRITE_FILE, "sh", *posixpath.split(target)]
        words = [*self.client, "exec", "-i", *user, self.container, *write]
        return f"{shlex.join(words)} < {shlex.quote(str(source))}"

    def _site(self) -> Site:
        typed, cwd = self.options.environment(self.host), self.options.last("--workdir")
        if (described := self.description) is None:
            return Site(typed, cwd, (), copies_go_to="/tmp")
        config, given = described.config, described.host_config
        env = dict(entry.partition("=")[::2] for entry in config.env or ())
        mounts = tuple(
            Mount(Path(each.source) if each.type == "bind" else None, each.destination)
            for each in described.mounts or ()
        )
        shares_shm = given.ipc_mode == "host" or any(each.destination == "/dev/shm" for each in mounts)
        return Site(
            {**env, **typed},
            cwd or config.working_dir or "/",
            mounts,
            shm_bytes=None if shares_shm else given.shm_size or None,
            devices=_devices(given, env),
            user=self.options.last("--user") or config.user or None,
            copies_go_to=env.get("TMPDIR") or "/tmp",
        )


def _devices(given: _HostConfig, env: Mapping[str, str]) -> tuple[str, ...] | None:
    """The GPUs that the container got at its start. No variable of `docker exec` changes those."""
    if given.privileged:
        return None
    requests = [
        f'"device={",".join(ids)}"' if (ids := each.get("DeviceIDs")) else f"count={each.get('Count')}"
        for each in given.device_requests or ()
    ]
    return requested_gpus(requests, (), env.get("NVIDIA_VISIBLE_DEVICES", ""))
