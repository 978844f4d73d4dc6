"""The made-up machine on which a release wrote its records, and on which later ones read them.

Sweep ids, trial ids and locks are hashes of real paths, so it always lies at the same path, and has one user
at a time. It has a host name, GPUs and a PATH of its own (see fakes/), and inherits no variable.
"""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
RELEASE = HERE / "0.1.0"
ROOT = Path("/tmp/released-taorun")
HOME = ROOT / "records"
KEY = "not-a-real-model-key"
NO_KEY = "#" * len(KEY)  # stands for it in a saved pickle
PATIENCE = 60
_TAORUN = Path(sysconfig.get_path("scripts"), "taorun")
_PROGRAMS = ("ssd", "yolo_v4", "docker", "sbatch", "srun", "squeue", "scancel")
_ENV = {
    "PATH": f"{ROOT}/bin",
    "HOME": str(ROOT),
    "TMPDIR": f"{ROOT}/tmp",
    "TAORUN_HOME": str(HOME),
    "DOCKER_HOST": f"unix://{ROOT}/no-engine",
    "PYTHONPATH": str(HERE / "fakes"),
    "LC_ALL": "C.UTF-8",
    "KEY": KEY,
}


@contextmanager
def locked(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


@contextmanager
def empty_machine():
    # A folder, since Linux may refuse to open another user's file in /tmp for creating. It stays, so that
    # all who wait for it wait for the same one.
    lock = ROOT.with_suffix(".lock")
    lock.mkdir(exist_ok=True)
    with locked(lock):
        shutil.rmtree(ROOT, ignore_errors=True)
        ROOT.mkdir(mode=0o700)
        try:
            (ROOT / "tmp").mkdir()
            (ROOT / "bin").mkdir()
            for name in _PROGRAMS:
                command = shlex.join([sys.executable, "-IS", str(HERE / "fakes" / "program.py"), name])
                (ROOT / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
                (ROOT / "bin" / name).chmod(0o755)
            yield
        finally:
            shutil.rmtree(ROOT)


def restore():
    """Puts the release's files back, with the empty folders and the times that git drops."""
    shutil.copytree(RELEASE / "files", ROOT, dirs_exist_ok=True)
    times = saved("times")
    for name in times:
        if not (ROOT / name).exists() and name.endswith("/"):
            (ROOT / name).mkdir(parents=True)
    for name, nanoseconds in times.items():
        os.utime(ROOT / name, ns=(nanoseconds, nanoseconds))


def saved(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


@contextmanager
def started(*words, **env):
    """A Python process on the machine, which is ended if the block leaves it running."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *words], cwd=ROOT, env=_ENV | env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def finish(process, status=0):
    """Waits for the process to exit with this status, and returns its `stdout` and `stderr`."""
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, f"{process.args} exited {process.returncode}:\n{out}\n{err}"
    return subprocess.CompletedProcess(process.args, status, out, err)


def python(code, *words, **env):
    with started("-c", code, *words, **env) as process:
        return finish(process).stdout


def taorun_started(line, **env):
    return started(_TAORUN, *shlex.split(line), **env)


def taorun(line, status=0, **env):
    with taorun_started(line, **env) as process:
        return finish(process, status)


def taorun_json(line, status=0, **env):
    return json.loads(taorun(line, status, **env).stdout)


def job(name, network="ssd"):
    return f"{network} train -e {ROOT}/specs/{name}.txt -r {ROOT}/results/{name} -k {KEY}"


def plan_faults(*faults):
    """Sets how the next trainings fail, one fault each (see fakes/program.py)."""
    (ROOT / "faults").write_text("".join(f"{fault}\n" for fault in faults))


def wait_for_fake(process):
    """Waits until a training has reached its `wait` fault, or squeue was asked."""
    deadline, sign = time.monotonic() + PATIENCE, ROOT / "waiting"
    while not sign.exists():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "no training waits, and squeue was not asked"
        time.sleep(0.02)


def lines_of(name):
    """Returns the records in NAME.jsonl, such as the `starts` of the fake trainings."""
    path = ROOT / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
