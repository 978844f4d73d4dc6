"""One changed value."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from taorun.spec import Spec, Value
from taorun.tao.arguments import Arguments

if TYPE_CHECKING:
    from taorun.tao.job import Job

Place = Literal["spec", "arguments", "env", "container"]


class Edit(NamedTuple):
    remedy: str
    place: Place
    setting: str
    old: Value
    new: Value  # None removes the setting


def edit(job: "Job", remedy: str, setting: str, new: Value) -> Edit:
    """Changes a setting where it counts: an override wins over the spec."""
    on_command_line = setting.startswith("-") or job.arguments.has(setting)
    number = job.number(setting) if isinstance(new, int | float) else None
    old = job.value(setting) if number is None else number
    return Edit(remedy, "arguments" if on_command_line else "spec", setting, old, new)


def edited_spec(spec: Spec | None, edits: Iterable[Edit]) -> Spec | None:
    for each in edits:
        if spec and each.place == "spec":
            removes = each.new is None and spec.syntax == "prototext"
            spec = spec.remove(each.setting) if removes else spec.set(each.setting, each.new)
    return spec


def edited_arguments(arguments: Arguments, edits: Iterable[Edit]) -> Arguments:
    for each in edits:
        if each.place == "arguments":
            arguments = arguments.set(each.setting, each.new)
    return arguments
