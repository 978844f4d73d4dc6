"""Retries with the same settings, for causes that pass."""

from taorun.plan import Plan
from taorun.retry.remedy import Failure, Remedy


class Again(Remedy):
    name = "again"
    title = "an unchanged retry"
    is_adjustment = False
    backs_off = True

    def next_plan(self, failure: Failure) -> Plan | None:
        return failure.plan


class NewContainer(Again):
    name = "new_container"
    title = "a new container"

    def next_plan(self, failure: Failure) -> Plan | None:
        return failure.plan if failure.job.site.in_container else None


class StepBack(Remedy):
    """Follows a start that died of taorun's own choice of checkpoint. start_point.py chooses the next."""

    name = "step_back"
    title = "the previous checkpoint, then a warm restart, then a fresh start"
    is_adjustment = False

    def next_plan(self, failure: Failure) -> Plan | None:
        return failure.plan if failure.assessment.start_failed else None
