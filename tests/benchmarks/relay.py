"""Relay throughput against util-linux `script`, and memory: python -m tests.benchmarks.relay"""

import argparse
import hashlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MB = 1_000_000
# Reports taorun's own peak. The kernel's figure for a child would include this process's, from before exec.
TAORUN = """
import re, sys
from taorun.cli import main
status = main()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=open("peak", "w"))
sys.exit(status)
"""


def training_output():
    """One epoch of Keras bars, with TensorFlow's notices and TAO's log lines between them."""
    lines = [b"Epoch 7/80\n"]
    for step in range(1, 2001):
        bar = ("=" * (step // 67) + ">").ljust(30, ".")
        lines.append(f"{chr(8) * 70}\r{step:4}/2000 [{bar}] - ETA: 5:02 - loss: {9 / step + 2:.4f}".encode())
        if step % 50 == 0:
            prefix = "2024-03-12 07:20:24,820 [TAO Toolkit] [INFO] hooks 76"
            lines.append(f"\n{prefix}: Train Samples / sec: {step / 7:.3f}\n".encode())
    lines.append(b"WARNING:tensorflow:The name tf.log is deprecated. Please use tf.math.log instead.\n")
    return b"".join(lines)


KINDS = {
    "training output": training_output,
    "one line, no newline": lambda: b"x" * MB,
    "binary": lambda: random.Random(0).randbytes(MB),
}


def relay(command, folder):
    """Seconds taken, and the digest of what came out."""
    env = os.environ | {"PATH": f"{folder / 'bin'}:/usr/bin:/bin", "TAORUN_HOME": str(folder / "records")}
    with (folder / "out").open("wb") as out:
        began = time.perf_counter()
        subprocess.run(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        seconds = time.perf_counter() - began
    shutil.rmtree(folder / "records", ignore_errors=True)
    return seconds, digest(folder / "out")


def digest(path):
    with path.open("rb") as file:
        hasher = hashlib.sha256()
        while piece := file.read(MB):
            hasher.update(piece)
    return hasher.digest()


def measure(block, megabytes, rounds, folder):
    with (folder / "data").open("wb") as file:
        while file.tell() < megabytes * MB:
            file.write(block)
    ours, peers = [], []
    for _ in range(rounds):
        seconds, relayed = relay([sys.executable, "-c", TAORUN, "net", "train"], folder)
        assert relayed == digest(folder / "data"), "the output was not relayed whole"
        ours.append(seconds)
        # taorun's terminal adds no carriage returns, which is less work; the peer gets the same.
        peers.append(relay(["script", "-qec", "stty -opost; net train", "typescript"], folder)[0])
    return (
        megabytes / statistics.median(ours),
        megabytes / statistics.median(peers),
        int((folder / "peak").read_text()),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{'output':<22}{'MB':>6}{'taorun MB/s':>13}{'script MB/s':>13}{'ratio':>7}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        (folder / "bin" / "net").write_text("#!/bin/sh\nexec cat data\n")
        (folder / "bin" / "net").chmod(0o755)
        for kind, block in KINDS.items():
            for megabytes in arguments.megabytes:
                ours, peer, peak_kib = measure(block(), megabytes, arguments.rounds, folder)
                speeds = f"{ours:>13.0f}{peer:>13.0f}{ours / peer:>7.2f}"
                print(f"{kind:<22}{megabytes:>6}{speeds}{peak_kib * 1024 / MB:>9.1f}", flush=True)


if __name__ == "__main__":
    main()
