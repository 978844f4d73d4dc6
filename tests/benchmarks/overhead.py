"""What a job that prints little pays: delay to the terminal against `script`, and processor time."""

import os
import time
from statistics import median, quantiles

import psutil

from tests.benchmarks.bench import SCRIPT, SUPERVISED, bench, report
from tests.rig.nvml import Nvml

STAMPS = """
import os, time
time.sleep(15)  # at first taorun looks at the job more often
for step in range(2000):
    os.write(1, b"%d/2000 [=>...] - loss: 0.5 - %d\\n" % (step, time.monotonic_ns()))
    time.sleep(0.003)
"""
TEN_A_SECOND = """
import os, time
for step in range(1, 10**6):
    os.write(1, b"%d/999999 [=>...] - ETA: 5:02 - loss: 0.5\\n" % step)
    time.sleep(0.1)
"""


def main():
    with bench() as machine:
        machine.env |= Nvml(machine.folder / "nvml").env
        machine.set_python_job(STAMPS)
        pairs = [(delay(machine, SUPERVISED), delay(machine, SCRIPT)) for _ in range(3)]
        ours, peer = map(median, zip(*pairs, strict=True))
        report("delay to the terminal, 99th percentile", ours, peer, "us")
        machine.set_python_job(TEN_A_SECOND)
        report("CPU at ten lines a second, GPU sampling on", cpu_percent(machine), unit="%")


def delay(machine, command):
    terminal, its_end = os.openpty()
    process = machine.start(command, stdout=its_end, stderr=its_end)
    os.close(its_end)
    delays = []
    with os.fdopen(terminal, "rb") as lines:
        while len(delays) < 2000:
            line, now = lines.readline(), time.monotonic_ns()
            if b"loss" in line:
                delays.append((now - int(line.split()[-1])) / 1000)
        process.wait()
    return quantiles(delays, n=100)[-1]


def cpu_percent(machine):
    """Over a minute, after the first half minute, in which taorun looks more often."""
    process = machine.start(SUPERVISED)
    try:
        time.sleep(30)
        before = sum(psutil.Process(process.pid).cpu_times()[:4])
        time.sleep(60)
        return (sum(psutil.Process(process.pid).cpu_times()[:4]) - before) / 60 * 100
    finally:
        process.terminate()
        process.wait()


if __name__ == "__main__":
    main()
