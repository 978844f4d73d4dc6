"""A scratch machine with the stand-in installed: a HOME, a workspace, a mounts file and a PATH.

    with Stage(folder, Machine(max_batch=8)) as stage:
        experiment = stage.write_experiment("ssd", batch=16)
        subprocess.run(["tao", "model", *experiment.words], env=os.environ | stage.env)  # on a terminal
        assert stage.calls()[0].settings.batch == 16

Its PATH holds the stand-ins and the basic shell tools, never the machine's own `docker` or `tao`.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from . import calls, experiments, scripts, wire
from .experiments import Experiment, Recipe
from .launcher import IMAGE
from .layout import Layout
from .machine import Machine
from .networks import NETWORKS
from .view import Mount, View

# launcher      `tao model NET ...`, with `docker` behind it
# old_launcher  `tao NET ...`, likewise
# docker        only `docker`
# container     as inside TAO's container: the networks on PATH, and neither `tao` nor `docker`
WayIn = Literal["launcher", "old_launcher", "docker", "container"]
WORKSPACE = "/workspace/tao-experiments"
_LAUNCHERS = {"launcher": "main", "old_launcher": "main_old_grammar"}


class Stage:
    """With `docker_disabled`, a launcher runs the networks on the host, as under TAO_DOCKER_DISABLE=1."""

    def __init__(
        self,
        folder: Path,
        machine: Machine | None = None,
        way_in: WayIn = "launcher",
        *,
        docker_disabled: bool = False,
    ) -> None:
        self.folder = folder.resolve()
        self.home = self.folder / "home"
        self.workspace = self.folder / "workspace"
        self.bin = self.folder / "bin"
        self.mounts_file = self.home / ".tao_mounts.json"
        self.layout = Layout(self.folder / "stand-in")
        for each in (self.home, self.workspace, self.bin, self.layout.folder):
            each.mkdir(parents=True)
        self.set_machine(machine or Machine())

        contained = way_in != "container" and not docker_disabled
        self.job_workspace = WORKSPACE if contained else str(self.workspace)
        self.mounts: list[Mount] = []
        if contained:
            self.set_mounts({self.workspace: WORKSPACE})
        path = (
            [self.bin, self.layout.tools]
            if contained
            else [self.bin, self.layout.networks, self.layout.tools]
        )
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, path))}
        # What the person's own shell sets must not steer the stage.
        neutral = {"LAUNCHER_MOUNTS": str(self.mounts_file), "TAO_DOCKER_DISABLE": "0", "TF_XLA_FLAGS": ""}
        self.env |= {name: value for name, value in neutral.items() if name in os.environ}
        if docker_disabled:
            self.env["TAO_DOCKER_DISABLE"] = "1"

        self._install(way_in, contained)
        self._engine = self._start_engine() if contained else None

    def set_machine(self, machine: Machine) -> None:
        """Takes effect from the next job that starts."""
        self.machine = machine
        machine.save(self.layout.machine)

    def set_mounts(self, mounts: dict[Path, str], **sections: Any) -> None:
        """Rewrites the mounts file; `sections` are its `Envs` and `DockerOptions`."""
        self.mounts = [Mount(str(source), destination) for source, destination in mounts.items()]
        entries = [{"source": mount.source, "destination": mount.destination} for mount in self.mounts]
        self.mounts_file.write_text(json.dumps({"Mounts": entries, **sections}, indent=4))

    def write_experiment(self, network: str, **recipe: Any) -> Experiment:
        """Writes a spec and its data into the workspace. The keywords are the fields of `Recipe`."""
        return experiments.write(
            network,
            Recipe(**recipe),
            folder=self.workspace,
            seen_as=self.job_workspace,
            images=self.machine.images,
        )

    def docker_run(self, *options: str) -> list[str]:
        """The words from `docker` to the image, with every GPU and the stage's mounts."""
        volumes = [word for mount in self.mounts for word in ("-v", f"{mount.source}:{mount.destination}")]
        return ["docker", "run", "-it", "--rm", "--gpus", "all", *volumes, *options, IMAGE]

    def host_path(self, container_path: str) -> Path:
        return View(self.mounts).host_path(container_path)

    def calls(self) -> list[calls.Call]:
        return calls.read(self.layout.calls)

    def running_containers(self) -> list[str]:
        described = wire.ask(self.layout.engine_socket, "containers") if self._engine else []
        return [container["Id"] for container in described if container["State"]["Running"]]

    def running_jobs(self) -> list[int]:
        """The ids of this stage's trainer processes that are still alive, in a container or not."""
        started = (pid for call in self.calls() for pid in (call.pid, call.worker_pid))
        return [pid for pid in started if pid and self._is_job(pid)]

    def close(self) -> None:
        """Ends the engine, its containers and any job that was left running. The files stay."""
        if self._engine:
            self._engine.communicate(b"\n")
            self._engine = None
        for pid in self.running_jobs():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_job(self, pid: int) -> bool:
        """By its command line, since the id may have passed to a stranger."""
        try:
            return os.fsencode(self.layout.networks) in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False

    def _install(self, way_in: WayIn, contained: bool) -> None:
        scripts.link_tools(self.layout.tools)
        for network in NETWORKS:
            scripts.write_program(self.layout.networks / network, self.layout.folder, "entrypoint")
        if way_in in _LAUNCHERS:
            scripts.write_program(self.bin / "tao", self.layout.folder, "launcher", _LAUNCHERS[way_in])
        if contained:
            scripts.write_program(self.bin / "docker", self.layout.folder, "docker")
            scripts.write_sudo(self.bin / "sudo", self.env["PATH"])

    def _start_engine(self) -> "subprocess.Popen[bytes]":
        program = self.layout.folder / "engine"
        scripts.write_program(program, self.layout.folder, "engine")
        # A socket's path holds about 100 bytes, too few for the stage's folder. The engine removes this one.
        address = Path(tempfile.mkdtemp(prefix="stand-in-"), "engine.sock")
        self.layout.engine_socket.symlink_to(address)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen()  # already here, so that nobody has to wait for the engine to come up
            return subprocess.Popen(
                [program, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                cwd="/",
                env={},
                start_new_session=True,
            )
