"""A person's desk: a stage, a records folder, and the `taorun` command to type there."""

import json
import os
import shlex
import subprocess
import sys
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pexpect
import psutil

import taorun
from tests.rig.preloaded import run_taorun
from tests.rig.terminal import PATIENCE, wait_until
from tests.standin.machine import Machine
from tests.standin.scripts import write_executable

TAORUN = [sys.executable, "-m", "taorun"]
KEY = "b3Zlcm5pZ2h0LW1vZGVsLWtleQ"
ENDLESS = Machine(seconds_per_step=3600)
WAYS_IN = {
    "launcher": {"way_in": "launcher"},
    "old_launcher": {"way_in": "old_launcher"},
    "no_docker": {"way_in": "launcher", "docker_disabled": True},
    "docker": {"way_in": "docker"},
    "container": {"way_in": "container"},
}


class Desk:
    """Closing it ends whatever was started here, and closes the stage."""

    def __init__(self, stage):
        self.stage = stage
        self.records = stage.folder / "records"
        self.tmp = stage.folder / "tmp"
        self.tmp.mkdir()
        self.env = stage.env | {
            "TAORUN_HOME": str(self.records),
            "TAORUN_RETRY_DELAY": "0",
            "TAORUN_SKIP_CHECKS": "1",
            "TMPDIR": str(self.tmp),
            "PYTHONPATH": str(Path(taorun.__file__).parents[1]),
        }
        self._opened = ExitStack()

    def job(self, network="ssd", *docker_options, **recipe):
        """Writes an experiment, and gives the words that train it by the stage's way in."""
        self.experiment = self.stage.write_experiment(network, **recipe)
        self.results = self.stage.host_path(self.experiment.results)
        self.spec = self.stage.host_path(self.experiment.spec)
        by_hand = (self.stage.bin / "docker").exists() and not (self.stage.bin / "tao").exists()
        return [*(self.stage.docker_run(*docker_options) if by_hand else []), *self.experiment.words]

    def before_training(self, script):
        """Has the experiment's network run some shell first, wherever it runs."""
        program = self.stage.layout.networks / self.experiment.network
        rest = program.rename(program.with_suffix(f".{uuid.uuid4().hex}"))
        write_executable(program, f'#!/bin/sh\n{script}\nexec {shlex.quote(str(rest))} "$@"\n')

    def gate(self):
        """Holds the job, started but not yet training, until the returned file is touched."""
        gate = self.stage.folder / "gate"
        self.before_training(f"echo at the gate\nuntil [ -e {shlex.quote(str(gate))} ]; do sleep 0.02; done")
        return gate

    def start(self, *words, env=None, **options):
        """In a session of its own, as under cron. Its streams are pipes, unless `options` say otherwise."""
        usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {**usual, "cwd": self.stage.home, "start_new_session": True, **options}
        process = subprocess.Popen([*TAORUN, *words], env=self.env | (env or {}), **options)
        return self._opened.enter_context(process)

    def taorun(self, *words, **options):
        return finished(self.start(*words, **options))

    def at_terminal(self, *argv):
        """Runs any program as the first on a new terminal."""
        terminal = pexpect.spawn(argv[0], list(argv[1:]), env=self.env, cwd=self.stage.home, timeout=PATIENCE)
        terminal.delaybeforesend = None
        terminal.ptyproc.delayafterclose = 0
        self._opened.callback(terminal.close)
        return terminal

    def show(self, *run):
        return self._read_json("show", *run)

    def runs(self):
        return self._read_json("runs")

    def _read_json(self, *words):
        env = os.environ | self.stage.env | {"TAORUN_HOME": str(self.records)}
        return json.loads(
            run_taorun([*words, "--json"], env=env, cwd=self.stage.home, timeout=PATIENCE).stdout
        )

    def journals(self):
        return list(self.records.glob("runs/*/journal.jsonl"))

    def wait_for_record(self, text, file="journal.jsonl"):
        wait_until(lambda: any(text.encode() in path.read_bytes() for path in self.records.rglob(file)))

    def wait_for_training(self, attempt=1):
        self.wait_for_record("Epoch ", f"attempt-{attempt}/output.log")

    def wait_at_gate(self):
        self.wait_for_record("at the gate", "output.log")

    def wait_for_end(self):
        self.wait_for_record("run_ended")
        wait_until(lambda: not self.processes())

    def processes(self):
        """Those that name the stage in their command line or environment, but for its engine."""
        inside, engine = f"{self.stage.folder}{os.sep}", str(self.stage.layout.folder / "engine")
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                words = [*process.cmdline(), *process.environ().values()]
                if engine not in words and any(inside in word for word in words):
                    found.append(process)
        return found

    def leftovers(self):
        return [
            *(f"process {process.pid}" for process in self.processes()),
            *(f"container {container[:12]}" for container in self.stage.running_containers()),
            *(f"scratch folder {folder.name}" for folder in self.tmp.iterdir()),
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._opened.close()
        self.stage.close()


def finished(process):
    streams = [(data or b"").decode(errors="replace") for data in process.communicate(timeout=2 * PATIENCE)]
    return subprocess.CompletedProcess(process.args, process.returncode, *streams)
