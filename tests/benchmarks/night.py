"""A simulated night: the same jobs under bare `tao`, a shell retry loop and taorun.

This is a simulation. The jobs are the stand-in's, whose faults were written from the same catalogue as
taorun's remedies, and the weights below are a guess. It shows how the three handle each kind of failure,
not how often real jobs fail or how often a remedy works on a real GPU.
"""

import os
import random
import shlex
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tests.rig import terminal
from tests.standin import checkpoints
from tests.standin.machine import Machine
from tests.standin.stage import Stage

JOBS, EPOCHS, PASSES = 40, 3, "a fault that passes"
NIGHT = [  # weight, fault, network, machine
    (30, "none", "yolo_v4", Machine()),
    (15, "gpu_oom", "yolo_v4", Machine(max_batch=4, from_epoch=2)),
    (5, "gpu_oom in validation", "retinanet", Machine(max_eval_batch=4)),
    (5, "conv_no_algorithm", "classification_tf1", Machine(max_batch=8, oom_message="conv_no_algorithm")),
    (5, "dali_oom", "ssd", Machine(dali_max_batch=0)),
    (5, "shared_memory", "retinanet", Machine(shm_mib_per_worker=512)),
    (5, "nccl_error", "yolo_v4", Machine(gpus=2, nccl_p2p_broken=True)),
    (5, "nan_loss", "yolo_v4", Machine(max_learning_rate=0.015)),
    (10, PASSES, "yolo_v4", Machine(max_batch=8, oom_message="cuda_fault", from_epoch=2)),
    (5, "driver", "yolo_v4_tiny", Machine(old_driver=True)),
    (10, "unknown", "yolo_v4", Machine(unknown_fault=True)),
]
WAYS = {
    "bare tao": "tao model {job}",
    # The launcher exits 0 after a failure, so a careful loop goes by TAO's own last word.
    "shell loop": "for try in 1 2 3; do tao model {job} | grep 'status: PASS' && exit 0; done; exit 1",
    "taorun": f"{shlex.quote(sys.executable)} -m taorun --retry-delay 0 {{job}}",
}


def main():
    jobs = random.Random(1).choices(NIGHT, [weight for weight, *_ in NIGHT], k=JOBS)
    print(f"A simulated night of {JOBS} jobs:", dict(Counter(fault for _, fault, *_ in jobs)))
    print(f"{'':<12}{'finished':>9}{'attempts':>10}{'wasted':>8}{'false successes':>17}")
    for way, line in WAYS.items():
        finished, attempts, wasted, false = map(sum, zip(*(run(line, *job[1:]) for job in jobs), strict=True))
        print(f"{way:<12}{finished / JOBS:>9.0%}{attempts:>10}{wasted:>8}{false:>17}", flush=True)


def run(line, fault, network, machine):
    """Whether it finished, its attempts, those of a job that never finished, and a false success."""
    with tempfile.TemporaryDirectory() as name, Stage(Path(name) / "stage", machine) as stage:
        experiment = stage.write_experiment(network, epochs=EPOCHS)
        job = shlex.join([*experiment.words, "--gpus", str(machine.gpus)])
        if fault == PASSES:
            threading.Thread(target=heal, args=[stage], daemon=True).start()
        ran = terminal.run(stage, ["bash", "-c", line.format(job=job)], TAORUN_HOME=name + os.sep + "records")
        saved = stage.host_path(experiment.results).rglob(f"*_{EPOCHS:03}.hdf5")
        finished = any(checkpoints.load(path, "").loss < float("inf") for path in saved)
        attempts = len(stage.calls())
        return finished, attempts, 0 if finished else attempts, ran.status == 0 and not finished


def heal(stage):
    """The first job has read the machine by the time that it is listed."""
    while not stage.calls():
        time.sleep(0.005)
    stage.set_machine(replace(stage.machine, max_batch=None))


if __name__ == "__main__":
    main()
