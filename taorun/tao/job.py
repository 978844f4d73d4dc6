"""A TAO job: which of its settings are the batch, the results folder and so on, by its network."""

import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from taorun.errors import reason_of
from taorun.plan import TRAININGS, Plan
from taorun.spec import Spec, SpecError, Value, parse_spec, read_spec
from taorun.tao.actions import Action, find_action, network_in
from taorun.tao.arguments import Arguments
from taorun.tao.gpus import typed_gpus
from taorun.tao.networks import Network, find_network
from taorun.tao.settings import Edit, Settings
from taorun.tao.site import Site

# What each value that means mixed precision becomes with that off.
FULL_PRECISION: dict[Value, Value] = {
    True: False,
    "fp16": "fp32",
    "bf16": "fp32",
    "16-mixed": "32-true",
    "bf16-mixed": "32-true",
    16: 32,
}
_BATCH_NAMES = re.compile(r"(train_|eval_|val_)?batch_size(_per_gpu)?|samples_per_gpu")
_VALIDATION = re.compile(r"(^|[._])(e?val|validate|validation|evaluation)[._]")
_WEIGHTS_SETTING = re.compile(r"pretrain|checkpoint|ckpt|weights|model_path|encoder|teacher")
_WEIGHTS_FILE = re.compile(r"(?i)\.(pth?|pth\.tar|ckpt|tlt|bin|pkl|pickle)\W*$")
_OTHER_ACTIONS = re.compile(r"(^|[._])(evaluat(e|or)|test|infer|inference|export|trt|prune|calibration)[._]")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Job(Settings):
    """`NET ACTION ARGUMENTS` with its spec, its network's profile and what it sees of the machine."""

    network: Network  # as this action uses it
    action: str = "train"
    profile: Action = field(default_factory=Action)  # of that action
    site: Site
    spec_path: Path | None = None  # on the host
    trouble: str | None = None  # why there is no spec
    has_syntax_error: bool = False  # which is then that trouble
    raw_data: tuple[tuple[str, str], ...] = ()  # the image and label folders behind each data source
    raw_data_trouble: str | None = None  # why those cannot be told

    @property
    def trains(self) -> bool:
        return self.action in TRAININGS

    @cached_property
    def plan(self) -> Plan:
        """The job's own settings, with no remedy applied."""
        network = self.network
        can_accumulate = self.can_set(network.accumulation) and not self.is_pinned(network.accumulation)
        accumulates = network.accumulates_by_itself or can_accumulate
        return Plan(
            batch=self._batch_in(self.batch_setting),
            eval_batch=self.count(self.eval_batch_setting)
            if self.trains
            else self._batch_in(self.eval_batch_setting),
            accumulation=(self.count(network.accumulation) or 1) if accumulates else None,
            gpus=typed_gpus(self),
            workers=max(self.workers.values(), default=None),
            shm_bytes=self.site.shm_bytes,
        )

    @cached_property
    def batch_setting(self) -> str | None:
        known = self.network.batch
        if not self.trains:
            return self._batch_of_action(known)
        if held := self.held(known):
            return held[0]
        shaped = [path for path in self._batches if not _VALIDATION.search(path)]
        shaped = [path for path in shaped if "train" in path] or shaped
        if len(shaped) == 1:
            return shaped[0]
        usual = self.filled_in(known[0]) if self.network.default_batch and not shaped else None
        return usual if self.can_set(usual) else None

    @property
    def batch_unit(self) -> int:
        """The number that its batch must be a multiple of."""
        return max(1, self.count(self.network.batch_unit) or self.network.default_batch_unit)

    @cached_property
    def eval_batch_setting(self) -> str | None:
        if not self.trains:
            return self._batch_of_action(self.network.eval_batch)
        if self.batch_setting in self.held(self.network.batch):
            return next(iter(self.held(self.network.eval_batch)), None)
        shaped = self.held(self.network.eval_batch) or list(filter(_VALIDATION.search, self._batches))
        return shaped[0] if len(shaped) == 1 else None

    @cached_property
    def workers(self) -> dict[str, int]:
        """The number of loader workers, by each setting that counts."""
        network = self.network
        if network.workers_ignored_with and self.value(network.workers_ignored_with):
            return {}
        has_default = self.spec and (network.default_workers or network.workers_follow_cpus)
        usual = [self.filled_in(setting) for setting in network.workers[:1] if has_default]
        settings = self.held(network.workers) or list(filter(self.can_set, usual))
        return {setting: self._workers_in(setting) for setting in settings}

    @cached_property
    def pinning(self) -> list[str]:
        """The settings that have a loader pin its batches in memory."""
        network = self.network
        return [
            setting
            for setting in filter(self.can_set, network.pin_memory)
            if self.is_true(setting) or (self.value(setting) is None and network.pins_by_default)
        ]

    @cached_property
    def weight_files(self) -> list[str]:
        """Every value, in the spec or the command, that may name saved weights."""
        values = {leaf.path: leaf.value for leaf in self.leaves}
        values |= {name: self.arguments.get(name) for name in self.arguments.overrides()}
        named = (
            text
            for setting, text in values.items()
            if isinstance(text, str)
            and _WEIGHTS_SETTING.search(setting)
            and ("/" in text or (text and setting.endswith("path")))
        )
        words = [*map(str, values.values()), *(word.rpartition("=")[2] for word in self.arguments.words)]
        return list(dict.fromkeys([*named, *filter(_WEIGHTS_FILE.search, words)]))

    @cached_property
    def rates(self) -> dict[str, float]:
        """The learning rates, by their settings."""
        return {setting: rate for setting in self.held(self.network.rates) if (rate := self.number(setting))}

    @cached_property
    def mixed_precision(self) -> dict[str, Value]:
        """The settings that turn mixed precision on, with their values."""
        network = self.network
        values = {setting: self.value(setting) for setting in self.held(network.amp)}
        if not values and network.default_amp and self.can_set(network.amp[0]):
            return {network.amp[0]: network.default_amp}
        mixed = [str(each) for each in FULL_PRECISION]
        return {name: value for name, value in values.items() if self.is_true(name) or str(value) in mixed}

    @property
    def uses_dali(self) -> bool:
        return self.network.dali and self.value("dataset_config.data_sources.tfrecords_path") is not None

    @cached_property
    def results_setting(self) -> str | None:
        return next(iter(self.held(self.network.results)), None)

    @property
    def results(self) -> str | None:
        """The results folder, as the job sees it."""
        value = self.text(self.results_setting)
        return posixpath.dirname(value) or "." if value and self._results_is_file else value

    @property
    def own_results(self) -> str | None:
        """Where the action writes: in a Hydra network, below a results folder that all actions share."""
        is_shared = self.network.uses_hydra and self.results_setting != f"{self.action}.results_dir"
        return f"{self.results}/{self.action}" if self.results and is_shared else self.results

    def results_edit(self, folder: str | None) -> Edit:
        """The edit that sends its results to another folder."""
        setting = self.results_setting or ""
        name = posixpath.basename(self.text(setting) or "")
        return self.edit(setting, f"{folder}/{name}" if self._results_is_file else folder)

    @property
    def _results_is_file(self) -> bool:
        return self.results_setting == self.network.results_file

    @cached_property
    def epochs(self) -> int | None:
        return next(filter(None, map(self.count, self.network.epochs)), None)

    @cached_property
    def resume_setting(self) -> str | None:
        """The setting that names a checkpoint to go on from, if this job's release has it."""
        setting = self.network.resume
        if setting and self.network.resume_only_if_held:
            return setting if self.arguments.has(setting) or (self.spec and self.spec.has(setting)) else None
        return setting if self.can_set(setting) else None

    @property
    def can_resume(self) -> bool:
        return self.network.resumes_by_itself or self.resume_setting is not None

    @property
    def can_warm_start(self) -> bool:
        """Whether it can begin its schedule from saved weights."""
        return self.can_set(self.network.weights) and not self.text(self.network.pruned)

    @property
    def schedule_counts_steps(self) -> bool:
        """Whether a resume with a new number of steps per epoch would bend the schedule."""
        network = self.network
        if network.counts_steps or self.held(network.steps):
            return True
        schedule = network.step_schedule
        return bool(schedule) and (self.text(schedule[0]) or "").lower() in schedule[1:]

    def spec_on_disk(self) -> bytes | None:
        """What its spec's file holds now."""
        with suppress(OSError):
            return self.spec_path.read_bytes() if self.spec_path and self.spec else None
        return None

    def env_edit(self, name: str, value: str) -> Edit:
        """The edit that sets a variable for the job."""
        return Edit("env", name, self.site.env.get(name), value)

    def to_host(self, path: str | None) -> Path | None:
        return self.site.to_host(path) if path else None

    def filled_in(self, setting: str) -> str:
        return super().filled_in(self.profile.renamed.get(setting, setting))

    def _batch_in(self, setting: str | None) -> int | None:
        return self.count(setting) or (self.network.default_batch if setting else None)

    def _batch_of_action(self, known: Sequence[str]) -> str | None:
        given = (setting for setting in self.held(known) if (self.count(setting) or 0) > 0)
        usual = self.filled_in(known[-1]) if known and self.network.default_batch else None
        return next(given, usual if self.can_set(usual) else None)

    def _workers_in(self, setting: str) -> int:
        network, given = self.network, self.count(setting)
        if given or (given == 0 and network.uses_hydra):  # in protobuf, 0 means "the default"
            return given
        if network.workers_follow_cpus and not self.uses_dali:
            return max(1, (os.cpu_count() or 1) - 1)
        return network.default_workers or 0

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


