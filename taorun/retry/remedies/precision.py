"""Remedies for a loss that diverges: a lower learning rate, and full precision."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from taorun.plan import Plan
from taorun.retry.remedy import Failure, Remedy, Switch
from taorun.tao.job import FULL_PRECISION, Job
from taorun.tao.settings import Edit


class LowerRate(Remedy):
    """Halves the learning rate; with `--scale-lr`, scales it with the effective batch. Changes results."""

    name = "lr"
    title = "a lower learning rate"

    def next_plan(self, failure: Failure) -> Plan | None:
        return structs.replace(failure.plan, rate_scale=failure.plan.rate_scale / 2)

    def edits(self, job: Job, plan: Plan) -> Iterator[Edit]:
        if plan.rate_scale != 1:
            for setting, rate in job.rates.items():
                yield job.edit(setting, float(f"{rate * plan.rate_scale:.6g}"))

    def obstacle(self, job: Job) -> str | None:
        if not job.rates:
            return job.trouble or "the spec holds no learning rate that taorun knows"
        if any(map(job.is_pinned, job.held(job.network.rates))):
            return "the learning rate is fixed by --set or the sweep"
        return None

    def changes_results(self, before: Plan, after: Plan) -> bool:
        return before.rate_scale != after.rate_scale

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {self.name: plan.rate_scale * max(job.rates.values(), default=0)}


class MixedPrecisionOff(Switch):
    """Turns mixed precision off. Changes results."""

    name = "amp"
    title = "mixed precision off"
    alters_experiment = True

    def is_needed(self, job: Job) -> bool:
        return bool(job.mixed_precision)

    def switch(self, job: Job) -> Iterator[Edit]:
        for setting, value in job.mixed_precision.items():
            yield replace(job.edit(setting, FULL_PRECISION.get(value, False)), old=value)
