"""The generator of 0.1.0/: the records of that release, what it printed of them, and its public names.

    python3 -m venv /tmp/release
    /tmp/release/bin/pip install "taorun[search,slurm] @ git+file://localhost$PWD@da0f611"
    /tmp/release/bin/python -m tests.released.make

Run it only to record more. Where a test of these records fails, it is the code that has to change.
"""

import base64
import getpass
import json
import os
import re
import shutil
import signal
import socket
import sys
import time
from importlib.metadata import distribution
from pathlib import Path

from tests.released import interface
from tests.released.machine import (
    HERE,
    HOME,
    KEY,
    NO_KEY,
    RELEASE,
    ROOT,
    empty_machine,
    finish,
    job,
    lines_of,
    plan_faults,
    restore,
    taorun,
    taorun_json,
    taorun_started,
    wait_for_fake,
)

COMMIT = "da0f611"
SPEC = """\
training_config {
  batch_size_per_gpu: 16
  num_epochs: 4
  n_workers: 8
  learning_rate { soft_start_annealing_schedule { min_learning_rate: 0.0001 max_learning_rate: 0.01 } }
}
augmentation_config { output_width: WIDTH }
"""
TFRECORDS = f'dataset_config {{ data_sources {{ tfrecords_path: "{ROOT}/data/train*" }} }}\n'
TF2_SPEC = "train:\n  batch_size_per_gpu: 16\n  num_epochs: 4\n"
SPECS = "succeeded no_gpus stopped gave_up cancelled lost switches grid search slurm mapping new"
SWEEPS = {
    "grid": "grid = { batch_size = [2, 4], epochs = [3] }\ntrials = [{ learning_rate = 0.005 }]\n",
    "search": """\
[search]
trials = 3
seed = 1
prune = false
[search.ranges]
learning_rate = { low = 1e-4, high = 1e-2, log = true }
batch_size = [2, 4]
""",
    "slurm": 'grid = { learning_rate = [0.005] }\nslurm = { time = "4h" }\n',
}


def write_inputs():
    for folder in ("specs", "data/images", "data/labels"):
        (ROOT / folder).mkdir(parents=True)
    for number, name in enumerate(SPECS.split()):
        # Each has a size of its own, so that none starts from what another has taught.
        spec = SPEC.replace("WIDTH", str(320 + 32 * number)) + TFRECORDS * (name == "switches")
        (ROOT / "specs" / f"{name}.txt").write_text(spec)
    (ROOT / "specs" / "container.yaml").write_text(TF2_SPEC)
    for name, tables in SWEEPS.items():
        (ROOT / f"{name}.toml").write_text(f'command = "{job(name).replace(KEY, "$KEY")}"\n{tables}')


def interrupt(line, number, status, **env):
    """Sends taorun the signal once its job waits."""
    with taorun_started(line, **env) as process:
        wait_for_fake(process)
        time.sleep(2)  # for taorun to read how far the job has come
        process.send_signal(number)
        if number == signal.SIGKILL and (pid := (ROOT / "waiting").read_text()):
            os.kill(int(pid), number)
        printed = finish(process, status).stdout
    (ROOT / "waiting").unlink()
    return printed


def record_runs():
    """Returns the TAORUN_ATTEMPT_ID of the job that the lost run left."""

    def named(name):
        return f"--name {name} --retry-delay 0"

    plan_faults("3 oom")
    taorun(f"{named('succeeded')} {job('succeeded', 'yolo_v4')}")
    plan_faults("1 oom")
    taorun(f"{named('no_gpus')} {job('no_gpus')}", NO_GPUS="1")
    plan_faults("2 oom", "3 disk")
    taorun(f"{named('stopped')} --set epochs=5 {job('stopped', 'yolo_v4')}", 1)
    plan_faults("2 oom", "3 oom")
    taorun(f"{named('gave_up')} --min-batch 8 {job('gave_up')}", 3)
    plan_faults("2 oom", "3 wait")
    interrupt(f"{named('cancelled')} {job('cancelled')}", signal.SIGINT, 130)
    plan_faults("2 oom", "3 wait")
    interrupt(f"{named('lost')} {job('lost')}", signal.SIGKILL, -9)
    marker = lines_of("starts")[-1]["env"]["TAORUN_ATTEMPT_ID"]

    options = f"--max-attempts 20 --raw-data {ROOT}/data/images {ROOT}/data/labels"
    plan_faults("1 xla", "1 nccl", "1 dali", "1 ram", "1 nan", "1 nan", "1 nan", "3 wait")
    line = f"{named('switches')} {options} {job('switches')} --gpus 2 --use_amp"
    interrupt(line, signal.SIGTERM, 143, TF_XLA_FLAGS="--tf_xla_auto_jit=2", TF_CPP_MIN_LOG_LEVEL="1")

    plan_faults("1 shm", "1 cudnn", "1 disk")
    tf2 = job("container", "classification_tf2").replace(".txt", ".yaml")
    docker = f"docker run --rm --gpus all --shm-size 1g -e TF_FORCE_GPU_ALLOW_GROWTH=false -v {ROOT}:{ROOT}"
    taorun(f"{named('container')} {docker} tao-image {tf2}", 1)
    return marker


