"""What the benchmarks share: a scratch machine whose only job is `net train`, and sample output."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import taorun
from tests.standin.scripts import write_executable

MB = 1_000_000
# Also writes down its own peak memory. The kernel's figure for a child includes its parent's.
_MEASURED = """
import re, sys
from taorun.cli import main
status = main()
open("peak", "w").write(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""
TAORUN = [sys.executable, "-c", _MEASURED]
SUPERVISED = [*TAORUN, "net", "train"]
# taorun's terminal adds no carriage returns, which is less work; the peer gets the same.
SCRIPT = ["script", "-qec", "stty -opost; net train", "typescript"]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.env = os.environ | {"PATH": f"{folder}/bin:/usr/bin:/bin", "TAORUN_HOME": f"{folder}/records"}

    def set_job(self, shell):
        write_executable(self.folder / "bin" / "net", f"#!/bin/sh\n{shell}\n")

    def set_python_job(self, source):
        (self.folder / "job.py").write_text(source)
        self.set_job(f'exec "{sys.executable}" -S job.py "$@"')

    def fill(self, block, megabytes, name="data"):
        with (self.folder / name).open("wb") as file:
            while file.tell() < megabytes * MB:
                file.write(block)
            return file.tell()

    def start(self, command, **streams):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **quiet | streams)

    def seconds(self, command, *, out="out", statuses=(0,)):
        for stale in ("out", "log", "typescript"):  # emptying a large file takes time
            (self.folder / stale).unlink(missing_ok=True)
        with (self.folder / out).open("wb") as file:
            began = time.perf_counter()
            status = self.start(command, stdout=file, stderr=subprocess.DEVNULL).wait()
            seconds = time.perf_counter() - began
        assert status in statuses, (command, status)
        return seconds

    def forget_runs(self):
        shutil.rmtree(self.folder / "records", ignore_errors=True)

    def peak_mb(self):
        return int((self.folder / "peak").read_text()) * 1024 / MB


@contextmanager
def bench():
    compileall.compile_dir(Path(taorun.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as name:
        yield Bench(Path(name))


def report(what, ours, peer=None, unit=""):
    compared = f"{peer:>10.4g}  ratio {ours / peer:.2f}" if peer else ""
    print(f"{what:<52}{unit:>5}{ours:>10.4g}{compared}", flush=True)


def training_output():
    """The last epoch of Keras bars, with TAO's log lines and a TensorFlow notice among them."""
    lines = ["Epoch 80/80\n"]
    for step in range(1, 2001):
        bar = ("=" * (step // 67) + ">").ljust(30, ".")
        lines.append("\b" * 70 + f"\r{step:4}/2000 [{bar}] - ETA: 5:02 - loss: {9 / step + 2:.4f}")
        if step % 50 == 0:
            prefix = "2024-03-12 07:20:24,820 [TAO Toolkit] [INFO] hooks 76"
            lines.append(f"\n{prefix}: Train Samples / sec: {step / 7:.3f}\n")
    lines.append("WARNING:tensorflow:The name tf.log is deprecated. Please use tf.math.log instead.\n")
    return "".join(lines).encode()
