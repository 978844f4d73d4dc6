"""`--set KEY=VALUE` and swept values: which setting a key means, what it takes, and the job with it."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from taorun.errors import UsageError, nearest
from taorun.spec import SpecError, Value
from taorun.tao.arguments import FLAGS, flag_named, read_override
from taorun.tao.gpus import GPU_COUNTS, MOST_GPUS, can_choose_gpus, gpu_edits, gpu_settings
from taorun.tao.job import Job
from taorun.tao.secrets import is_secret
from taorun.tao.settings import Edit

NEUTRAL_KEYS = ("batch_size", "learning_rate", "epochs", "gpus", "on_gpus", "results")
_PLACEMENT = ("on_gpus", "results")  # where a job runs is no part of its experiment
Kind = Literal["count", "rate", "gpus", "on_gpus", "whole", "number", "switch", "text", "list", "any"]
_WANTED: dict[Kind, str] = {
    "count": "a whole number, 1 or more",
    "rate": "a number above 0",
    "gpus": "a number of GPUs",
    "on_gpus": "a list of GPU numbers, such as [0,1]",
    "whole": "a whole number",
    "number": "a number",
    "switch": "true or false",
    "text": "text",
    "list": "a list",
    "any": "a number, text, true, false or a list",
}
_FLAG_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("--use_amp", "--use_multiprocessing", "--multi-node"), "switch"),
    **dict.fromkeys(("-np", "--init_epoch", "--initial_epoch"), "count"),
    "--gpu_index": "on_gpus",
}


@dataclass(frozen=True)
class Parameter:
    """A setting that a user's key stands for."""

    key: str  # as the user named it
    setting: str  # a path in the spec, or a flag
    kind: Kind
    followers: tuple[str, ...] = ()  # they keep their ratio to the setting

    def check(self, value: object) -> None:
        if not _fits(value, self.kind):
            anyway = f", or name it +{self.key} to skip this check" if self.kind in ("whole", "text") else ""
            raise UsageError(
                f"{self.key} is {json.dumps(value, default=str)}; give {_WANTED[self.kind]}{anyway}"
            )

    def edits(self, job: Job, value: Value) -> Iterator[Edit]:
        if self.kind == "gpus" and isinstance(value, int):
            yield from gpu_edits(job, tuple(range(value)))
            if not job.held([self.setting]):
                yield job.edit(self.setting, value)
        elif self.kind == "on_gpus" and isinstance(value, list):
            yield from gpu_edits(job, tuple(int(str(gpu)) for gpu in value))
            if len(value) > 1 and job.network.framework == "tf1" and not job.held(GPU_COUNTS):
                yield job.edit("--gpus", len(value))  # it must match the list, and is 1 by default
        elif self.key == "results":
            yield job.results_edit(str(value))
        else:
            yield job.edit(self.setting, value)
        for follower in self.followers:
            if isinstance(value, int | float) and (rate := job.number(follower)):
                scaled = rate * value / (job.number(self.setting) or 1)
                yield job.edit(follower, float(f"{scaled:.6g}"))

    def pins(self, job: Job) -> Iterator[str]:
        """The settings that hold its value, also those that take it by `${...}`."""
        yield from (self.setting, *self.followers)
        reference = f"${{{self.setting}}}"
        if job.spec and reference.encode() in job.spec.data:
            yield from (leaf.path for leaf in job.leaves if job.spec.raw(leaf.path) == reference)


def assignment(key: str, value: object) -> str:
    return f"{key}={json.dumps(value, default=str)}"


def assign(job: Job, assignments: Iterable[str]) -> Job:
    """The job with each KEY=VALUE set, and pinned. Of two values for one key, the later counts."""
    for key, text in dict(each.split("=", 1) for each in assignments).items():
        parameter, value = find_parameter(job, key), _read_value(text)
        parameter.check(value)
        try:
            pins = () if key in _PLACEMENT else parameter.pins(job)
            job = job.with_edits(list(parameter.edits(job, value)), pins)
        except SpecError as error:
            raise UsageError(f"cannot set {key}: {error}") from None
    return job


