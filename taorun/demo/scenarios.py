"""The demo's scenarios, and the folder in which one runs.

The folder is like the inside of TAO's container: the network's command is on PATH, and neither `tao` nor
`docker` is. So nothing reaches the machine's own, and no mounts file is read.
"""

import json
import shlex
import shutil
import sys
from pathlib import Path
from string import Template
from typing import NamedTuple

from taorun.demo import job
from taorun.demo.job import Fault, write_model

_KEY = "c3RhbmQtaW4tbW9kZWwta2V5"
_SPECS = Path(__file__).with_name("specs")
_LABEL = "car 0.00 0 0.00 10.00 20.00 110.00 90.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00\n"
# PATH holds these too, for a hook that is tried out with --on-event.
_TOOLS = (
    "awk basename bash cat chmod cp curl cut date dd df dirname echo env false find grep head id jq kill ln "
    "ls mkdir mktemp mv nice nohup printenv printf ps readlink rm sed seq setsid sh sleep sort stty tail "
    "tee test timeout touch tr true tty uname wc xargs yes"
)


class Scenario(NamedTuple):
    """A training command, and what goes wrong with it."""

    title: str
    command: str  # $spec, $results, $pretrained and $key are filled in
    fault: Fault

    def prepare(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        """Write the job's files into an empty folder; return its argv, and variables for its environment."""
        folder = folder.resolve()
        network = self.command.split()[0]
        values = {
            "spec": folder / "specs" / f"{network}_train.txt",
            "results": folder / "results",
            "pretrained": folder / "pretrained" / "resnet_18.hdf5",
            "data": folder / "data",
            "key": _KEY,
        }
        # In a spec, a path stands inside a quoted string.
        escaped = {name: json.dumps(str(value), ensure_ascii=False)[1:-1] for name, value in values.items()}
        for spec in _SPECS.glob(f"{network}_*.txt"):
            _write(folder / "specs" / spec.name, Template(spec.read_text()).substitute(escaped))
        _write_data(folder / "data")
        write_model(folder / "pretrained" / "resnet_18.hdf5")
        _write_programs(folder / "bin", network, self.fault)
        argv = [Template(word).substitute(values) for word in self.command.split()]
        # The user's own XLA flags would change which remedies are tried.
        return argv, {"PATH": str(folder / "bin"), "TF_XLA_FLAGS": ""}


_YOLO = "yolo_v4_tiny train -e $spec -r $results -k $key --gpus 1"

SCENARIOS = {
    "gpu_oom": Scenario(
        "yolo_v4_tiny runs out of GPU memory in its second epoch",
        _YOLO,
        Fault("gpu_oom", epoch=2, batch_over=8),
    ),
    "dali_oom": Scenario(
        "ssd, inside its container: DALI can't allocate memory, whatever the batch",
        "ssd train -e $spec -r $results --gpus 1 --gpu_index 0 -m $pretrained",
        Fault("dali_oom", epoch=1, only_with_dali=True),
    ),
    "xla": Scenario(
        "unet on four GPUs, of which XLA can open only the first",
        "unet train -e $spec -r $results -k $key --gpus 4",
        Fault("xla", gpus_over=1),
    ),
    "driver": Scenario("yolo_v4_tiny on a driver too old for the container", _YOLO, Fault("driver")),
    "conv_no_algorithm": Scenario(
        "classification under mpirun: cuDNN finds no algorithm that fits",
        "classification train -e $spec -r $results -k $key --gpus 2",
        Fault("conv_no_algorithm", epoch=1, batch_over=8),
    ),
    "cuda_fault": Scenario(
        "detectnet_v2 is aborted by a CUDA fault that hides a lack of memory",
        "detectnet_v2 train -e $spec -r $results -k $key",
        Fault("cuda_fault", epoch=1, batch_over=8),
    ),
    "unknown": Scenario(
        "yolo_v4_tiny dies of an error that nobody has seen before", _YOLO, Fault("unknown", epoch=1)
    ),
}


def _write_data(folder: Path) -> None:
    """Write KITTI folders and their TFRecords, so that DALI can be turned off."""
    stems = [f"{number:06d}" for number in range(4)]
    for stem in stems:
        _write(folder / "training" / "image" / f"{stem}.png", "stand-in image\n")
        _write(folder / "training" / "label" / f"{stem}.txt", _LABEL)
    records = "".join(f"stand-in frame/id image/{stem}\n" for stem in stems)
    shard = "kitti_train-fold-{:03d}-of-002-shard-00000-of-00001"
    _write(folder / "tfrecords" / shard.format(0), "")  # nothing is held out for validation
    _write(folder / "tfrecords" / shard.format(1), records)


def _write_programs(folder: Path, network: str, fault: Fault) -> None:
    # Without site-packages, the job starts faster.
    python = [sys.executable, "-I", "-S", "-X", "utf8"]
    command = shlex.join([*python, job.__file__, json.dumps(fault), network])
    _write(folder / network, f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / network).chmod(0o755)
    for tool in _TOOLS.split():
        if found := shutil.which(tool, path="/usr/bin:/bin") or shutil.which(tool):
            (folder / tool).symlink_to(found)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