def load_job(words: Sequence[str], site: Site, kept_spec: bytes | None = None) -> Job:
    """The job that `NET ACTION ARGUMENTS` is. A spec that cannot be read only puts remedies out of reach."""
    name, action = Path(words[0]).name if words else "", "".join(words[1:2]) or "train"
    arguments = Arguments(tuple(words[2:]), find_action(action, name).flags)
    typed = str(arguments.get("-e") or "")
    path = site.to_host(typed)
    spec, trouble, has_syntax_error = None, None, False
    if site.trouble:
        trouble = site.trouble
    elif not typed:
        trouble = "the command names no spec (-e)" if action in TRAININGS else None
    elif path is None:
        trouble = f"the spec {typed} {_why_unseen(typed, site)}"
    else:
        try:
            spec = read_spec(path) if kept_spec is None else parse_spec(kept_spec, path.name)
        except (OSError, SpecError) as error:
            trouble = f"cannot read the spec {path}: {reason_of(error)}"
            has_syntax_error = isinstance(error, SpecError) and error.is_syntax_error
    is_yaml = spec.syntax == "yaml" if spec else typed.endswith((".yaml", ".yml"))
    has = partial(_holds, arguments, spec)
    network, profile = find_network(name, yaml_spec=is_yaml, has=has), find_action(action, name, has)
    return Job(
        arguments=arguments,
        spec=spec,
        network=network_in(action, profile, network),
        action=action,
        profile=profile,
        site=site,
        spec_path=path,
        trouble=trouble,
        has_syntax_error=has_syntax_error,
    )


def _holds(arguments: Arguments, spec: Spec | None, sign: str) -> bool:
    key, _, value = sign.partition("=")
    spec = None if key.startswith("-") else spec
    if value:
        return value == (arguments.get(key) or (spec and spec.get(key)))
    return arguments.has(key) or bool(spec and spec.has(key))


def _why_unseen(path: str, site: Site) -> str:
    if "$" in path:
        return "contains a shell variable that taorun cannot expand"
    if not path.startswith("/"):
        return "is relative to the container's working folder, which taorun cannot see"
    if inside := site.from_host(Path(path)):
        return f"is outside every mount; it looks like a host path, which the container sees as {inside}"
    return "is outside every mount, so taorun cannot read it"


def differences(before: bytes, after: bytes, name: str) -> list[tuple[str, Value, Value]]:
    """Each setting in which two texts of a spec differ, with its values. None where one cannot be read."""
    try:
        old, new = (
            {leaf.path: leaf.value for leaf in parse_spec(text, name).leaves()} for text in (before, after)
        )
    except SpecError:
        return []
    return [(path, old.get(path), new.get(path)) for path in {**old, **new} if old.get(path) != new.get(path)]
