"""Relay throughput against util-linux `script`, with all detectors on and the log written; and memory."""

import filecmp
import random
from statistics import median

from taorun.diagnose import Catalogue
from tests.benchmarks.bench import MB, SCRIPT, SUPERVISED, bench, report, training_output
from tests.benchmarks.explain import literals

ROUNDS = 3


def near_misses():
    lines = (f"{each[:-4]}#\n".encode() for each in literals() if len(each) > 20)
    trigger = Catalogue().trigger
    return b"".join(line for line in lines if not trigger.search(line))


HOSTILE = {
    "one endless line": lambda: b"x" * MB,
    "binary": lambda: random.Random(0).randbytes(MB),
    "only carriage returns": lambda: b"\r" * MB,
    "every line a near miss": near_misses,
}


def main():
    with bench() as machine:
        machine.set_job("exec cat data")
        throughput(machine, 500)
        compare(machine, "relay of training output, 100 MB", training_output(), 100)
        report("  peak memory", machine.peak_mb(), unit="MB")
        for name, block in HOSTILE.items():
            for megabytes in (50, 200):  # the two speeds would part if time were not linear
                compare(machine, f"{name}, {megabytes} MB", block(), megabytes)
            report("  peak memory", machine.peak_mb(), unit="MB")
        machine.fill(training_output(), 100)
        machine.set_job("for round in $(seq 100); do cat data; done")
        machine.seconds(SUPERVISED, out="/dev/null")
        report("peak memory after 10 GB of training output", machine.peak_mb(), unit="MB")


def throughput(machine, megabytes):
    """In turns and many times, since the scheduler alone can halve any of these."""
    machine.fill(training_output(), megabytes)
    rounds = [(megabytes / machine.seconds(SCRIPT), speed(machine, megabytes)) for _ in range(3 * ROUNDS)]
    peer, ours = map(median, zip(*rounds, strict=True))
    report(f"relay of training output, {megabytes} MB", ours, peer, "MB/s")


def compare(machine, what, block, megabytes):
    machine.fill(block, megabytes)
    pairs = [(megabytes / machine.seconds(SCRIPT), speed(machine, megabytes)) for _ in range(ROUNDS)]
    peer, ours = map(median, zip(*pairs, strict=True))
    report(what, ours, peer, "MB/s")


def speed(machine, megabytes):
    seconds = machine.seconds(SUPERVISED)
    assert filecmp.cmp(machine.folder / "out", machine.folder / "data", shallow=False), "not relayed whole"
    machine.forget_runs()
    return megabytes / seconds


if __name__ == "__main__":
    main()
