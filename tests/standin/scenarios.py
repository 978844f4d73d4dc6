"""Failures that TAO's users have reported, staged with the stand-in and named after their kinds.

For example:

    prepared = SCENARIOS["gpu_oom"].prepare(folder)
    with prepared.stage:
        subprocess.run(["taorun", *prepared.argv], env=os.environ | prepared.env)
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .machine import Machine
from .stage import WORKSPACE, Stage, WayIn

KEY = "c3RhbmQtaW4tbW9kZWwta2V5"


class Prepared(NamedTuple):
    argv: list[str]  # what the user types after `taorun`
    env: dict[str, str]  # to lay over the caller's own
    stage: Stage  # the caller closes it


@dataclass(frozen=True)
class Scenario:
    title: str
    machine: Machine
    way_in: WayIn
    command: Callable[[Stage], list[str]]

    def prepare(self, folder: Path) -> Prepared:
        stage = Stage(folder, self.machine, self.way_in)
        return Prepared(self.command(stage), stage.env, stage)


def _ssd(stage: Stage) -> list[str]:
    experiment = stage.write_experiment("ssd", batch=16)
    return [*experiment.words, "--gpus", "1", "--gpu_index", "0", "-m", experiment.pretrained]


def _unet(stage: Stage) -> list[str]:
    return [*stage.write_experiment("unet", batch=8, xla=True).words, "-k", KEY, "--gpus", "4"]


def _yolo(stage: Stage) -> list[str]:
    return [*stage.write_experiment("yolo_v4_tiny", batch=16).words, "-k", KEY, "--gpus", "1"]


def _classification(stage: Stage) -> list[str]:
    return [*stage.write_experiment("classification", batch=32).words, "-k", KEY, "--gpus", "2"]


def _detectnet_by_hand(stage: Stage) -> list[str]:
    """Three nested mounts: each hides an empty folder of the one before."""
    experiment = stage.write_experiment("detectnet_v2", batch=16)
    outer, specs = stage.folder / "TAO", stage.folder / "specs"
    inner = stage.host_path(experiment.spec).parent
    inner.rename(specs)
    inner.mkdir()
    (outer / "tao-experiments").mkdir(parents=True)
    stage.set_mounts(
        {outer: "/workspace", stage.workspace: WORKSPACE, specs: f"{WORKSPACE}/detectnet_v2/specs"}
    )
    job = ["detectnet_v2", "train", "-e", experiment.spec, "-r", "/workspace/results", "-k", "nvidia_tlt"]
    return [*stage.docker_run(), *job]


SCENARIOS = {
    "gpu_oom": Scenario(
        "yolo_v4_tiny runs out of GPU memory in its second epoch",
        Machine(max_batch=8, from_epoch=2),
        "launcher",
        _yolo,
    ),
    "dali_oom": Scenario(
        "ssd, inside its container: DALI can't allocate memory, whatever the batch",
        Machine(dali_max_batch=0),
        "container",
        _ssd,
    ),
    "xla": Scenario(
        "unet on four GPUs, of which XLA can open only the first",
        Machine(gpus=4, release=4, xla_cannot_open=(1, 2, 3)),
        "old_launcher",
        _unet,
    ),
    "driver": Scenario(
        "yolo_v4_tiny on a driver too old for the container",
        Machine(release=4, old_driver=True),
        "old_launcher",
        _yolo,
    ),
    "conv_no_algorithm": Scenario(
        "classification under mpirun: cuDNN finds no algorithm that fits",
        Machine(gpus=2, release=3, images=128, max_batch=8, oom_message="conv_no_algorithm"),
        "old_launcher",
        _classification,
    ),
    "cuda_fault": Scenario(
        "detectnet_v2 by docker run, with nested mounts: a CUDA fault aborts it",
        Machine(release=3, max_batch=8, oom_message="cuda_fault"),
        "docker",
        _detectnet_by_hand,
    ),
    "unknown": Scenario(
        "yolo_v4_tiny dies of an error that nobody has seen before",
        Machine(unknown_fault=True),
        "launcher",
        _yolo,
    ),
}
