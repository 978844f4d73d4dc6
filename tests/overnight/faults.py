"""One night of bad luck, drawn from a seed: a job, a flaw in its machine, and blows at random instants.

The seed fixes what happens and when, but not what the processes have reached by then.
"""

import multiprocessing
import os
import random
import signal
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from tests.overnight.audit import Audit
from tests.overnight.desk import KEY, WAYS_IN, Desk, finished
from tests.rig.terminal import wait_until
from tests.standin import checkpoints, wire
from tests.standin.machine import Machine
from tests.standin.stage import Stage

EPOCHS = 3
NETWORKS = ("ssd", "yolo_v4_tiny", "classification", "faster_rcnn", "detectnet_v2", "unet", "mask_rcnn")
FLAWS = {
    "none": {},
    "gpu_oom": {"max_batch": 8},
    "oom_then_hang": {"max_batch": 8, "hangs_after_fatal": True},
    "oom_then_exit_0": {"max_batch": 8, "exits_zero_after_fail": True},
    "oom_cuts_checkpoint": {"max_batch": 8, "crash_truncates_checkpoint": True},
    "cuda_fault": {"max_batch": 8, "oom_message": "cuda_fault"},
    "dali_oom": {"dali_max_batch": 0},
    "nan_loss": {"max_learning_rate": 0.015},
    "freeze": {"freezes": True},
    "old_driver": {"old_driver": True},
    "unknown": {"unknown_fault": True},
}
BLOWS = (
    *(("taorun", name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL")),
    ("taorun's group", "SIGKILL"),
    *(("job", name) for name in ("SIGINT", "SIGTERM", "SIGKILL")),
    ("client", "SIGKILL"),
    ("container", "stop"),
    ("pipe", "close"),
)
_OPTIONS = ("--grace", "0.5", "--hang-timeout", "3", "--max-attempts", "3")
# Instants count from a milestone, so that they spread over the run however loaded the machine is.
_MILESTONES = {
    "start": lambda desk: True,
    "attempt 1": lambda desk: any(desk.records.glob("runs/*/attempt-1")),
    "job 1": lambda desk: len(desk.stage.calls()) >= 1,
    "attempt 2": lambda desk: any(desk.records.glob("runs/*/attempt-2")),
}


@dataclass(frozen=True)
class Blow:
    target: str
    action: str
    milestone: str
    delay: float


@dataclass(frozen=True)
class Night:
    way_in: str
    network: str
    release: int
    flaw: str
    from_epoch: int
    blows: tuple[Blow, ...]
    morning: str  # the command that a lost or cancelled run gets: cancel or resume


@dataclass(frozen=True)
class Morning:
    harm: dict[str, list[str]]
    landed: list[Blow]  # the others came when their target was not there
    exit_statuses: list[int]


def draw(seed, number):
    """Ways in and first blows take turns, so that a few nights already meet each of them."""
    luck = random.Random(f"{seed}/{number}")
    way_in = list(WAYS_IN)[number % len(WAYS_IN)]
    flaw = luck.choice(list(FLAWS))
    milestones = ["start", "attempt 1", "attempt 1", "job 1", "job 1"]
    milestones += ["attempt 2"] * 2 * ("max_batch" in FLAWS[flaw])
    kinds = [BLOWS[number % len(BLOWS)], *luck.sample(BLOWS, luck.randint(0, 1))]
    return Night(
        way_in,
        luck.choice(NETWORKS),
        luck.choice((3, 4) if way_in == "old_launcher" else (3, 4, 5, 5)),
        flaw,
        luck.randint(1, EPOCHS),
        tuple(Blow(*kind, luck.choice(milestones), round(0.7 * luck.random() ** 2, 3)) for kind in kinds),
        luck.choice(("cancel", "resume")),
    )


def workers(count):
    """Not threads: one that forks while another writes a stage's programs makes those unfit to run."""
    return ProcessPoolExecutor(count, mp_context=multiprocessing.get_context("spawn"))


def live_through(night, folder):
    machine = Machine(release=night.release, from_epoch=night.from_epoch, seconds_per_step=0.03)
    stage = Stage(folder, replace(machine, **FLAWS[night.flaw]), **WAYS_IN[night.way_in])
    with Desk(stage) as desk:
        del desk.env["TAORUN_SKIP_CHECKS"]  # their process must be no orphan either
        job = desk.job(night.network, epochs=EPOCHS)
        checkpoints.save(checkpoints.Checkpoint(), desk.results / "weights/ssd_resnet_epoch_080.hdf5")
        audit = Audit(desk, EPOCHS)
        evening, landed = _suffer(desk, [*_OPTIONS, *job, "-k", KEY], night.blows)
        commands = [evening]
        if not desk.journals():  # struck while it asked the launcher for its help, which ends by itself
            wait_until(lambda: not desk.processes())
        elif evening.returncode not in (0, 1, 2, 3):
            if not stage.machine.crash_truncates_checkpoint:
                audit.protect_checkpoints()
            commands.append(desk.taorun(night.morning, env={"KEY": KEY}))
        return Morning(audit.harm(commands).found(), landed, [each.returncode for each in commands])


def _suffer(desk, words, blows):
    reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    with reader:
        taorun = desk.start(*words, stdout=reader.stdin)
        supervisor, has_ended, landed = psutil.Process(taorun.pid), threading.Event(), []

        def strike():
            for blow in blows:
                while not (_MILESTONES[blow.milestone](desk) or has_ended.wait(0.002)):
                    pass
                if not has_ended.wait(blow.delay) and _land(blow, desk.stage, supervisor, reader):
                    landed.append(blow)

        striker = threading.Thread(target=strike)
        striker.start()
        try:
            evening = finished(taorun)
        finally:
            has_ended.set()
            striker.join()
            reader.kill()
    return evening, landed


def _land(blow, stage, supervisor, reader):
    """Whether it found its target."""
    number = getattr(signal, blow.action, None)
    with suppress(psutil.NoSuchProcess, ProcessLookupError, wire.EngineError):
        match blow.target, stage.running_jobs():
            case "taorun", _:
                supervisor.send_signal(number)
            case "taorun's group", _ if supervisor.is_running():
                os.killpg(supervisor.pid, number)
            case "job", pids if pids:
                os.kill(random.Random(blow.delay).choice(pids), number)
            case "client", [_, *_] if clients := [each for each in supervisor.children() if each.terminal()]:
                clients[0].send_signal(number)
            case "container", _ if containers := stage.running_containers():
                wire.ask(stage.layout.engine_socket, "stop", container=containers[0], seconds=1)
            case "pipe", _:
                reader.kill()
            case _:
                return False
        return True
    return False
