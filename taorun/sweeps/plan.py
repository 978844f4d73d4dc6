"""A sweep together with its job. Every key and value is checked before anything starts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from taorun.errors import UsageError
from taorun.journal.sweep import Values
from taorun.runtime.command import Command
from taorun.sweeps.definition import Definition, Range
from taorun.tao.assignments import Parameter, assign, assignment, find_parameter
from taorun.tao.gpus import GPU_LISTS
from taorun.tao.job import Job

_UNSET_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)\b")


@dataclass(frozen=True)
class SweepPlan:
    """A sweep's definition, with the setting of the job that each key stands for."""

    definition: Definition
    job: Job
    parameters: dict[str, Parameter]

    def planned(self) -> Iterator[Values]:
        """The grid, with its last key changing fastest, and then the listed trials."""
        if grid := self.definition.grid:
            yield from (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        yield from self.definition.listed

    def gpus_for(self, values: Values) -> int:
        counts = [value for key, value in values.items() if self.parameters[key].kind == "gpus"]
        return int(counts[0]) if counts else len(self.job.plan.gpus)

    @property
    def most_gpus(self) -> int:
        swept = [value for key, value in _samples(self.definition) if self.parameters[key].kind == "gpus"]
        is_always_swept = bool(swept) and not self.definition.listed
        return int(max(swept if is_always_swept else [*swept, self.gpus_for({})]))


def plan_sweep(definition: Definition, command: Command, job: Job) -> SweepPlan:
    _check_command(command, job)
    for key in definition.keys:
        if key == "+" or "=" in key:
            raise UsageError(f'"{key}" is no key; give a path in the spec, such as "a.b", or a flag')
    parameters = {key: find_parameter(job, key) for key in definition.keys}
    for parameter in parameters.values():
        if parameter.kind == "on_gpus" or parameter.setting in (
            *GPU_LISTS,
            job.results_setting,
            "--log_file",
        ):
            raise UsageError(f"the sweep gives each trial its own {parameter.key}; take it out")
    together = [definition.grid, *{tuple(values) for values in definition.listed}]
    for keys in [*together, definition.ranges]:
        for first, second in combinations(keys, 2):
            if parameters[first].setting == parameters[second].setting:
                raise UsageError(f"{first} and {second} are the same setting; keep one")
    examples = {}
    for key, value in _samples(definition):
        parameters[key].check(value)
        examples[key] = value
    for key, value in examples.items():  # whether the spec has room for it
        assign(job, [assignment(key, value)])
    return SweepPlan(definition, job, parameters)


def _samples(definition: Definition) -> Iterator[tuple[str, Any]]:
    """Every value that a trial can get; of a range, its ends."""
    for key, values in (*definition.grid.items(), *definition.ranges.items()):
        if isinstance(values, Range):
            values = [end if values.is_whole else float(end) for end in (values.low, values.high)]
        yield from ((key, value) for value in values)
    for trial in definition.listed:
        yield from trial.items()


def _check_command(command: Command, job: Job) -> None:
    if not command.trains:
        raise UsageError("the sweep's command is no training; give NET train ...")
    if not command.info.has_shell and (unset := _UNSET_VARIABLE.search(" ".join(command.inner))):
        raise UsageError(f"the sweep's command uses ${unset[1]}, which is not set; export it first")
    if job.results is None:
        raise UsageError(
            "the sweep's command names no results folder, below which each trial gets its own; "
            f"give {'results_dir=FOLDER' if job.network.uses_hydra else f'{job.network.results[0]} FOLDER'}"
        )
    if option := command.info.unshareable_option:
        raise UsageError(f"trials cannot share one {option}; take it out")
