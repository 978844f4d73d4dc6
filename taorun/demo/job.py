"""A fake `NET train`, which prints and saves what TAO does but trains nothing.

It fails because of the settings that it reads, never because of the attempt's number. It runs as a script
without site-packages, so it imports only the standard library: job.py FAULT_AS_JSON NET train FLAGS
"""

import argparse
import json
import math
import re
import shlex
import struct
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

_FAILURES = Path(__file__).with_name("failures")
_IMAGES = 128
_SECONDS_PER_STEP = 0.002
_BAR_WIDTH = 30


class Network(NamedTuple):
    """What a network saves and prints. Paths are under the results folder."""

    checkpoint: str
    metric: str = "mean average precision"
    score_line: str = "              mAP   {:.4f}"
    best_score: int = 1
    success: str = "Training finished successfully."
    step_line: str = ""  # empty where Keras draws a bar
    final_model: str = ""  # empty where it is the last checkpoint
    saves_at_start: bool = False


NETWORKS = {
    "yolo_v4_tiny": Network(
        "weights/yolov4_cspdarknet_tiny_epoch_{epoch:03d}.hdf5",
        success="YOLO_V4 training finished successfully.",
    ),
    "ssd": Network("weights/ssd_resnet18_epoch_{epoch:03d}.hdf5"),
    "classification": Network(
        "weights/resnet_{epoch:03d}.tlt", "validation_accuracy", "Total Val accuracy: {:.4f}"
    ),
    "detectnet_v2": Network(
        "model.step-{step}.ckzip",
        score_line="Mean average_precision (in %): {:.4f}",
        best_score=100,
        success="DetectNet_v2 training job complete.",
        step_line="epoch = {progress}, learning_rate = 0.02, loss = {loss:.7f}, step = {step} (0.002 sec)",
        final_model="weights/model.tlt",
        saves_at_start=True,
    ),
    "unet": Network(
        "model.step-{step}.tlt",
        "Mean IOU",
        "Mean IOU: {:.4f}",
        success="Experiment complete.",
        step_line="Epoch: {progress:f}/{epochs}:, Cur-Step: {step}, loss(cross_entropy): {loss:.5f}, "
        "Running average loss:{loss:.5f}, Time taken: 0:00:01 ETA: 0:00:01",
        final_model="weights/model.tlt",
    ),
}


class Settings(NamedTuple):
    """What the job was asked to do, by its flags and its spec."""

    results: Path
    gpus: int
    batch: int
    epochs: int
    first_epoch: int
    dali: bool

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(_IMAGES / (self.batch * self.gpus))


class Fault(NamedTuple):
    """A failure, and the settings with which it happens. By default it happens with any."""

    output: str  # the name of a file in failures/
    epoch: int = 0  # the first in which it happens; 0 is before training starts
    batch_over: int = 0
    gpus_over: int = 0
    only_with_dali: bool = False

    def happens(self, settings: Settings, epoch: int) -> bool:
        return (
            epoch >= self.epoch
            and settings.batch > self.batch_over
            and settings.gpus > self.gpus_over
            and (settings.dali or not self.only_with_dali)
        )


def read_settings(network: str, words: Sequence[str]) -> Settings:
    parser = argparse.ArgumentParser(network, allow_abbrev=False)
    parser.add_argument("-e", dest="spec", type=Path, required=True)
    parser.add_argument("-r", dest="results", type=Path, required=True)
    parser.add_argument("--gpus", type=int, default=1)
    parser.add_argument("--initial_epoch", "--init_epoch", type=int, default=1)
    flags, _ = parser.parse_known_args(words)
    spec = flags.spec.read_text(errors="replace")

    def number(pattern: str) -> int:
        match = re.search(rf"^\s*{pattern}(\d+)", spec, re.MULTILINE)
        return int(match[1]) if match else 0

    return Settings(
        flags.results,
        flags.gpus,
        batch=number("batch_size(?:_per_gpu)?: "),  # training's comes first in each spec
        epochs=number("(?:num_|n_)?epochs: "),
        first_epoch=max(flags.initial_epoch, number("resume_model_path: .*_epoch_") + 1),
        dali=network == "ssd" and "tfrecords_path:" in spec,
    )


