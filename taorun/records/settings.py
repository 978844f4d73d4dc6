"""The settings that a recorded run trained with, from its kept spec and its command."""

import re
import shlex
from contextlib import suppress
from pathlib import PurePosixPath

from taorun.journal.state import Attempt, Run
from taorun.tao.arguments import Arguments, flag_named, read_override
from taorun.tao.gpus import GPU_LISTS
from taorun.tao.job import Job, load_job
from taorun.tao.secrets import is_secret
from taorun.tao.settings import Value
from taorun.tao.site import Site

# Where a job runs and writes is no part of its experiment.
_PLACEMENT = {"-e", "--log_file", *GPU_LISTS}
_PLACEMENT_NAMES = re.compile(r"(.+\.)?(results_dir|output_dir|gpu_ids?)|(CUDA|TAO)_(VISIBLE_)?DEVICE\w+")


def settings_of(run: Run) -> dict[str, Value]:
    """Each setting of the last attempt, by its path, flag or variable. No secret is among them."""
    if not run.attempts:
        return {}
    first, last = _job_of(run, run.attempts[0]), _job_of(run, run.attempts[-1])
    network, typed, settings = last.network, _values(first), _values(last)
    # A retry names the checkpoint that it goes on from. The experiment began where the user said.
    resuming = (network.resume, network.resume_epoch, network.resume_switch, *network.resume_clears)
    restarting = (network.weights, network.weights_switch, *network.weights_clears)
    for setting in map(last.filled_in, filter(None, (*resuming, *restarting))):
        settings[setting] = typed.get(setting)
    settings |= run.attempts[-1].setup.environment
    return {
        setting: value
        for setting, value in settings.items()
        if not (value is None or setting in network.results or _is_placement(setting))
        and (isinstance(value, bool) or not is_secret(setting))
    }


def _is_placement(setting: str) -> bool:
    return setting in _PLACEMENT or bool(_PLACEMENT_NAMES.fullmatch(setting))


def _job_of(run: Run, attempt: Attempt) -> Job:
    words = attempt.setup.arguments
    arguments = Arguments(_arguments_in(run, attempt.argv) if words is None else words)
    kept = arguments.set("-e", attempt.spec)
    return load_job([run.network or "", run.action or "train", *kept.words], Site({}, "/"))


def _arguments_in(run: Run, argv: tuple[str, ...]) -> tuple[str, ...]:
    """What follows NET ACTION. Older records have only the whole command, perhaps with a `bash -c`."""
    for index, word in enumerate(argv):
        if PurePosixPath(word).name == run.network and argv[index + 1 : index + 2] == (run.action,):
            return argv[index + 2 :]
        if script := re.search(rf"\b{re.escape(run.network or '')}\s+{run.action}\s([^;&|\n]*)", word):
            with suppress(ValueError):
                return tuple(shlex.split(script[1]))
    return ()


def _values(job: Job) -> dict[str, Value]:
    # A reference stays one, so that only the setting that it leads to shows as different.
    values = {leaf.path: job.spec.raw(leaf.path) for leaf in job.leaves if job.spec}
    if job.spec and job.spec.syntax == "prototext":
        values = {"--gpus": 1, **_with_maps_by_key(values)}
    for word in job.arguments.words:
        if deleted := re.fullmatch(r"~([\w.]+)(=.*)?", word):  # Hydra's way to take a setting out
            values = {
                name: each for name, each in values.items() if not f"{name}.".startswith(f"{deleted[1]}.")
            }
    for word in job.arguments.names():
        name = (flag_named(word) if word.startswith("-") else None) or word
        values[name] = job.arguments.get(name)
    return {setting: _without_spelling(value) for setting, value in values.items()}


def _with_maps_by_key(values: dict[str, Value]) -> dict[str, Value]:
    """Protobuf writes a map as blocks of `key` and `value`, whose order means nothing."""
    renamed: dict[str, Value] = {}
    for path, value in values.items():
        block, is_value, rest = path.partition(".value")
        if is_value and f"{block}.key" in values:
            name, key = re.sub(r"\[\d+\]$", "", block), values[f"{block}.key"]
            renamed[f"{name}.{key}{rest}"] = value
        elif not path.endswith(".key"):
            renamed[path] = value
    return renamed


def _without_spelling(value: Value) -> Value:
    """`1e-4` and `0.0001` are one rate, whichever parser has read them."""
    if value in ("", "???"):
        return None
    return read_override(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+e-?\d+", value) else value
