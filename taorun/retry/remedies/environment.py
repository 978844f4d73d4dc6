"""Variables that a job needs in order to start at all."""

from collections.abc import Iterator

from taorun.plan import Plan
from taorun.retry.remedy import Failure, Switch
from taorun.tao.job import Job
from taorun.tao.settings import Edit

_NAME_VARIABLES = ("USER", "LOGNAME")


class OneThread(Switch):
    """Sets `OMP_NUM_THREADS=1`, after a segmentation fault on several GPUs. Same results."""

    name = "threads"
    title = "one OpenMP thread for each of several GPUs"

    def is_needed(self, job: Job) -> bool:
        usual = "1" if job.network.uses_torchrun else None  # torchrun sets it for several ranks
        return job.site.env.get("OMP_NUM_THREADS", usual) != "1"

    def is_open(self, job: Job, plan: Plan) -> bool:
        return len(plan.gpus) > 1 and super().is_open(job, plan)

    def switch(self, job: Job) -> Iterator[Edit]:
        yield job.env_edit("OMP_NUM_THREADS", "1")

    def obstacle(self, job: Job) -> str | None:
        return job.site.trouble

    def futility(self, failure: Failure) -> str | None:
        return None if len(failure.plan.gpus) > 1 else "no setting is known to cure a crash on one GPU"


class NamedUser(Switch):
    """Sets `USER` and `LOGNAME`, for a user ID that has no name in the container. Same results."""

    name = "user"
    title = "a user name in the container"

    def is_needed(self, job: Job) -> bool:
        return not any(map(job.site.env.get, _NAME_VARIABLES))

    def switch(self, job: Job) -> Iterator[Edit]:
        # PyTorch names a cache in /tmp after it, which two users must not share.
        uid = (job.site.user or "").partition(":")[0]
        for variable in _NAME_VARIABLES:
            yield job.env_edit(variable, f"user{uid}")

    def obstacle(self, job: Job) -> str | None:
        return job.site.trouble