def train(network: Network, settings: Settings, fault: Fault) -> bool:
    """Play the training, and return whether it finished."""
    steps = settings.steps_per_epoch
    _report(settings, "STARTED", "Starting the stand-in's training job.")
    if fault.happens(settings, epoch=0):
        return False
    if settings.dali:
        _log("Using DALI augmentation pipeline.")
    _log(f"Number of images in the training dataset: {_IMAGES}")
    if network.saves_at_start:
        _save(network, settings, epoch=0)
    for epoch in range(settings.first_epoch, settings.epochs + 1):
        fails = fault.happens(settings, epoch)
        _show_epoch(network, settings, epoch, steps // 2 if fails else steps)
        if fails:
            return False
        _save(network, settings, epoch)
        _evaluate(network, settings, epoch)
    if network.final_model:
        write_model(settings.results / network.final_model)
    _report(settings, "SUCCESS", network.success)
    return True


def write_model(path: Path) -> None:
    """Write a file that passes for a whole model. A .tlt is encrypted, so any bytes will do for one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = b"stand-in".ljust(1024)
    if path.suffix == ".ckzip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("checkpoint", data)
        return
    if path.suffix == ".hdf5":
        # A superblock of version 0, whose third address is the end of the file.
        head = b"\x89HDF\r\n\x1a\n" + struct.pack("<5x2BxHH4x4q", 8, 8, 4, 16, 0, -1, len(data), -1)
        data = head.ljust(len(data), b"\0")
    path.write_bytes(data)


def _show_epoch(network: Network, settings: Settings, epoch: int, steps_taken: int) -> None:
    steps, bar = settings.steps_per_epoch, ""
    if not network.step_line:
        print(f"Epoch {epoch}/{settings.epochs}", flush=True)
    for done in range(1, steps_taken + 1):
        time.sleep(_SECONDS_PER_STEP)
        step = (epoch - 1) * steps + done - 1  # TAO counts steps from 0
        progress, loss = step / steps, _loss(step / steps)
        if network.step_line:
            _log(network.step_line.format(progress=progress, epochs=settings.epochs, step=step, loss=loss))
        else:
            erase, bar = "\b" * len(bar), _keras_bar(done, steps, loss)
            print(f"{erase}\r{bar}", end="", flush=True)
    if bar:
        print(flush=True)


def _keras_bar(done: int, steps: int, loss: float) -> str:
    filled = "=" * (_BAR_WIDTH * done // steps)
    body = filled if done == steps else f"{filled[:-1]}>".ljust(_BAR_WIDTH, ".")
    pace = "1s 2ms/step" if done == steps else "ETA: 1s"
    return f"{done:{len(str(steps))}}/{steps} [{body}] - {pace} - loss: {loss:.4f}"


def _loss(epochs_done: float) -> float:
    return 20 * math.pow(0.5, epochs_done)


def _save(network: Network, settings: Settings, epoch: int) -> None:
    step = epoch * settings.steps_per_epoch
    path = settings.results / network.checkpoint.format(epoch=epoch, step=step)
    write_model(path)
    if network.step_line:
        _log(f"Saving checkpoints for step-{step}.")
    else:
        print(f"\nEpoch {epoch:05d}: saving model to {path}", flush=True)


def _evaluate(network: Network, settings: Settings, epoch: int) -> None:
    score = round(network.best_score / (1 + _loss(epoch)), 4)
    print(network.score_line.format(score), flush=True)
    progress = {"epoch": epoch, "max_epoch": settings.epochs, "graphical": {"loss": _loss(epoch)}}
    _write_status(settings, "RUNNING", "Training loop in progress", **progress, kpi={network.metric: score})


def _report(settings: Settings, status: str, message: str) -> None:
    _write_status(settings, status, message)
    _log(message)


def _write_status(settings: Settings, status: str, message: str, **details: object) -> None:
    now = {"date": time.strftime("%m/%d/%Y"), "time": time.strftime("%T")}
    settings.results.mkdir(parents=True, exist_ok=True)
    with (settings.results / "status.json").open("a") as file:
        print(json.dumps({**details, **now, "status": status, "message": message}), file=file)


def _log(message: str) -> None:
    print(f"{time.strftime('%F %T')},000 [TAO Toolkit] [INFO] root 1: {message}", file=sys.stderr)


def main(fault: Fault, argv: Sequence[str]) -> int:
    print(f"[stand-in] Not TAO, and nothing is trained. Running: {shlex.join(argv)}", flush=True)
    settings = read_settings(argv[0], argv[2:])
    try:
        finished = train(NETWORKS[argv[0]], settings, fault)
    except KeyboardInterrupt:
        print("\nCommand was interrupted.")
        return 130
    if not finished:
        output = Template((_FAILURES / f"{fault.output}.txt").read_text())
        print(output.substitute(now=time.strftime("%F %T")), end="", file=sys.stderr)
    print(f"Execution status: {'PASS' if finished else 'FAIL'}")
    return 0 if finished else 255


if __name__ == "__main__":
    sys.exit(main(Fault(*json.loads(sys.argv[1])), sys.argv[2:]))
