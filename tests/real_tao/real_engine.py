"""The stand-in's entry point and trainer in a real container, for tests in which TAO would be slow."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from tests.real_tao import engine
from tests.real_tao.backends import ROOT, TF2
from tests.rig.terminal import wait_until
from tests.standin.machine import Machine
from tests.standin.networks import NETWORKS
from tests.standin.scripts import write_executable
from tests.standin.stage import Stage

TIMEOUT = 150


class RealEngine:
    """A user of the machine's engine. Their files lie outside /tmp, and at the same paths in a container."""

    def __init__(self, network="yolo_v4", *, socket_name=None, umask="022", **traits):
        engine.image()
        self.home = Path(tempfile.mkdtemp(prefix="taorun-tests-", dir="/var/tmp"))
        self.socket = self.home / socket_name if socket_name else engine.SOCKET
        self.stage = Stage(self.home / "stage", Machine(**traits), "container")
        self.experiment = self.stage.write_experiment(network, epochs=4, learning_rate=0.02)
        self.results = Path(self.experiment.results)
        self.stage.layout.calls.touch()
        # The image has no Python, and this one brings its own libraries.
        for program in self.stage.layout.networks.iterdir():
            text = program.read_text().replace(
                f"'''exec' {sys.executable}", f"'''umask' {umask}; exec {TF2.python} -B"
            )
            program.write_text(text)
        write_executable(
            self.home / "bin" / "taorun", f'#!/bin/sh\nexec "{sys.executable}" -I -m taorun "$@"\n'
        )
        engine.install_launcher(self.home, "5.5.1", NETWORKS.keys() - {"classification"}, self.socket)
        self._mounts = [self.stage.folder, TF2.folder, ROOT / "tests"]
        self._job_env = {"PATH": f"{self.stage.layout.networks}:/usr/bin", "EXPERIMENT": str(self.home)}
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.home}/bin:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{self.socket}",
            "LAUNCHER_MOUNTS": str(self.home / ".tao_mounts.json"),
            "TAORUN_HOME": str(self.home / "records"),
            "TAORUN_RETRY_DELAY": "0",
            "TAORUN_SKIP_CHECKS": "1",
        }
        self._started = []

    def launcher(self, **docker_options):
        """The words that train through the launcher."""
        if not docker_options.get("tty", True):  # with no terminal, the image's bash would end at once
            (start_up := self.stage.folder / "bash_env").write_text("[ $$ != 1 ] || exec sleep infinity\n")
            self._job_env["BASH_ENV"] = str(start_up)
        settings = {
            "Mounts": [{"source": str(each), "destination": str(each)} for each in self._mounts],
            "Envs": [{"variable": name, "value": value} for name, value in self._job_env.items()],
            "DockerOptions": {"network": "none", **docker_options},
        }
        Path(self.env["LAUNCHER_MOUNTS"]).write_text(json.dumps(settings))
        return ["tao", "model", *self.experiment.words]

    def docker_run(self, options="-it --rm"):
        mounts = [word for each in self._mounts for word in ("-v", f"{each}:{each}")]
        env = [word for item in self._job_env.items() for word in ("-e", "=".join(item))]
        words = [*options.split(), "--network", "none", *mounts, *env, engine.image()]
        return ["docker", "run", *words, *self.experiment.words]

    def set_machine(self, **traits):
        self.stage.set_machine(replace(self.stage.machine, **traits))

    def start(self, *words):
        with (self.home / "output").open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._started.append(psutil.Popen(words, cwd=self.home, env=self.env, **streams))
        return self._started[-1]

    def expect(self, process, status):
        assert process.wait(TIMEOUT) == status, self.output[-5000:]
        return self.show()

    def run(self, *words, status=0):
        return self.expect(self.start(*words), status)

    def wait_for(self, text):
        wait_until(lambda: text in self.output)

    @property
    def output(self):
        return (self.home / "output").read_text(errors="replace")

    def show(self):
        return json.loads(subprocess.check_output(["taorun", "show", "--json"], env=self.env))

    def containers(self):
        return engine.containers_with(f"EXPERIMENT={self.home}")

    def close(self):
        for process in self._started:
            with suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process] if process.is_running() else ():
                    each.kill()
            process.wait()
        for container in self.containers():
            subprocess.run(["docker", "rm", "--force", container], capture_output=True)
        shutil.rmtree(self.home, ignore_errors=True)
