"""`docker run ... IMAGE`, also as `podman` and `nvidia-docker`."""

import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taorun.findings import Finding
from taorun.host.allocation import Allocation, partial_allocation
from taorun.masking import Secret
from taorun.runtime.base import Invocation, Layer, Runtime, RuntimeInfo
from taorun.runtime.containers import Container, StateFiles
from taorun.runtime.docker_exec import DockerExec
from taorun.runtime.docker_gpus import is_by_count, requested_gpus
from taorun.runtime.docker_options import DockerOptions, after_options
from taorun.tao.site import DOCKER_DEFAULT_SHM, Mount, Site, size_in_bytes


@dataclass(frozen=True)
class Docker(Runtime):
    """`docker run OPTIONS IMAGE`, in front of a command."""

    programs = ("docker", "nvidia-docker", "podman")
    variables = ("DOCKER_",)

    client: tuple[str, ...]  # `docker` and its own options, such as -H
    verb: tuple[str, ...]  # `run` or `container run`
    options: DockerOptions
    image: str
    allotted: tuple[str, ...] = ()  # Slurm's GPUs, which it gets in place of those that the engine would pick
    exceeds_allocation: bool = False

    @classmethod
    def parse(cls, words: Sequence[str], site: Site) -> list[Layer]:
        verb = after_options(words, 1)
        start = verb + 1 + (list(words[verb : verb + 1]) == ["container"])
        image = after_options(words, start)
        if site.in_container or image >= len(words) or words[start - 1] not in ("run", "exec"):
            return []
        own = tuple(words[:verb]), tuple(words[verb:start]), DockerOptions(tuple(words[start:image]))
        if words[start - 1] == "exec":
            return [DockerExec(*own, words[image], site).layer(words[image + 1 :])]
        docker = cls(*own, words[image])
        inner = (*filter(None, [docker.options.last("--entrypoint")]), *words[image + 1 :])
        inside = docker._site(site)
        if allocation := partial_allocation(site.env):
            docker, inside = docker._within(allocation, inside)
        return [Layer(docker, inner, inside)]

    def wrap(self, inner: Invocation) -> Invocation:
        replaced = {"--shm-size": inner.shm_size} if inner.shm_size else {}
        if inner.state and not self._users_id_file(inner):
            replaced["--cidfile"] = str(inner.state.id_file)
        if self.allotted:
            replaced["--gpus"] = f'"device={",".join(self.allotted)}"'
        if self._restarts:
            replaced["--restart"] = "no"
        added = [("--label", inner.state.label)] if inner.state else []
        if inner.mount:
            # Under SELinux, a container reads only what has been labelled for it.
            relabels = any(
                re.search(r":.*[:,][zZ](,|$)", volume) for volume in self.options.values("--volume")
            )
            added.append(("-v", f"{inner.mount.source}:{inner.mount.destination}{':z' * relabels}"))
        words = self.options.changed(replaced, inner.env, added)
        command = inner.argv[1:] if self.options.last("--entrypoint") else inner.argv
        argv = (*self.client, *self.verb, *words, self.image, *command)
        return replace(inner, argv=argv, env={}, mount=None, shm_size=None)

    def describe(self, info: RuntimeInfo) -> RuntimeInfo:
        gpu_words = [
            Path(self.client[0]).name,
            *self.options.values("--runtime"),
            *self.options.values("--device"),
        ]
        unshareable = next(filter(self.options.last, ("--name", "--cidfile")), None)
        return replace(
            info,
            images=(*info.images, self.image),
            client=self.client,
            sudo_runs=self.client[0],
            detaches=self.options.is_on("--detach"),
            asks_for_gpus=bool(self.options.last("--gpus")) or any("nvidia" in word for word in gpu_words),
            needs_nvidia_runtime=self.options.last("--runtime") == "nvidia",
            keeps_container=not self.options.is_on("--rm") or bool(self.options.last("--volumes-from")),
            where_to_mount="with docker run -v",
            unshareable_option=unshareable and f"docker run {unshareable}",
        )

    def refusal(self, *, trains: bool) -> str | None:
        if self.options.is_on("--detach"):
            return (
                "`docker run -d` returns before the job ends, so taorun cannot watch it; "
                "drop -d, and give taorun --detach to run in the background"
            )
        if self.exceeds_allocation:
            return (
                "Docker would give this container GPUs that Slurm has not given this job; "
                "ask for them with --gpus all, which taorun narrows to the job's own where NVML names them"
            )
        return None

    def notes(self) -> Iterator[str]:
        if self.allotted:
            yield f"the container gets the GPUs that Slurm has given this job: {', '.join(self.allotted)}"
        if self._restarts:
            yield "--restart is turned off, or Docker would start the job again behind taorun's back"

    def secrets(self) -> Iterable[Secret]:
        return self.options.secrets()

    def prepare(self, invocation: Invocation, state: StateFiles) -> Mapping[str, str]:
        state.expect_label()
        # A file that is there already names somebody else's container.
        if (users := self._users_id_file(invocation)) and not os.path.lexists(users):
            state.id_file.symlink_to(Path(users).absolute())
        return {}

    def clear_last_container(self, last: Container, suffix: str, *, holds_results: bool) -> str | None:
        if not holds_results or self.options.is_on("--rm"):
            last.remove()
            return None
        if name := self.options.last("--name"):
            last.rename(f"{name}-{suffix}")
        return f"{last} is stopped but kept, since its results are on no mount"

    def check_setup(self, info: RuntimeInfo) -> Generator[Finding, None, str | None]:
        yield from ()  # doctor checks the engine, which the launcher uses too
        return self.image

    @property
    def _restarts(self) -> bool:
        return self.options.last("--restart") not in (None, "no")

    def _within(self, allocation: Allocation, inside: Site) -> tuple["Docker", Site]:
        """Keeps the container to the GPUs that Slurm has allotted."""
        if (
            allocation.uuids
            and is_by_count(self.options.values("--gpus"))
            and not self.options.is_on("--privileged")
        ):
            allotted = allocation.uuids[: len(inside.devices or allocation.uuids)]
            return replace(self, allotted=allotted), replace(inside, devices=allotted)
        asks_for_gpus = self.describe(RuntimeInfo()).asks_for_gpus
        return replace(
            self, exceeds_allocation=asks_for_gpus and not allocation.holds(inside.devices)
        ), inside

    def _users_id_file(self, invocation: Invocation) -> str | None:
        """The user's own --cidfile. Docker refuses one that exists, so it serves the first attempt only."""
        return None if invocation.is_rerun else self.options.last("--cidfile")

    def _site(self, host: Site) -> Site:
        mounts, env = tuple(self._mounts(host)), self.options.environment(host)
        shares_shm = self.options.last("--ipc") == "host" or any(m.destination == "/dev/shm" for m in mounts)
        shm_bytes = size_in_bytes(self.options.last("--shm-size")) or DOCKER_DEFAULT_SHM
        return Site(
            env,
            self.options.last("--workdir"),
            mounts,
            None if shares_shm else shm_bytes,
            self._devices(env, host),
            shares_network="host" in (*self.options.values("--network"), *self.options.values("--net")),
            user=self.options.last("--user"),
        )

    def _mounts(self, host: Site) -> Iterator[Mount]:
        def mount(source: str, destination: str) -> Mount:
            is_path = source.startswith(("/", "."))
            return Mount(host.to_host(source) if is_path else None, os.path.normpath(destination))

        for volume in self.options.values("--volume"):
            source, destination, *_ = volume.split(":") if ":" in volume else ("", volume)
            yield mount(source, destination)
        for description in self.options.values("--mount"):
            fields = dict(field.strip('"').partition("=")[::2] for field in description.split(","))
            if destination := fields.get("target") or fields.get("destination") or fields.get("dst", ""):
                yield mount(fields.get("source") or fields.get("src", ""), destination)

    def _devices(self, env: Mapping[str, str], host: Site) -> tuple[str, ...] | None:
        if self.options.is_on("--privileged"):  # it sees every device, whichever it asks for
            return None
        variable = env.get("NVIDIA_VISIBLE_DEVICES", "")
        if Path(self.client[0]).name == "nvidia-docker":
            variable = variable or host.env.get("NV_GPU", "").replace(" ", ",")
        return requested_gpus(self.options.values("--gpus"), self.options.values("--device"), variable)
