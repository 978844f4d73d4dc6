"""A batch size that leaves no single image over, which BatchNorm cannot normalise.

No schema of TAO's has a `drop_last`, so the size is all that can change.
"""

from itertools import pairwise

from msgspec import structs

from taorun.plan import Plan
from taorun.retry.remedies.batch import SmallerBatch, compensate
from taorun.retry.remedy import Failure, Remedy
from taorun.tao.job import Job


class EvenBatch(Remedy):
    """The nearest size that will do: a smaller one if there is any, since that is sure to fit."""

    name = "even_batch"
    title = "a batch size that leaves no last batch of one image"
    family = SmallerBatch.name

    def next_plan(self, failure: Failure) -> Plan | None:
        if (batch := failure.plan.batch) is None:
            return None
        job, unit = failure.job, failure.job.batch_unit
        floor = max(2, failure.options.min_batch, job.network.smallest_batch * unit)
        smaller = range(batch - unit, floor - 1, -unit)
        larger = range(batch + unit, _ceiling(failure, batch + 3 * unit), unit)
        tried = {each.setup.plan.batch for each in failure.run.current_attempts}
        # The last step had one image, which tells how many each GPU has.
        steps = failure.figure("steps_per_epoch")
        images = (steps - 1) * batch + 1 if steps else None
        for size in (*smaller, *larger):
            if size not in tried and (images is None or images % size != 1):
                return compensate(failure, structs.replace(failure.plan, batch=size))
        return None

    def obstacle(self, job: Job) -> str | None:
        return SmallerBatch().obstacle(job)


def _ceiling(failure: Failure, limit: int) -> int:
    """The limit, or less where the run has already had to come down from such a batch."""
    steps = pairwise(failure.run.current_attempts)
    too_large = [
        failed.setup.plan.batch for failed, retry in steps if retry.setup.remedy == SmallerBatch.name
    ]
    return min([limit, *filter(None, too_large)])
