"""Relay throughput against util-linux `script`, with all detectors on and the log written; and memory."""

import filecmp
import json
import random
from statistics import median

from taorun.diagnose import load_catalogue
from tests.benchmarks.bench import MB, SCRIPT, SUPERVISED, bench, report, training_output
from tests.benchmarks.explain import literals

ROUNDS = 3
HOSTILE = {
    "one endless line": lambda: b"x" * MB,
    "binary": lambda: random.Random(0).randbytes(MB),
    "only carriage returns": lambda: b"\r" * MB,
    "every line a near miss": lambda: "".join(
        f"{each[:-4]}#\n" for each in literals() if len(each) > 20
    ).encode(),
}


def main():
    with bench() as machine:
        machine.set_job("exec cat data")
        usual = compare(machine, "relay of training output, 1 GB", training_output(), 1000)
        (machine.folder / "taorun.toml").write_text(nine_times_more_signatures())
        report("  with ten times the signatures, against the above", speed(machine, 1000), usual, "MB/s")
        (machine.folder / "taorun.toml").unlink()
        compare(machine, "relay of training output, 100 MB", training_output(), 100)
        report("  peak memory", machine.peak_mb(), unit="MB")
        for name, block in HOSTILE.items():
            for megabytes in (100, 400):  # the two speeds would part if time were not linear
                compare(machine, f"{name}, {megabytes} MB", block(), megabytes)
            report("  peak memory", machine.peak_mb(), unit="MB")
        machine.fill(training_output(), 100)
        machine.set_job("for round in $(seq 100); do cat data; done")
        machine.seconds(SUPERVISED, out="/dev/null")
        report("peak memory after 10 GB of training output", machine.peak_mb(), unit="MB")


def compare(machine, what, block, megabytes):
    machine.fill(block, megabytes)
    pairs = [(megabytes / machine.seconds(SCRIPT), speed(machine, megabytes, 1)) for _ in range(ROUNDS)]
    peer, ours = map(median, zip(*pairs, strict=True))
    report(what, ours, peer, "MB/s")
    return ours


def speed(machine, megabytes, rounds=ROUNDS):
    # A near miss can be a hit of a shorter signature, and the job then counts as failed.
    seconds = median(machine.seconds(SUPERVISED, statuses=(0, 1, 3)) for _ in range(rounds))
    assert filecmp.cmp(machine.folder / "out", machine.folder / "data", shallow=False), "not relayed whole"
    machine.forget_runs()
    return megabytes / seconds


def nine_times_more_signatures():
    """New messages, made of the real ones' words."""
    words, shuffler = sorted({word for each in literals() for word in each.split()}), random.Random(0)
    messages = (" ".join(shuffler.sample(words, 4)) for _ in range(9 * len(load_catalogue().signatures)))
    return "".join(f'[[signatures]]\nkind = "other"\nliteral = {json.dumps(each)}\n' for each in messages)


if __name__ == "__main__":
    main()
