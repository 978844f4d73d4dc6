"""Relay throughput against util-linux `script`, with all detectors on and the log written; and memory."""

import filecmp
import json
import random
import sys
from statistics import median

from taorun.diagnose import load_catalogue
from tests.benchmarks.bench import MB, SCRIPT, SUPERVISED, bench, report, training_output
from tests.benchmarks.explain import literals

ROUNDS = 3
# The least that any Python relay with these signatures must do: read, write twice, and one RE2 pass.
BARE_LOOP = """
import os, pty, tty
from taorun.diagnose import load_catalogue
pid, terminal = pty.fork()
if not pid:
    tty.setraw(1)
    os.execvp("net", ["net"])
log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
trigger, batch = load_catalogue().trigger, bytearray()
try:
    while chunk := os.read(terminal, 65536):
        batch += chunk
        if len(batch) > 65536:
            os.write(1, batch), os.write(log, batch), trigger.search(bytes(batch)), batch.clear()
except OSError:
    pass
"""


def near_misses():
    lines = (f"{each[:-4]}#\n".encode() for each in literals() if len(each) > 20)
    trigger = load_catalogue().trigger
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
        usual = compare(machine, "relay of training output, 500 MB", training_output(), 500)
        bare = [sys.executable, "-c", BARE_LOOP]
        pairs = [(500 / machine.seconds(bare), 500 / machine.seconds(SCRIPT)) for _ in range(ROUNDS)]
        report("  a bare Python loop with one RE2 pass", *map(median, zip(*pairs, strict=True)), "MB/s")
        (machine.folder / "taorun.toml").write_text(nine_times_more_signatures())
        report("  with ten times the signatures, against the above", speed(machine, 500), usual, "MB/s")
        (machine.folder / "taorun.toml").unlink()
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


def compare(machine, what, block, megabytes):
    machine.fill(block, megabytes)
    pairs = [(megabytes / machine.seconds(SCRIPT), speed(machine, megabytes, 1)) for _ in range(ROUNDS)]
    peer, ours = map(median, zip(*pairs, strict=True))
    report(what, ours, peer, "MB/s")
    return ours


def speed(machine, megabytes, rounds=ROUNDS):
    seconds = median(machine.seconds(SUPERVISED) for _ in range(rounds))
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
