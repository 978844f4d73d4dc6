"""A small pose_classification experiment, run with or without taorun."""

import contextlib
import json
import re
import subprocess
import sys
import time

import psutil

from tests.real_tao import backend

TIMEOUT = 300

SPEC = """\
results_dir: {results}
model:
  model_type: ST-GCN
  graph_layout: openpose
dataset:
  train_dataset:
    data_path: {data}/train.npy
    label_path: {data}/train.pkl
  val_dataset:
    data_path: {data}/val.npy
    label_path: {data}/val.pkl
  num_classes: 2
  label_map: {{sitting: 0, walking: 1}}
  batch_size: 16  # four steps an epoch
  num_workers: 0
train:
  num_epochs: 3
  checkpoint_interval: 1
  optim:
    lr: 0.01
"""


class PoseJob:
    def __init__(self, folder, data):
        self.folder = folder
        self.spec = folder / "pose.yaml"
        self.train_dir = folder / "results" / "train"
        self.records = folder / "records"
        self.env = backend.environment(home=folder) | {"TAORUN_HOME": str(self.records)}
        self.spec.write_text(SPEC.format(results=self.train_dir.parent, data=data))
        self._output = folder / "output.log"
        self._started = []

    def run_out_of_memory(self, *, above):
        """From the second epoch on, a larger batch than this fails as it would on a small GPU."""
        self.env["REAL_TAO_LARGEST_BATCH"] = str(above)

    def start(self, *overrides, supervised=True):
        prefix = [sys.executable, "-m", "taorun", "--retry-delay", "0"] if supervised else []
        argv = [*prefix, "pose_classification", "train", "-e", str(self.spec), *overrides]
        with self._output.open("wb") as output:
            process = psutil.Popen(
                argv, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self._started.append(process)
        return process

    def run(self, *overrides, supervised=True):
        """The exit status."""
        return self.start(*overrides, supervised=supervised).wait(TIMEOUT)

    @property
    def output(self):
        """Both streams of the last command."""
        return self._output.read_text(errors="replace")

    def taorun(self, *arguments):
        """What one of taorun's own commands prints."""
        argv = [sys.executable, "-m", "taorun", *arguments]
        return subprocess.check_output(argv, cwd=self.folder, env=self.env, text=True, timeout=TIMEOUT)

    def show(self):
        return json.loads(self.taorun("show", "--json"))

    def checkpoints(self):
        return sorted(self.train_dir.glob("model_epoch_*.pth"))

    def wait_for_trainer(self, process):
        """The process under `process` that does the training, once it has finished an epoch."""
        deadline = time.monotonic() + TIMEOUT
        while not self.checkpoints():
            assert process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.05)
        return next(
            child
            for child in process.children(recursive=True)
            if "scripts/train.py" in " ".join(child.cmdline())
        )

    def checkpoints_left_by_trainer(self, process):
        """Each checkpoint's bytes when the first trainer is gone, seconds before a second could start."""
        self.wait_for_trainer(process).wait(TIMEOUT)
        return {path: path.read_bytes() for path in self.checkpoints()}

    def end_leftovers(self):
        for process in self._started:
            if process.is_running():
                for leftover in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        leftover.kill()
                process.wait()


def epochs_trained(log):
    """The epochs for which Lightning drew a progress bar."""
    return {int(epoch) for epoch in re.findall(r"Epoch (\d+): +\d+%", log)}
