"""A job's settings, wherever they are kept: as flags, as Hydra overrides or in the spec."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

from taorun.spec import Leaf, Spec, SpecError
from taorun.spec import Value as Value
from taorun.tao.arguments import Arguments

_Self = TypeVar("_Self", bound="Settings")


@dataclass(frozen=True)
class Edit:
    """One changed value."""

    place: Literal["spec", "arguments", "env", "container"]
    setting: str
    old: Value
    new: Value  # None removes the setting


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Settings:
    """Reads and changes settings. One is named by its flag, such as `--gpus`, or by its path in the spec."""

    arguments: Arguments
    spec: Spec | None = None
    edits: tuple[Edit, ...] = ()  # how these two differ from what the user typed and wrote
    pinned: frozenset[str] = frozenset()  # the settings that no remedy may change

    def value(self, setting: str) -> Value:
        """A setting's value. A Hydra override wins over the spec."""
        if setting.startswith("-"):
            return self.arguments.get(setting)
        value = self.arguments.get(setting)
        if self._overridden_spec and (not self.arguments.has(setting) or "${" in str(value)):
            value = self._overridden_spec.get(setting)
        return None if value in ("???", "") else value

    def number(self, setting: str | None) -> float | None:
        value = self.value(setting) if setting else None
        if isinstance(value, str):  # a quoted number
            for kind in (int, float):
                with suppress(ValueError):
                    return kind(value)
        return value if isinstance(value, int | float) and not isinstance(value, bool) else None

    def count(self, setting: str | None) -> int | None:
        number = self.number(setting)
        return number if isinstance(number, int) else None

    def text(self, setting: str | None) -> str | None:
        value = self.value(setting) if setting else None
        return None if value is None else str(value)

    def is_true(self, setting: str | None) -> bool:
        return (self.text(setting) or "").lower() in ("true", "t", "1")

    def held(self, settings: Iterable[str]) -> list[str]:
        """Those of the settings that the job gives a value, with `*` and `{task}` filled in."""
        found = []
        for setting in map(self.filled_in, settings):
            if "*" in setting:
                pattern = re.escape(setting).replace(r"\*", r"\w+")
                found += [leaf.path for leaf in self.leaves if re.fullmatch(pattern, leaf.path)]
            elif self.value(setting) is not None:
                found.append(setting)
        return found

    def can_set(self, setting: str | None) -> bool:
        """Whether the setting fits this job's release, going by the blocks that its spec holds."""
        if setting is None:
            return False
        if setting.startswith("-") or self.arguments.has(setting):
            return True
        return self.spec is not None and ("." not in setting or self.spec.has(setting.split(".")[0]))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(self.spec.leaves()) if self.spec else []

    def is_pinned(self, setting: str | None) -> bool:
        return setting is not None and _without_first_index(setting) in self.pinned

    def edit(self, setting: str, new: Value) -> Edit:
        """The edit that gives a setting a new value, in the place where it counts."""
        on_command_line = setting.startswith("-") or self.arguments.has(setting)
        number = self.number(setting) if isinstance(new, int | float) else None
        old = self.value(setting) if number is None else number
        return Edit("arguments" if on_command_line else "spec", setting, old, new)

    def with_edits(self: _Self, edits: Sequence[Edit], pin: Iterable[str] = ()) -> _Self:
        """A copy with these values, as if they had been typed."""
        arguments, spec = self.arguments, self.spec
        changes = [edit for edit in edits if edit.new != edit.old]
        for edit in changes:
            if edit.place == "arguments":
                arguments = arguments.set(edit.setting, edit.new)
            elif edit.place == "spec" and spec:
                removes = edit.new is None and spec.syntax == "prototext"
                spec = spec.remove(edit.setting) if removes else spec.set(edit.setting, edit.new)
        pinned = self.pinned.union(map(_without_first_index, pin))
        return replace(self, arguments=arguments, spec=spec, edits=(*self.edits, *changes), pinned=pinned)

    def filled_in(self, setting: str) -> str:
        return setting.replace("{task}", self.text("task") or "segment")

    @cached_property
    def _overridden_spec(self) -> Spec | None:
        """The spec with those overrides that a `${...}` can lead to or from."""
        spec = self.spec
        if spec is None or spec.syntax != "yaml":
            return spec
        for key in self.arguments.overrides():
            value = self.arguments.get(key)
            if key.rpartition(".")[2].encode() + b"}" in spec.data or "${" in str(value):
                with suppress(SpecError):
                    spec = spec.set(key, value)
        return spec


def _without_first_index(setting: str) -> str:
    """A path in one spelling: without an index, it means the first item."""
    return setting.replace("[0]", "")
