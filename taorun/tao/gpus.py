"""Which GPUs a job asks for. Releases spell that as flags, as overrides or in the spec."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from taorun.tao.settings import Edit

if TYPE_CHECKING:
    from taorun.tao.job import Job

GPU_COUNTS = ("--gpus", "train.num_gpus", "num_gpus", "trainer.gpus")
GPU_LISTS = ("--gpu_index", "train.gpu_ids", "gpu_ids")
MOST_GPUS = 1024


def typed_gpus(job: Job) -> tuple[int, ...]:
    counts, lists = _settings(job)
    ids = next((_ids(job, setting) for setting in lists), ())
    count = max((job.count(setting) or 1 for setting in counts), default=1)
    # On a mismatch the larger count wins, and too short a list becomes 0..n-1.
    return ids if len(ids) >= max(count, 1) else tuple(range(min(max(count, 1), MOST_GPUS)))


def gpu_edits(job: Job, gpus: tuple[int, ...]) -> Iterator[Edit]:
    """The edits that put a job on these GPUs: every count, every list and the number of ranks."""
    counts, lists = _settings(job)
    for setting in counts:
        yield job.edit(setting, len(gpus))
    for setting in lists:
        yield job.edit(setting, list(gpus))
    if not lists and gpus != tuple(range(len(gpus))) and (added := _list_to_add(job)):
        beside_count = added.startswith("-") or any(map(job.arguments.has, counts))
        yield Edit("arguments" if beside_count else "spec", added, None, list(gpus))
    if (ranks := job.count("-np")) and ranks > len(gpus):
        yield job.edit("-np", len(gpus))


def can_choose_gpus(job: Job) -> bool:
    """Whether the job can be told which GPUs to use, and not only how many."""
    return bool(_settings(job)[1] or _list_to_add(job))


def why_gpus_are_fixed(job: Job) -> str | None:
    if job.arguments.has("--multi-node") or "WORLD_SIZE" in job.site.env:
        return "the job spans several machines"
    if (setting := job.network.model_parallelism) and job.spec and job.spec.has(setting):
        return f"{setting} splits the model over the GPUs"
    return None


def host_gpu(job: Job, index: int) -> str | None:
    """The host's index or UUID for one of the job's GPUs, or None if it has no such GPU."""
    visible = job.site.env.get("CUDA_VISIBLE_DEVICES")
    name = str(index)
    if visible and job.network.counts_visible_gpus:
        name = "".join(visible.replace(" ", "").split(",")[index : index + 1])
    if job.site.devices is not None and name.isdecimal():
        name = "".join(job.site.devices[int(name) : int(name) + 1])
    return name or None


def _settings(job: Job) -> tuple[list[str], list[str]]:
    counts, lists = job.held(GPU_COUNTS), job.held(GPU_LISTS)
    overridden = set(job.arguments.overrides()) & {*counts, *lists}
    if overridden:  # the entry point then ignores the spec's values
        counts, lists = ([s for s in held if job.arguments.has(s)] for held in (counts, lists))
    return [s for s in counts if job.count(s)], [s for s in lists if _ids(job, s)]


def _ids(job: Job, setting: str) -> tuple[int, ...]:
    value = job.value(setting)
    items = [str(item) for item in value] if isinstance(value, list) else []
    return tuple(dict.fromkeys(map(int, items))) if all(map(str.isdecimal, items)) else ()


def _list_to_add(job: Job) -> str | None:
    has_flags = job.arguments.has("--gpus") or job.arguments.has("-r") or job.arguments.has("-k")
    if job.network.framework == "tf1" or (job.network.framework == "tf2" and has_flags):
        return "--gpu_index"
    counts = [setting for setting in _settings(job)[0] if setting.endswith("num_gpus")]
    # Releases that take flags have no list in every network's schema.
    return counts[0].replace("num_gpus", "gpu_ids") if counts and not has_flags else None
