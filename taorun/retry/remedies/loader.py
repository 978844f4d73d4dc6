"""Remedies for the data loader: fewer workers, more shared memory, pinned memory off, DALI off."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from taorun.plan import Plan
from taorun.retry.remedy import NO_HOPE, Failure, Remedy, Switch
from taorun.tao.job import Job
from taorun.tao.raw_data import raw_data_edits
from taorun.tao.settings import Edit

_AMPLE_SHM = 16 << 30  # what NVIDIA's tutorials ask for; it is a cap, and reserves nothing


class FewerWorkers(Remedy):
    """Cuts the loader workers to a quarter. Same results."""

    name = "workers"
    title = "fewer loader workers"

    def next_plan(self, failure: Failure) -> Plan | None:
        workers, fewest = failure.plan.workers, failure.job.network.fewest_workers
        if workers is None or workers <= fewest:
            return None
        return structs.replace(failure.plan, workers=max(fewest, workers // 4 or workers // 2))

    def edits(self, job: Job, plan: Plan) -> Iterator[Edit]:
        if plan.workers is not None:
            for setting, workers in job.workers.items():
                yield replace(job.edit(setting, min(plan.workers, workers)), old=workers)

    def obstacle(self, job: Job) -> str | None:
        return job.trouble if job.network.workers and job.plan.workers is None else None

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {self.name: plan.workers or 0}


class MoreSharedMemory(Remedy):
    """Gives the container 16 GB of shared memory, or twice as much as before. Same results."""

    name = "shm"
    title = "more shared memory"

    def next_plan(self, failure: Failure) -> Plan | None:
        size = failure.plan.shm_bytes
        return structs.replace(failure.plan, shm_bytes=max(_AMPLE_SHM, 2 * size)) if size else None

    def edits(self, job: Job, plan: Plan) -> Iterator[Edit]:
        if plan.shm_bytes and job.plan.shm_bytes:
            yield Edit(
                "container", "shm_size", _docker_size(job.plan.shm_bytes), _docker_size(plan.shm_bytes)
            )

    def obstacle(self, job: Job) -> str | None:
        if job.site.mounts is None or job.site.copies_go_to:
            return "only whoever starts the container can set it; give docker run --shm-size=16g"
        return job.site.trouble

    def futility(self, failure: Failure) -> str | None:
        return NO_HOPE if failure.quotes("illegal memory access") else None  # NCCL's, on the GPU

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {self.name: 1 / plan.shm_bytes if plan.shm_bytes else 0}


class PinnedMemoryOff(Switch):
    """Sets `pin_memory: false`, in the networks whose loaders obey it. Same results."""

    name = "pin_memory"
    title = "pinned memory off"

    def is_needed(self, job: Job) -> bool:
        return bool(job.pinning)

    def switch(self, job: Job) -> Iterator[Edit]:
        for setting in job.pinning:
            yield replace(job.edit(setting, False), old=True)

    def obstacle(self, job: Job) -> str | None:
        if not job.network.pin_memory:
            return f"taorun knows no setting that turns it off in {job.network.name} {job.action}"
        return None if self.is_needed(job) else job.trouble


class DaliOff(Switch):
    """Reads image and label folders in place of TFRecords.

    The folders come from `--raw-data`, or from the conversion specs beside the spec. Changes results,
    since the two loaders augment differently.
    """

    name = "dali"
    title = "DALI off"
    alters_experiment = True

    def is_needed(self, job: Job) -> bool:
        return job.uses_dali

    def switch(self, job: Job) -> Iterable[Edit]:
        return raw_data_edits(job)

    def obstacle(self, job: Job) -> str | None:
        return job.raw_data_trouble or (job.trouble if job.network.dali else None)

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {self.name: self.is_open(job, plan) * (plan.batch or 1)}  # it may well bear a smaller batch


def _docker_size(size: int) -> str:
    return f"{size >> 30}g" if size % (1 << 30) == 0 else f"{size >> 20}m"
