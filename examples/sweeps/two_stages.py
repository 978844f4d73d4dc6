"""Finds a learning rate in short trials, then trains in full with the best one."""

import os
import sys

import taorun

PROJECT = "/workspace/tao-experiments/yolo_v4_tiny"
COMMAND = [
    *("yolo_v4_tiny", "train", "-e", f"{PROJECT}/specs/yolo_v4_tiny_train.txt"),
    *("-r", f"{PROJECT}/results", "-k", os.environ["KEY"]),
]

sweep = taorun.sweep({"command": COMMAND, "grid": {"learning_rate": [1e-4, 1e-3], "epochs": [2]}})
print(sweep)
best = sweep.trials[0]
if best.rank is None:
    sys.exit("no trial finished with a score")

run = taorun.run(
    COMMAND,
    set={"learning_rate": best.values["learning_rate"]},
    reuse=True,  # start from what the trials had to change, such as a smaller batch
    on_event=lambda event: print(f"[{event.event}]", file=sys.stderr),
)
print(f"{run.outcome}: {run.model}")
sys.exit(run.exit_status)
