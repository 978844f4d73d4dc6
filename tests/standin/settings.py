"""What a job was asked to do, gathered from its flags, its spec and its environment."""

import argparse
import math
import os
import time
from dataclasses import dataclass
from itertools import takewhile

from .flags import ranks, require
from .machine import Machine
from .networks import Network
from .spec import Message
from .view import View

# Keys that a careless remedy might add to the spec of a network that has no such field.
_FOREIGN_KEYS = ("use_xla", "resume_model_path", "resume_from_model", "n_workers")
_PRETRAINED = "model_config.pretrained_model_file"


@dataclass(frozen=True)
class Settings:
    """Paths are the job's own; GPUs are numbered as on the host."""

    results: str
    model_name: str
    arch: str
    key: str
    gpus: list[int]
    ranks: int
    batch: int
    eval_batch: int  # 0: no validation
    learning_rate: float
    epochs: int
    steps_per_epoch: int
    total_steps: int
    steps_per_checkpoint: int
    workers: int
    shm_mib: float
    dali: bool
    xla: bool
    amp: bool
    nccl_p2p: bool
    weights: str
    graph: str  # detectnet_v2 takes the "backbone" of its pretrained model, or with load_graph the "whole"
    resume_from: str
    first_epoch: int


def read(
    network: Network, flags: argparse.Namespace, spec: Message, gpus: list[int], machine: Machine, view: View
) -> Settings:
    _check_fields(network, spec)
    batch = spec.integer(network.batch) or network.default_batch
    require(batch > 0, f"{network.batch} should be positive, got {batch}.")
    epochs = spec.integer(network.epochs)
    interval = spec.integer(network.interval) or network.default_interval
    if network.style == "mask_rcnn":
        steps_per_epoch = math.ceil((spec.integer("num_examples_per_epoch") or machine.images) / batch)
        total_steps = epochs * steps_per_epoch or spec.integer("total_steps")
        steps_per_checkpoint = spec.integer("num_steps_per_eval") or steps_per_epoch
    else:
        steps_per_epoch = math.ceil(machine.images / (batch * ranks(flags)))
        total_steps = epochs * steps_per_epoch
        steps_per_checkpoint = interval * steps_per_epoch
    require(total_steps > 0, f"{network.epochs} should be positive, got {epochs}.")
    dali = _check_data(network, spec, view)
    weights = flags.weights or next(filter(None, map(spec.string, network.weights)), "")
    if network.style == "unet":
        require(not (weights and spec.string(_PRETRAINED)), "Provide only one pretrained model file.")
    graph = "whole" if spec.flag("model_config.load_graph") else "backbone"
    return Settings(
        results=flags.results or time.strftime("/tmp/experiments/%Y%m%d_%H%M%S"),
        model_name=flags.name,
        arch=_arch(spec),
        key=flags.key or spec.string("enc_key"),
        gpus=gpus,
        ranks=ranks(flags),
        batch=batch,
        eval_batch=max(spec.integer(network.eval_batch), 1) if network.eval_batch else 0,
        learning_rate=_learning_rate(network, spec),
        epochs=math.ceil(total_steps / steps_per_epoch),
        steps_per_epoch=steps_per_epoch,
        total_steps=total_steps,
        steps_per_checkpoint=steps_per_checkpoint,
        workers=_workers(network, spec, dali=dali),
        shm_mib=machine.host_shm_mib if view.shm_mib is None else view.shm_mib,
        dali=dali,
        xla=xla_is_on(spec.flag(network.xla), os.environ.get("TF_XLA_FLAGS", "")),
        amp=spec.flag("training_config.use_amp") if network.style == "unet" else flags.use_amp,
        nccl_p2p=os.environ.get("NCCL_P2P_DISABLE") != "1",
        weights=weights,
        graph=graph if weights and network.style == "detectnet" else "",
        resume_from=spec.string(network.resume_from),
        first_epoch=flags.first_epoch,
    )


def xla_is_on(in_spec: bool, xla_flags: str) -> bool:
    """TensorFlow stops at the first word without a dash; any level but 0 overrides the program."""
    level = "0"
    for word in takewhile(lambda word: word.startswith("-"), xla_flags.split()):
        name, _, value = word.partition("=")
        if name == "--tf_xla_auto_jit":
            level = value
    return in_spec if level == "0" else level != "-1"


def _workers(network: Network, spec: Message, *, dali: bool) -> int:
    if not network.workers or (network.tfrecords_need_no_workers and spec.string(network.data[0])):
        return 0
    # Proto3 can't tell 0 from absent, so 0 workers means the default too.
    return spec.integer(network.workers) or (4 if dali else (os.cpu_count() or 2) - 1)


def _check_fields(network: Network, spec: Message) -> None:
    own = (network.xla, network.resume_from, network.workers)
    for path in (f"{block}{key}" for block in ("", "training_config.") for key in _FOREIGN_KEYS):
        if path not in own and (token := spec.scalar(path)):
            owner = "TrainingConfig" if "." in path else "Experiment"
            raise token.error(f'Message type "{owner}" has no field named "{_last(path)}".')
    models = [path for path in (*network.weights, network.resume_from) if spec.scalar(path)]
    if network.one_model_key and len(models) > 1 and (token := spec.scalar(models[1])):
        raise token.error(
            f'Field "{_last(models[1])}" is specified along with field "{_last(models[0])}", '
            'another member of oneof "load_model" for message type "TrainingConfig".'
        )


def _check_data(network: Network, spec: Message, view: View) -> bool:
    """Checks that the training data is there, and tells whether DALI reads it."""
    sources = spec.blocks("dataset_config.data_sources")
    dali = bool(network.dali_notice and sources and sources[0].string("tfrecords_path"))
    if network.dali_notice and not dali:
        for source in sources:
            view.existing(source.string("image_directory_path"))
            view.existing(source.string("label_directory_path"))
    pattern = next(filter(None, map(spec.string, network.data)), "")
    if "*" in pattern:
        require(view.matches(pattern), f"No dataset tfrecords file found at path: '{pattern}'")
    else:
        view.existing(pattern)
    return dali


def _learning_rate(network: Network, spec: Message) -> float:
    key = next((key for key in network.rates if spec.scalar(key)), "")
    if key.endswith("max_learning_rate"):
        floor = spec.number(key.replace("max_learning_rate", "min_learning_rate"))
        require(spec.number(key) > floor, "max_learning_rate should be larger than min_learning_rate.")
    return spec.number(key)


def _arch(spec: Message) -> str:
    for _, block in spec.fields:
        if isinstance(block, Message) and (arch := block.scalar("arch")):
            layers = block.integer("nlayers") if "tiny" not in arch.text else 0
            return arch.text.strip("\"'").replace(":", "") + str(layers or "")
    return "resnet18"


def _last(path: str) -> str:
    return path.rpartition(".")[2]
