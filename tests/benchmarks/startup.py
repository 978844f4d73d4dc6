"""From `taorun` typed to the job started, and from a failure to its retry, against the real `tao --help`."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.bench import bench, report
from tests.rig.launchers import NEW, LauncherStage, installed
from tests.rig.nvml import Nvml
from tests.standin.scripts import write_executable

ROUNDS = 31
TAORUN = [Path(sys.executable).with_name("taorun"), "--retry-delay", "0"]
# Stands where the launcher would: the time that the launcher itself takes is not taorun's.
JOB = """
date +%s.%N >> times
for word; do case $word in *.txt) spec=$word ;; esac; done
grep -q 'gpu: 8' "$spec" && echo 'Training finished successfully.' && exit 0
echo 'Ran out of GPU memory'; date +%s.%N >> times; exit 1
"""
# What no start can do without: the terminal, the journal, and who is on the GPUs.
LIBRARIES = """
import os, pexpect, pynvml, tomli
from taorun.masking import Masker
from taorun.record.journal import _logger
_logger(Masker())
os._exit(0)
"""


def main():
    with bench() as machine, LauncherStage(machine.folder / "stage", NEW) as stage:
        machine.env |= Nvml(machine.folder / "nvml").env | {"TAO_DOCKER_DISABLE": "1"}
        (machine.folder / "spec.txt").write_text("training_config { batch_size_per_gpu: 16 }")
        write_executable(machine.folder / "bin" / "tao", f"#!/bin/sh\n{JOB}")
        (machine.folder / "lib").symlink_to(installed(NEW).folder / "lib")  # where its release is read
        rounds = [
            (
                *one_run(machine),
                seconds(["tao", "--help"], stage.env),
                seconds([sys.executable, "-c", LIBRARIES], None),
            )
            for _ in range(ROUNDS)
        ]
        start, retry, peer, floor = (1000 * median(column) for column in zip(*rounds, strict=True))
        report("typed to job started, against tao --help", start, peer, "ms")
        report("  Python and the libraries that must come first", floor, peer, "ms")
        report("failure to retry, against tao --help", retry, peer, "ms")


def one_run(machine):
    (machine.folder / "times").unlink(missing_ok=True)
    typed = time.time()
    machine.seconds([*TAORUN, "ssd", "train", "-e", "spec.txt", "-r", "results"])
    started, failed, retried = map(float, (machine.folder / "times").read_text().split())
    return started - typed, retried - failed


def seconds(command, env):
    began = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
