"""A sweep held against its job: every key and value is checked before anything starts."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

from taorun.errors import UsageError
from taorun.masking import Masker
from taorun.sweeps.definition import Definition, Values
from taorun.sweeps.ranges import Range
from taorun.tao.assignments import assign, assignment
from taorun.tao.gpus import GPU_LISTS, typed_gpus
from taorun.tao.job import Job
from taorun.tao.knobs import Knob, find_knob
from taorun.tao.layers import Container, Sandbox, Script
from taorun.tao.secrets import job_secrets

_UNSET_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)\b")


@dataclass(frozen=True)
class Design:
    definition: Definition
    job: Job
    knobs: dict[str, Knob]

    def planned(self) -> Iterator[Values]:
        """The grid, with its last key changing fastest, and then the listed trials."""
        if grid := self.definition.grid:
            yield from (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        yield from self.definition.listed

    def gpus_for(self, values: Values) -> int:
        counts = [value for key, value in values.items() if self.knobs[key].kind == "gpus"]
        return int(counts[0]) if counts else len(typed_gpus(self.job))

    @property
    def most_gpus(self) -> int:
        swept = [value for key, value in _samples(self.definition) if self.knobs[key].kind == "gpus"]
        is_always_swept = bool(swept) and not self.definition.listed
        return int(max(swept if is_always_swept else [*swept, self.gpus_for({})]))


def design_sweep(definition: Definition, job: Job) -> Design:
    _check_command(job)
    for key in definition.keys:
        if key == "+" or "=" in key:
            raise UsageError(f'"{key}" is no key; give a path in the spec, such as "a.b", or a flag')
    knobs = {key: find_knob(job, key) for key in definition.keys}
    for knob in knobs.values():
        if knob.kind == "on_gpus" or knob.setting in (*GPU_LISTS, job.results_setting, "--log_file"):
            raise UsageError(f"the sweep gives each trial its own {knob.key}; take it out")
    together = [definition.grid, *{tuple(values) for values in definition.listed}]
    for keys in [*together, definition.search.ranges if definition.search else ()]:
        for first, second in combinations(keys, 2):
            if knobs[first].setting == knobs[second].setting:
                raise UsageError(f"{first} and {second} are the same setting; keep one")
    examples = {}
    for key, value in _samples(definition):
        knobs[key].check(value)
        examples[key] = value
    for key, value in examples.items():  # whether the spec has room for it
        assign(job, [assignment(key, value)])
    return Design(definition, job, knobs)


def fingerprint(job: Job) -> str:
    """Of all that trials share. Comments and layout are no part of it, and neither is a secret."""
    masker = Masker(job_secrets(job))
    leaves = [f"{leaf.path}: {leaf.value}" for leaf in job.leaves]
    shared = [job.command.network, *job.arguments.words, str(job.to_host(job.results)), *sorted(leaves)]
    return digest(masker.words([*shared, *_images(job)]))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _images(job: Job) -> Iterator[str]:
    """Another image is another TAO. The other options of a container may be mended between two starts."""
    for layer in job.command.layers:
        if isinstance(layer, Container):
            yield layer.run.image
        elif isinstance(layer, Sandbox):
            words = " ".join(layer.words)
            is_srun = Path(layer.words[0]).name == "srun"
            yield from re.findall(r"--container-image[= ](\S+)", words) if is_srun else layer.words[-1:]


def _samples(definition: Definition) -> Iterator[tuple[str, Any]]:
    """Every value that a trial can get; of a range, its ends."""
    ranges = definition.search.ranges if definition.search else {}
    for key, values in (*definition.grid.items(), *ranges.items()):
        if isinstance(values, Range):
            values = [end if values.is_whole else float(end) for end in (values.low, values.high)]
        yield from ((key, value) for value in values)
    for trial in definition.listed:
        yield from trial.items()


def _check_command(job: Job) -> None:
    command = job.command
    if not command.trains:
        raise UsageError("the sweep's command is no training; give NET train ...")
    if not command.layer(Script) and (unset := _UNSET_VARIABLE.search(" ".join(command.inner))):
        raise UsageError(f"the sweep's command uses ${unset[1]}, which is not set; export it first")
    if job.results is None:
        raise UsageError(
            "the sweep's command names no results folder, below which each trial gets its own; "
            f"give {'results_dir=FOLDER' if job.network.uses_hydra else f'{job.network.results[0]} FOLDER'}"
        )
    for option in ("--name", "--cidfile"):
        if (container := command.layer(Container)) and container.run.last(option):
            raise UsageError(f"trials cannot share one docker run {option}; take it out")
