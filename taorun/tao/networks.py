"""Network profiles, read from networks.toml."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from taorun.files import read_toml

Settings = tuple[str, ...]


class Network(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a network keeps things. Of several settings, those that the job holds are used."""

    name: str
    framework: Literal["tf1", "tf2", "pytorch"]
    results: Settings = ()
    results_file: str | None = None  # one of those that names a file in the folder
    batch: Settings = ()
    default_batch: int | None = None  # where the spec gives none; it goes in the first of `batch`
    batch_unit: str | None = None  # the batch must be a multiple of this
    default_batch_unit: int = 1  # where the spec gives none
    smallest_batch: int = 1  # in those units
    eval_batch: Settings = ()  # only where validation during training has a batch of its own
    accumulation: str | None = None
    accumulates_by_itself: bool = False  # `batch` is only a slice of each update
    steps: Settings = ()  # counted in steps, so they grow as the batch shrinks
    # A setting, and those of its values that make the schedule count steps. "" stands for its absence.
    step_schedule: Settings = ()
    counts_steps: bool = False  # whatever the spec says
    examples_per_gpu: str | None = None  # the data set's size, divided by the number of GPUs
    workers: Settings = ()
    default_workers: int | None = None
    workers_follow_cpus: bool = False  # without DALI, the default is all but one of them
    workers_ignored_with: str | None = None
    fewest_workers: int = 0
    pin_memory: Settings = ()  # only those that its loaders obey; several schemas have one that they ignore
    pins_by_default: bool = True
    rates: Settings = ()  # `*` stands for one block, such as a schedule
    rate_follows_gpus: bool = False  # TAO itself multiplies the rate by the number of GPUs
    rate_follows_batch: bool = False  # and by the batch
    epochs: Settings = ()
    amp: Settings = ()
    default_amp: bool | str = False  # the value of the first of `amp`, where the job gives none
    uses_torchrun: bool = False
    xla: str | None = None
    dali: bool = False
    model_parallelism: str | None = None
    pruned: str | None = None  # set where a pruned model is being retrained
    pruning_fixes_batch: bool = False

    # A checkpoint's file name, with the group `epoch` (from 1) or `index` (from 0), or `step`, or both.
    checkpoint: str | None = None
    resumes_by_itself: bool = False
    resume: str | None = None  # takes the checkpoint's path
    resume_only_if_held: bool = False  # some releases refuse that setting
    resume_suffixes: Settings = ()  # where it cannot go on from every format
    resume_epoch: str | None = None  # takes the next epoch's number
    resume_switch: str | None = None
    resume_clears: Settings = ()
    resume_needs_same: tuple[Literal["batch", "gpus", "rate", "effective_batch"], ...] = ()
    weights: str | None = None  # takes weights to start from, at the first epoch
    weights_switch: str | None = None
    weights_clears: Settings = ()
    weights_suffixes: Settings = ()  # of the file beside a checkpoint that holds its weights
    keeps_only_best: str | None = None  # a switch; the last checkpoint may then be one saved on an error
    best_model: str | None = None  # the name of a file that it writes anew at each best score
    model: Settings = ()  # globs for the final model, where that is not the last checkpoint

    layout: str = ""  # of its data, in layouts.toml
    rules: tuple[str, ...] = ()  # sets of them, in rules.toml
    has_schema: bool = True  # false for a variant whose keys are not those of keys.json
    backbone: Settings = ()  # its name, and its depth where that is apart
    backbone_weights: str | None = None  # where those are not given as `weights`
    needs_own_backbone: bool = False  # it refuses the weights of another, which most networks skip
    refuses_finished_folder: bool = False  # one that holds its `model` already
    resumes_from_any_tlt: bool = False  # so that one with another name stops it

    validation_interval: str | None = None  # in epochs
    epoch_size: str | None = None  # in images, where the spec decides that and not the data
    total_steps: str | None = None  # counts where no epochs are given
    # For `taorun try`, the most that each setting may be: a number, or that of its steps or its images.
    shortened: dict[str, int | Literal["steps", "images"]] = {}

    @property
    def counts_visible_gpus(self) -> bool:
        """Whether it numbers its GPUs within CUDA_VISIBLE_DEVICES. The others overwrite that."""
        return self.framework == "pytorch" and not self.uses_torchrun

    @property
    def uses_hydra(self) -> bool:
        return self.framework != "tf1"


def find_network(name: str, *, yaml_spec: bool, has: Callable[[str], bool] = lambda _: False) -> Network:
    """A network's profile. An unknown network gets what is common to its kind of spec.

    `has` tells whether the job holds a `KEY` or a `KEY=VALUE`, by which variants are told apart.
    """
    if name not in known_networks():
        common = _build(name, "lightning" if yaml_spec else "tf1")
        # Its loader may keep persistent workers, and so refuse to have none.
        return msgspec.structs.replace(common, default_workers=None, fewest_workers=1, rules=())
    variants = _tables()["networks"][name].get("variants", {})
    return _build(name, next((entry for sign, entry in variants.items() if has(sign)), name))


def known_networks() -> list[str]:
    return sorted(_tables()["networks"])


def lineage(name: str) -> tuple[str, ...]:
    """A network's or a family's entry, and those that it is like, the nearest first. Empty if unknown."""
    entry = _entries().get(name)
    return () if entry is None else (name, *lineage(entry.get("like", "")))


def _build(name: str, entry: str) -> Network:
    fields = {key: value for each in reversed(lineage(entry)) for key, value in _entries()[each].items()}
    fields.pop("like", None)
    fields.pop("variants", None)
    return msgspec.convert({**fields, "name": name}, Network)


def _entries() -> dict[str, dict[str, Any]]:
    return {**_tables()["families"], **_tables()["networks"]}


@cache
def _tables() -> dict[str, Any]:
    return read_toml(Path(__file__).with_suffix(".toml"))
