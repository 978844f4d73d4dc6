"""A training command together with its spec: what each setting is, and where it is kept."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from taorun.lazy import lazy_pattern
from taorun.spec import Leaf, Spec, SpecError, Value, read_spec
from taorun.tao.arguments import Arguments
from taorun.tao.command import Command
from taorun.tao.edit import Edit, edited_arguments, edited_spec
from taorun.tao.networks import Network, find_network
from taorun.tao.site import Site

_BATCH_NAMES = lazy_pattern(r"(train_|eval_|val_)?batch_size(_per_gpu)?|samples_per_gpu")
_VALIDATION = lazy_pattern(r"(^|[._])(e?val|validate|validation|evaluation)[._]")
_OTHER_ACTIONS = lazy_pattern(
    r"(^|[._])(evaluat(e|or)|test|infer|inference|export|trt|prune|calibration)[._]"
)


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    command: Command
    network: Network
    spec: Spec | None = None
    spec_path: Path | None = None  # on the host
    trouble: str | None = None  # why there is no spec
    presets: tuple[Edit, ...] = ()  # how it differs from the command and the file; `spec` holds them already
    pinned: frozenset[str] = frozenset()  # the settings that no remedy may change

    @property
    def site(self) -> Site:
        return self.command.site

    @cached_property
    def arguments(self) -> Arguments:
        return edited_arguments(self.command.arguments, self.presets)

    def with_edits(self, edits: Sequence[Edit]) -> "Job":
        """The job as if it had been typed with these values."""
        changes = [edit for edit in edits if edit.new != edit.old]
        return replace(self, spec=edited_spec(self.spec, changes), presets=(*self.presets, *changes))

    def value(self, setting: str) -> Value:
        """A flag, or a path in the spec, where a Hydra override wins."""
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

    @cached_property
    def batch_setting(self) -> str | None:
        known = self.network.batch
        if held := self.held(known):
            return held[0]
        shaped = [path for path in self._batches if not _VALIDATION.search(path)]
        shaped = [path for path in shaped if "train" in path] or shaped
        if len(shaped) == 1:
            return shaped[0]
        usual = self.filled_in(known[0]) if self.network.default_batch and not shaped else None
        return usual if self.can_set(usual) else None

    @cached_property
    def eval_batch_setting(self) -> str | None:
        if self.batch_setting in self.held(self.network.batch):
            return next(iter(self.held(self.network.eval_batch)), None)
        shaped = self.held(self.network.eval_batch) or list(filter(_VALIDATION.search, self._batches))
        return shaped[0] if len(shaped) == 1 else None

    @cached_property
    def results_setting(self) -> str | None:
        return next(iter(self.held(self.network.results)), None)

    @property
    def results(self) -> str | None:
        """The results folder, as the job sees it."""
        return self.text(self.results_setting)

    @cached_property
    def epochs(self) -> int | None:
        return next(filter(None, map(self.count, self.network.epochs)), None)

    @cached_property
    def resume_setting(self) -> str | None:
        """The one that names a checkpoint to go on from, if this job's release has it."""
        setting = self.network.resume
        if setting and self.network.resume_only_if_held:
            return setting if self.arguments.has(setting) or (self.spec and self.spec.has(setting)) else None
        return setting if self.can_set(setting) else None

    @property
    def schedule_counts_steps(self) -> bool:
        """A resume restores the step, so such a schedule is bent by a new number of steps per epoch."""
        network = self.network
        if network.counts_steps or self.held(network.steps):
            return True
        schedule = network.step_schedule
        return bool(schedule) and (self.text(schedule[0]) or "").lower() in schedule[1:]

    def to_host(self, path: str | None) -> Path | None:
        return self.site.to_host(path) if path else None

    def filled_in(self, setting: str) -> str:
        return setting.replace("{task}", self.text("task") or "segment")

    @cached_property
    def _batches(self) -> list[str]:
        """Whatever looks like a batch size, for releases and networks without a profile."""
        paths = dict.fromkeys([*(leaf.path for leaf in self.leaves), *self.arguments.overrides()])
        return [
            path
            for path in paths
            if _BATCH_NAMES.fullmatch(path.rpartition(".")[2])
            and not _OTHER_ACTIONS.search(path)
            and self.count(path)
        ]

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


def load_job(command: Command) -> Job:
    """Never fails: a spec that cannot be read only puts remedies out of reach."""
    typed = str(command.arguments.get("-e") or "")
    path = command.site.to_host(typed)
    spec, trouble = None, None
    if command.trouble:
        trouble = command.trouble
    elif not typed:
        trouble = "the command names no spec (-e)"
    elif path is None:
        trouble = f"the spec {typed} {_why_unseen(typed, command.site)}"
    else:
        try:
            spec = read_spec(path)
        except (OSError, SpecError) as error:
            trouble = f"cannot read the spec {path}: {getattr(error, 'strerror', error)}"
    is_yaml = spec.syntax == "yaml" if spec else typed.endswith((".yaml", ".yml"))
    network = find_network(command.network, yaml_spec=is_yaml, has=partial(_holds, command, spec))
    return Job(command, network, spec, path, trouble)


def _holds(command: Command, spec: Spec | None, sign: str) -> bool:
    key, _, value = sign.partition("=")
    if value:
        return value == (command.arguments.get(key) or (spec and spec.get(key)))
    return bool(spec and spec.has(key))


def _why_unseen(path: str, site: Site) -> str:
    if "$" in path:
        return "holds a variable that only the job's shell knows"
    if not path.startswith("/"):
        return "is relative to a folder that only the image knows"
    if inside := site.from_host(Path(path)):
        return f"is outside every mount; it looks like a host path, which the container sees as {inside}"
    return "is outside every mount of a host folder"
