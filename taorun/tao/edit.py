"""One changed value."""

from dataclasses import dataclass
from typing import Literal

from taorun.tao.job import Job
from taorun.tao.specs import Value

Place = Literal["spec", "arguments", "env", "container"]


@dataclass(frozen=True)
class Edit:
    remedy: str
    place: Place
    setting: str
    old: Value
    new: Value  # None removes the setting


def edit(job: Job, remedy: str, setting: str, new: Value) -> Edit:
    """Changes a setting where it counts: an override wins over the spec."""
    on_command_line = setting.startswith("-") or job.arguments.has(setting)
    number = job.number(setting) if isinstance(new, int | float) else None
    old = job.value(setting) if number is None else number
    return Edit(remedy, "arguments" if on_command_line else "spec", setting, old, new)