def find_parameter(job: Job, key: str) -> Parameter:
    """What a key means for this job. A leading `+` vouches for one that it lacks, and for its value."""
    setting = key.removeprefix("+")
    if setting.startswith("-"):
        setting = flag_named(setting) or setting
    if setting == "-e" or is_secret(setting):
        raise UsageError(f"{key} belongs in the command itself, and cannot be set or swept")
    if key in NEUTRAL_KEYS:
        return _neutral_parameter(job, key)
    if not (setting.startswith("-") or job.arguments.has(setting) or job.spec):
        raise UsageError(f"cannot set {key}: {job.trouble}")
    try:
        is_count = setting in gpu_settings(job)[0]
        if is_count and (setting == "--gpus" or job.held([setting]) or key.startswith("+")):
            return Parameter(key, setting, "gpus")
        if key.startswith("+"):
            return Parameter(key, setting, "any")
        if setting in FLAGS or job.arguments.has(setting) or _is_value_in_spec(job, setting):
            return Parameter(key, setting, _FLAG_KINDS.get(setting) or _kind_of(job, setting))
    except SpecError as error:
        raise UsageError(str(error)) from None
    known = [*NEUTRAL_KEYS, *(leaf.path for leaf in job.leaves), *job.arguments.names(), *FLAGS]
    raise UsageError(
        f"the job has no {key}; did you mean {_nearest(key, known)}? To add it all the same, name it +{key}"
    )


def _read_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return read_override(text)


def _neutral_parameter(job: Job, key: str) -> Parameter:
    network = job.network
    rates = sorted(job.rates, key=lambda each: -job.rates[each])
    # TAO's Hydra schemas have a default for the epochs; protobuf has none.
    defaulted = [each for each in network.epochs[:1] if network.uses_hydra and job.can_set(each)]
    settings: dict[str, tuple[list[str | None], Kind]] = {
        "batch_size": ([job.batch_setting], "count"),
        "learning_rate": ([*rates], "rate"),
        "epochs": ([*job.held(network.epochs), *defaulted], "count"),
        "gpus": ([*job.held(gpu_settings(job)[0]), "--gpus" if network.framework == "tf1" else None], "gpus"),
        "on_gpus": ([key if can_choose_gpus(job) else None], "on_gpus"),
        "results": ([job.results_setting], "text"),
    }
    found, kind = settings[key]
    if not (found and found[0]):
        reason = (
            job.trouble
            or "taorun does not know this job's setting for it; give its full key in the spec instead"
        )
        raise UsageError(f"cannot set {key}: {reason}")
    return Parameter(key, found[0], kind, tuple(rates[1:]) if kind == "rate" else ())


def _is_value_in_spec(job: Job, setting: str) -> bool:
    if setting.startswith("-") or job.spec is None or not job.spec.has(setting):
        return False
    return job.spec.raw(setting) is not None or any(leaf.path == setting for leaf in job.leaves)


def _kind_of(job: Job, setting: str) -> Kind:
    old, number, network = job.value(setting), job.number(setting), job.network
    if setting in (job.batch_setting, job.eval_batch_setting, *network.epochs):
        return "count"
    if isinstance(old, bool):
        return "switch"
    if isinstance(old, list):
        return "list"
    if old is None or (isinstance(old, str) and number is not None):
        return "any"
    if isinstance(old, str):
        return "text"
    # People write 0 and 1 for fractions too.
    return "whole" if isinstance(old, int) and old not in (0, 1) else "number"


def _fits(value: object, kind: Kind) -> bool:
    if isinstance(value, bool):
        return kind in ("switch", "any")
    if isinstance(value, list):
        if kind == "on_gpus":
            return bool(value) and all(type(gpu) is int and gpu >= 0 for gpu in value)
        return kind in ("list", "any") and all(_fits(item, "any") for item in value)
    if isinstance(value, str):
        return kind in ("text", "any") and "\0" not in value
    if not isinstance(value, int | float) or not abs(value) < math.inf:
        return False
    if kind in ("count", "gpus"):
        return isinstance(value, int) and 1 <= value <= (MOST_GPUS if kind == "gpus" else 1 << 62)
    if kind == "rate":
        return 0 < value < 1e300
    return kind in ("number", "any") or (kind == "whole" and isinstance(value, int))


def _nearest(key: str, known: list[str]) -> str | None:
    """The known key that was probably meant. People also give only the end of a path."""
    return next((path for path in known if path.endswith(f".{key}")), None) or nearest(key, known)
