"""TAO's networks, `docker run` and Slurm's commands, by the name in the first argument.

Each training appends what it was given to `starts.jsonl`, and takes the first line of `faults`, if there is
one: `EPOCH NAME` makes it fail, or wait, in that epoch or the first one after it that it trains.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

FAULTS = {
    "oom": "ResourceExhaustedError: OOM when allocating tensor with shape[16,64,208,208]",
    "xla": "InvalidArgumentError: device CUDA:0 not supported by XLA service",
    "nccl": "UnknownError: ncclCommInitRank failed: unhandled system error",
    "nan": "Batch 3: Invalid loss, terminating training",
    "dali": "InternalError: Critical error in pipeline:",
    "ram": "MemoryError",
    "shm": "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error.",
    "cudnn": "Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR",
    "disk": "OSError: [Errno 28] No space left on device",
}
VARIABLES = ("TF_", "NCCL_", "TAORUN_ATTEMPT_ID")
name, *words = sys.argv[1:]


def flag(wanted):
    own = words[words.index("train") :]  # Docker has an -e too
    return own[own.index(wanted) + 1] if wanted in own else None


def append(path, **record):
    with Path(path).open("a") as file:
        file.write(json.dumps(record) + "\n")


def next_fault():
    path = Path("faults")
    first, _, rest = (path.read_text() if path.exists() else "").partition("\n")
    if not first:
        return 0, None
    path.write_text(rest)
    return int(first.split()[0]), first.split()[1]


def train():
    spec = dict(re.findall(r'(\w+): "?([^"\s]+)', Path(flag("-e")).read_text()))
    env = {key: value for key, value in os.environ.items() if key.startswith(VARIABLES)}
    append("starts.jsonl", argv=[name, *words], env=env, spec=spec)
    results, (fault_epoch, fault) = Path(flag("-r")), next_fault()
    (results / "weights").mkdir(parents=True, exist_ok=True)
    status, epochs = results / "status.json", int(spec["num_epochs"])
    append(status, status="STARTED", message="Starting Training Loop.")
    checkpoint = flag("-m") or spec.get("resume_model_path")
    for epoch in range(int(Path(checkpoint).read_text()) + 1 if checkpoint else 1, epochs + 1):
        loss, score = 2 - epoch / 10, round(epoch / 10 + int(spec["batch_size_per_gpu"]) / 1000, 3)
        print(f"Epoch {epoch}/{epochs}\n10/10 [==========] - 1s 100ms/step - loss: {loss:.4f}", flush=True)
        if fault in FAULTS and epoch >= fault_epoch:
            sys.exit(FAULTS[fault])
        if fault == "wait" and epoch >= fault_epoch:
            Path("waiting").write_text(str(os.getpid()))
            time.sleep(60)
        (results / "weights" / f"model_epoch_{epoch:03}.tlt").write_text(f"{epoch}\n")
        append(status, status="RUNNING", epoch=epoch, graphical={"loss": loss}, kpi={"mAP": score})
    append(status, status="SUCCESS", message="Training finished successfully.")
    print("Training finished successfully.")


def sbatch():
    job_name = re.search(r"--job-name=(\S+)", Path(words[-1]).read_text())[1]
    append("submitted.jsonl", name=job_name, order=os.environ["TAORUN_SWEEP_ORDER"])
    print("Submitted batch job 4242")


def squeue():
    """Lists the job whose name is in `queued`."""
    if Path("queued").exists() and any(word.endswith(Path("queued").read_text()) for word in words):
        print("4242")
    Path("waiting").touch()


try:
    if name == "sbatch":
        sbatch()
    elif name == "squeue":
        squeue()
    elif "train" in words:
        train()
    else:
        sys.exit(7)
except KeyboardInterrupt:  # its traceback would put this file's path into a log
    sys.exit("KeyboardInterrupt")