def record_sweeps():
    sweeps = {}
    for name in ("grid", "search"):
        plan_faults("1 none", "3 wait")
        sweeps[name] = json.loads(interrupt(f"sweep --json --gpu-pool 0 {name}.toml", signal.SIGINT, 130))
    sweeps["mapping"] = interface.sweep_of_mapping([2])
    return sweeps


def record_slurm_job():
    """Returns the job that a killed sweep left in the queue: its name, its pickle and its variable."""
    (ROOT / "queued").write_text("")  # any name
    interrupt("sweep --slurm --min-batch 6 --retry-delay 0 --set epochs=2 slurm.toml", signal.SIGKILL, -9)
    (submitted,) = lines_of("submitted")
    (pickled,) = HOME.glob("sweeps/*/slurm/*_submitted.pkl")
    order = base64.b64decode(submitted["order"]).replace(KEY.encode(), NO_KEY.encode())
    pickles = {"order": order, "pickle": pickled.read_bytes()}
    shutil.rmtree(pickled.parent)  # its batch script names this Python
    return {
        "name": submitted["name"],
        "folder": str(pickled.parent),
        **{name: base64.b64encode(data).decode() for name, data in pickles.items()},
    }


def save_files():
    for name in ("faults", "queued", "starts.jsonl", "submitted.jsonl"):
        (ROOT / name).unlink()
    paths = sorted(path for path in ROOT.rglob("*") if path.relative_to(ROOT).parts[0] != "bin")
    save(
        "times", {f"{path.relative_to(ROOT)}{'/' * path.is_dir()}": path.stat().st_mtime_ns for path in paths}
    )
    for path in filter(Path.is_file, paths):
        copy = RELEASE / "files" / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def save(name, value):
    (RELEASE / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def record_interface():
    return {
        "lists": {line: interface.first_words(line) for line in ("demo --list", "explain --kinds")},
        "json": interface.json_fields(),
        "python": interface.python_names(),
        "python_fields": interface.python_fields(),
    }


def check_neutral():
    """Fails if the data names this machine, its user or the key."""
    paths = [str(HERE.parents[1]), sys.prefix, sys.base_prefix, str(Path.home())]
    traces = "|".join(map(re.escape, [*paths, socket.gethostname(), getpass.getuser(), KEY]))
    for path in filter(Path.is_file, RELEASE.rglob("*")):
        found = re.search(rf"(?<!\w)({traces})(?!\w)", f"{path.relative_to(RELEASE)} {path.read_text()}")
        assert not found, f"{path} holds {found[0]}"


def main():
    with empty_machine():
        origin = distribution("taorun").read_text("direct_url.json") or ""
        assert COMMIT in origin, f"run this with a Python that has {COMMIT} installed from git"
        shutil.rmtree(RELEASE, ignore_errors=True)
        RELEASE.mkdir()
        write_inputs()
        save("marker", record_runs())
        save("sweeps", record_sweeps())
        save("slurm", record_slurm_job())
        runs = taorun_json("runs --json")
        shown = {run["name"]: taorun_json(f"show --json {run['id']}") for run in runs}
        assert [run | {"still_running": []} for run in runs] == list(shown.values())  # so one file holds both
        save("show", shown)
        save_files()
    with empty_machine():
        restore()
        save("interface", record_interface())
    check_neutral()


if __name__ == "__main__":
    main()
