"""Network profiles, read from networks.toml."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from taorun.tomlfile import read_toml

Settings = tuple[str, ...]


class Network(NamedTuple):
    """Where a network keeps things. Of several settings, those that the job holds are used."""

    name: str
    framework: Literal["tf1", "tf2", "pytorch"]
    results: Settings = ()
    batch: Settings = ()
    default_batch: int | None = None  # where the spec gives none; it goes in the first of `batch`
    batch_unit: str | None = None  # the batch must be a multiple of this
    eval_batch: Settings = ()  # only where validation during training has a batch of its own
    accumulation: str | None = None
    accumulates_by_itself: bool = False  # `batch` is only a slice of each update
    steps: Settings = ()  # counted in steps, so they grow as the batch shrinks
    examples_per_gpu: str | None = None  # the data set's size, divided by the number of GPUs
    workers: Settings = ()
    default_workers: int | None = None
    fewest_workers: int = 0
    rates: Settings = ()  # `*` stands for one block, such as a schedule
    rate_follows_gpus: bool = False  # TAO itself multiplies the rate by the number of GPUs
    epochs: Settings = ()
    amp: str | None = None
    xla: str | None = None
    dali: bool = False
    model_parallelism: str | None = None
    pruned: str | None = None  # set where a pruned model is being retrained
    pruning_fixes_batch: bool = False

    # A checkpoint's file name, with the group `epoch` (from 1) or `index` (from 0), and perhaps `step`.
    checkpoint: str | None = None
    resumes_by_itself: bool = False
    resume: str | None = None  # takes the checkpoint's path
    resume_epoch: str | None = None  # takes the next epoch's number
    resume_switch: str | None = None
    resume_clears: Settings = ()
    resume_needs_same: Settings = ()  # of "batch", "gpus" and "rate"
    weights: Settings = ()  # takes weights to start from, at the first epoch
    weights_suffixes: Settings = ()  # of the file beside a checkpoint that holds its weights
    model: Settings = ()  # globs for the final model, where that is not the last checkpoint

    @property
    def uses_hydra(self) -> bool:
        return self.framework != "tf1"


def find_network(name: str, *, yaml_spec: bool, has: Callable[[str], bool] = lambda _: False) -> Network:
    """`has` tells what the spec holds. An unknown network gets what is common to its kind of spec."""
    if name not in known_networks():
        return _build(name, "lightning" if yaml_spec else "tf1")
    older = _tables()["networks"][name].get("older", {})
    return _build(name, next((entry for sign, entry in older.items() if has(sign)), name))


def known_networks() -> list[str]:
    return sorted(_tables()["networks"])


def _build(name: str, entry: str) -> Network:
    entries = {**_tables()["families"], **_tables()["networks"]}
    fields: dict[str, Any] = {"like": entry}
    while parent := fields.pop("like", None):
        fields = {**entries[parent], **fields}
    fields.pop("older", None)
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
    return Network(name, **fields)


@cache
def _tables() -> dict[str, Any]:
    return read_toml(Path(__file__).with_suffix(".toml"))
