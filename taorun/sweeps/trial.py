"""One trial, in its own process: a supervised run like any other, new or resumed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from taorun.errors import UsageError
from taorun.options import Options
from taorun.record.store import Store
from taorun.supervisor.apart import Tell
from taorun.supervisor.leftovers import end_leftovers
from taorun.supervisor.preparing import catalogue_for, parse_here
from taorun.supervisor.start import start_run
from taorun.sweeps.design import fingerprint
from taorun.sweeps.ledger import Trial
from taorun.tao.assignments import assign, assignment
from taorun.tao.gpus import can_choose_gpus, host_gpu, typed_gpus
from taorun.tao.job import Job, load_job

_MOST_GPUS_OF_A_NODE = 64


@dataclass(frozen=True)
class Order:
    """What all trials of a sweep are told. It holds the key, so it is never written to a file."""

    name: str
    command: list[str]
    options: Options
    base: str  # the job's fingerprint when the sweep began


def run_trial(order: Order, trial: Trial, gpus: Sequence[int] | None, tell: Tell) -> None:
    """With `gpus` None, on those that the environment allots, or else on the typed ones."""
    typed = load_job(parse_here(order.command))
    shared = assign(typed, order.options.set)
    if fingerprint(shared) != order.base:
        raise UsageError(
            "the spec has changed since the sweep began, so later trials could not be compared with earlier "
            "ones; undo that and run the sweep again, or run it again to start over"
        )
    # Neutral names first, so that a path wins over a rate that merely follows `learning_rate`.
    values = sorted(trial.values.items(), key=lambda item: "." in item[0])
    assignments = [*order.options.set, *(assignment(key, value) for key, value in values)]
    assignments += _placement(assign(typed, assignments), trial, gpus)
    options = order.options._replace(name=f"{order.name}-{trial.number}", set=tuple(assignments), gpu_pool=())

    store = Store()
    earlier = store.read(trial.id) if store.folder(trial.id).is_dir() and trial.id in store.ids() else None
    if earlier and earlier.outcome == "succeeded":
        return
    if earlier and (left := end_leftovers(earlier)):
        raise UsageError(f"could not end {', '.join(left)}, which run {earlier.id} left running")
    start_run(assign(typed, options.set), options, catalogue_for(options), resumed=earlier, run_id=trial.id)


def allotted_gpus(job: Job) -> list[int] | None:
    """By CUDA_VISIBLE_DEVICES, which neither the launcher nor TAO's TensorFlow networks heed."""
    allotted = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    return [gpu for gpu in range(_MOST_GPUS_OF_A_NODE) if host_gpu(job, gpu) in allotted] or None


def _placement(job: Job, trial: Trial, gpus: Sequence[int] | None) -> list[str]:
    results = f"{str(job.results).rstrip('/')}/{trial.folder_name}"
    if parent := job.to_host(job.results):
        with suppress(OSError):  # some networks make only the last folder of a path
            parent.mkdir(parents=True, exist_ok=True)
    placement = [assignment("results", results)]
    if log_file := job.text("--log_file"):
        placement.append(assignment("--log_file", f"{results}-{PurePosixPath(log_file).name}"))
    wanted, allotted = len(typed_gpus(job)), allotted_gpus(job) or []
    if gpus is None and len(allotted) >= wanted and not set(typed_gpus(job)) <= set(allotted):
        gpus = allotted[:wanted]
    if gpus and can_choose_gpus(job):
        placement.append(assignment("on_gpus", list(gpus)))
    return placement
