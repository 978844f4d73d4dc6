"""The `[slurm]` table of a sweep file: what each trial asks of the cluster."""

import math
import re
from dataclasses import dataclass

from taorun.sweeps.tables import Table

_PASSED_ON = ("partition", "account", "qos", "constraint", "mem")
_KEYS = (*_PASSED_ON, "time", "gpus", "cpus", "at_once", "max_requeues", "setup", "executor")
_CLOCK_TIME = re.compile(r"(?:(\d{1,4})-)?(\d{1,5}):(\d\d):(\d\d)")
_MINUTES = {"s": 1 / 60, "m": 1, "": 1, "h": 60, "d": 1440}


@dataclass(frozen=True)
class Resources:
    minutes: int
    gpus: int | None  # None for as many as the trials use
    cpus: int | None
    at_once: int | None
    max_requeues: int  # at the time limit
    setup: list[str]  # shell lines, such as `module load apptainer`
    passed_on: dict[str, str]  # to sbatch, under the same names
    is_local: bool  # submitit's local executor, to try a file without a cluster


def read_resources(content: object) -> Resources:
    table = Table(content, "[slurm]", _KEYS)
    setup = table.get("setup", list) or []
    if not all(isinstance(line, str) for line in setup):
        raise table.refusal("setup", "a list of shell lines")
    max_requeues = table.count("max_requeues", least=0)
    return Resources(
        minutes=_minutes(table),
        gpus=table.count("gpus", least=0),
        cpus=table.count("cpus"),
        at_once=table.count("at_once"),
        max_requeues=20 if max_requeues is None else max_requeues,
        setup=setup,
        passed_on={key: text for key in _PASSED_ON if (text := table.get(key, str))},
        is_local=table.choice("executor", ("slurm", "local")) == "local",
    )


def _minutes(table: Table) -> int:
    """A bare number is minutes, as it is to sbatch."""
    text, minutes = str(table.content.get("time")).strip(), 0.0
    if clock := _CLOCK_TIME.fullmatch(text):
        minutes = sum(
            int(part or 0) * _MINUTES[unit] for part, unit in zip(clock.groups(), "dhms", strict=True)
        )
    elif span := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text):
        minutes = float(span[1]) * _MINUTES[span[2]]
    if not minutes:
        raise table.refusal("time", 'each job\'s time limit, such as "4h" or "04:00:00"')
    return math.ceil(minutes)
