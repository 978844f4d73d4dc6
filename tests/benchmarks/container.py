"""The real yolo_v4_tiny, through the real launcher in a real container, with and without taorun."""

import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

import pexpect

from tests.benchmarks.bench import report
from tests.real_tao.experiment import TIMEOUT, LaunchedExperiment

ROUNDS = 3
# What someone who knew of the failure beforehand would write: the same remedy, and no wait of its own.
SHELL_LOOP = """
for batch in 8 4; do
    {tao} {command} | tee log
    grep -q 'Execution status: PASS' log && break
    newest=/$(ls workspace/results/weights/* | tail -n 1)
    sed -i "s|batch_size_per_gpu: .*|batch_size_per_gpu: 4 resume_model_path: '$newest'|" {spec}
done
"""


def main():
    for what, measure in (
        ("a healthy training, against the launcher", healthy_training),
        ("fatal line to training again, against a shell loop", recovery),
    ):
        pairs = [(measure(supervised=True), measure(supervised=False)) for _ in range(ROUNDS)]
        report(what, *map(median, zip(*pairs, strict=True)), "s")


def healthy_training(*, supervised):
    with yolo() as experiment:
        began = time.perf_counter()
        terminal = start(experiment, f"{'taorun' if supervised else experiment.tao} {experiment.command}")
        terminal.expect("Execution status: PASS")
        terminal.expect(pexpect.EOF)
        return time.perf_counter() - began


def recovery(*, supervised):
    with yolo() as experiment:
        experiment.run_out_of_memory()
        loop = SHELL_LOOP.format(tao=experiment.tao, command=experiment.command, spec=experiment.spec)
        terminal = start(experiment, f"taorun {experiment.command}" if supervised else loop)
        terminal.expect("OOM when allocating")
        began = time.perf_counter()
        terminal.expect(r"Epoch 3/4\s.*?1/4 \[.*?loss: ")
        seconds = time.perf_counter() - began
        terminal.expect("Execution status: PASS")
        terminal.expect(pexpect.EOF)
        return seconds


@contextmanager
def yolo():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(LaunchedExperiment(Path(folder), "yolo_v4_tiny", "5.5.1")) as experiment,
    ):
        yield experiment


def start(experiment, line):
    return pexpect.spawn("bash", ["-c", line], cwd=experiment.folder, env=experiment.env, timeout=TIMEOUT)
