"""One small experiment on TAO's real code, and someone who types commands at it."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.real_tao import engine
from tests.real_tao.backends import INSIDE, TF1
from tests.real_tao.networks import NETWORKS, SPECS, data_for
from tests.standin.scripts import write_executable

KEY = "a-long-model-key"
TIMEOUT = 600


def epochs_of(steps):
    return sorted({step["epoch"] for step in steps})


def scramble(path):
    """As a bad disk would: with the same size and time, so that only TAO can tell."""
    before = path.stat()
    path.write_bytes(os.urandom(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Experiment:
    """As in a shell inside TAO's container: the network's own command is on PATH."""

    def __init__(self, folder, network, spec=None):
        self.folder, self.network = folder, NETWORKS[network]
        self.work = folder / "workspace"
        self.results, self.records = self.work / "results", folder / "records"
        template = next(SPECS.glob(f"{spec or network}.*"))
        self.spec = self.work / "specs" / f"train{template.suffix}"
        self.spec.parent.mkdir(parents=True)
        self.data = data_for(self.network.backend)
        text = template.read_text().replace("@DATA@", str(self.data))
        self.spec.write_text(text.replace("@RESULTS@", self.inside(self.results)))
        write_executable(folder / "bin" / "taorun", f'#!/bin/sh\nexec "{sys.executable}" -I -m taorun "$@"\n')
        self.env = {"HOME": str(folder), "KEY": KEY, "TAORUN_HOME": str(self.records)}
        self._job_env = {}
        self._output, self._started = folder / "output.log", []
        self.set_variables(**self.network.backend.environment(), STEP_LOG=self.inside(self.work / "steps"))

    def inside(self, path):
        """A path of the host's, as the job sees it."""
        return str(path)

    def set_variables(self, **variables):
        """The job's. inside/common/fault_plan.py describes those that bring faults."""
        self._job_env |= {name: str(value) for name, value in variables.items()}
        self.env |= self._job_env | {"PATH": f"{self.folder}/bin:{self._job_env['PATH']}"}

    def edit_spec(self, old, new):
        text = self.spec.read_text()
        assert old in text
        self.spec.write_text(text.replace(old, new))

    def run_out_of_memory(self, epoch=3):
        """From that epoch on, the GPU holds only half of the spec's batch."""
        self.set_variables(FAULT_EPOCH=epoch, FAULT_LARGEST_BATCH=self.network.batch // 2)

    def turn_nan(self, epoch=3):
        """From that epoch on, the network bears only half of the spec's learning rate."""
        self.set_variables(FAULT_EPOCH=epoch, FAULT_HIGHEST_RATE=self.network.rate * 0.75)

    @property
    def command(self):
        """What follows `taorun` or `tao`, for a shell."""
        line = f"{self.network.name} train -e {shlex.quote(self.inside(self.spec))}"
        flags = f' -r {shlex.quote(self.inside(self.results))} -k "$KEY" --gpus 1'
        return line + flags * (self.network.backend is TF1)

    def start(self, line):
        """Runs a line in a shell, with no terminal."""
        with self._output.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._started.append(psutil.Popen(["bash", "-c", line], cwd=self.folder, env=self.env, **streams))
        return self._started[-1]

    def run(self, line, *, status=0):
        assert self.start(line).wait(TIMEOUT) == status, self.output[-6000:]

    def train(self, arguments="", *, options="", status=0):
        """Returns the run, as JSON."""
        self.run(f"taorun {options} {self.command} {arguments}", status=status)
        return self.show()

    def cancel_in(self, epoch, line=None):
        """Starts the training, and cancels it from another shell once it is in that epoch."""
        paused = self.work / f"paused-{len(self._started)}"
        self.set_variables(FAULT_EPOCH=epoch, FAULT_PAUSE=self.inside(paused))
        process = self.start(line or f"taorun {self.command}")
        self.wait_until(paused.exists, process)
        self.taorun("cancel", self.show()["id"])
        assert process.wait(TIMEOUT) == 143, self.output[-6000:]
        return self.show()

    def resume(self, *, status=0):
        self.run("taorun resume", status=status)
        return self.show()

    def wait_until(self, condition, process):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert process.poll() is None and time.monotonic() < deadline, self.output[-6000:]
            time.sleep(0.05)

    @property
    def output(self):
        """Both streams of the last line."""
        return self._output.read_text(errors="replace")

    def taorun(self, *words):
        """What one of taorun's own commands prints."""
        argv = [self.folder / "bin" / "taorun", *words]
        return subprocess.check_output(argv, cwd=self.folder, env=self.env, text=True, timeout=TIMEOUT)

    def show(self):
        return json.loads(self.taorun("show", "--json"))

    def take_steps(self):
        """The process, epoch, batch and rate of each step that really trained since the last call."""
        log = self.work / "steps"
        steps = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        log.unlink(missing_ok=True)
        return steps

    def close(self):
        for process in self._started:
            if process.is_running():
                for leftover in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        leftover.kill()
                process.wait()


class LaunchedExperiment(Experiment):
    """On the host: the real `tao` launcher is on PATH, and starts a real container on the real engine."""

    def __init__(self, folder, network, release):
        self.tao = engine.install_launcher(folder, release, [network])
        self.mounts_file = folder / ".tao_mounts.json"
        super().__init__(folder, network)

    def inside(self, path):
        return str(Path("/workspace") / Path(path).relative_to(self.work))

    def set_variables(self, **variables):
        self._job_env |= {name: str(value) for name, value in variables.items()}
        self.env["PATH"] = f"{self.folder}/bin:{os.environ['PATH']}"
        self.env["DOCKER_HOST"] = f"unix://{engine.SOCKET}"
        mounts = {self.work: "/workspace"} | {path: path for path in (TF1.folder, INSIDE, self.data)}
        # The launcher sets no label, so a variable tells this experiment's containers from others.
        job_env = self._job_env | {"EXPERIMENT": str(self.folder)}
        settings = {
            "Mounts": [{"source": str(host), "destination": str(inside)} for host, inside in mounts.items()],
            "Envs": [{"variable": name, "value": value} for name, value in job_env.items()],
            "DockerOptions": {"network": "none", "user": f"{os.getuid()}:{os.getgid()}"},
        }
        self.mounts_file.write_text(json.dumps(settings, indent=2))

    def containers(self):
        return engine.containers_with(f"EXPERIMENT={self.folder}")

    def close(self):
        super().close()
        for container in self.containers():
            subprocess.run(["docker", "rm", "--force", container], capture_output=True)
