"""Checks what a job's files hold: its spec, its key, its models and its data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from taorun.doctor.anchors import check_anchors, with_anchors
from taorun.doctor.classes import check_mapping, check_splits
from taorun.doctor.data import read_data
from taorun.doctor.data.reading import Track, untracked
from taorun.doctor.empty_inputs import check_empty_inputs
from taorun.doctor.inventory import describe_split
from taorun.doctor.key import check_key
from taorun.doctor.models import check_models, loads_quantized_model
from taorun.doctor.rules import Facts, check_rules, data_facts, job_facts
from taorun.doctor.spec_keys import check_keys, check_other_network
from taorun.doctor.spec_text import check_placeholders, check_spec_file
from taorun.findings import Finding
from taorun.releases import Version
from taorun.runtime.base import RuntimeInfo
from taorun.survey import Survey
from taorun.tao.job import Job

_UNREAD = Finding(
    "data",
    "unknown",
    "the training data are not there, or of a kind that taorun does not read",
    "taorun try lets TAO itself read them",
)


@dataclass
class Contents:
    """One examination of a job. `survey` is there once its findings have been taken."""

    job: Job
    info: RuntimeInfo
    release: Version | None
    is_full: bool = False
    track: Track = untracked
    survey: Survey | None = None

    def findings(self) -> Iterator[Finding]:
        """The quick ones come first."""
        job = self.job
        if self.info.has_earlier_commands:
            message = "the script may change the spec and the data before it trains, so they are not checked"
            yield Finding(
                "data", "unknown", message, "run those commands, then give doctor the training alone"
            )
        elif other := check_other_network(job):
            yield other
        else:
            yield from _guarded("key", check_key(job, self.info))
            yield from _guarded("spec", self._check_spec() if job.spec else ())
            yield from _guarded("model", check_models(job))
            yield from _guarded("data", self._check_data() if job.spec else ())

    def facts(self) -> Facts:
        """What the rules may ask, as far as it is known by now."""
        facts = {**job_facts(self.job, self.release), "quantized weights": loads_quantized_model(self.job)}
        return {**facts, **data_facts(self.survey, len(self.job.plan.gpus))} if self.survey else facts

    def _check_spec(self) -> Iterator[Finding]:
        yield from check_spec_file(self.job)
        yield from check_keys(self.job, self.release)
        yield from check_placeholders(self.job)
        yield from check_rules(self.job, self.facts())

    def _check_data(self) -> Iterator[Finding]:
        job, told = self.job, set(check_rules(self.job, self.facts()))
        if (reading := read_data(job, is_full=self.is_full, track=self.track)) is None:
            yield from check_empty_inputs(job)
            yield _UNREAD
            return
        self.survey = survey = with_anchors(job, reading.survey)
        found = [
            *reading.problems.findings(survey.splits),
            *(check_mapping(job, survey) if reading.layout.format == "kitti" else ()),
            *check_splits(survey),
            *check_anchors(job, survey),
            *(each for each in check_rules(job, self.facts()) if each not in told),
        ]
        yield from (finding for split in survey.splits for finding in describe_split(split))
        yield from found
        if not (found or survey.training.images):
            yield _UNREAD
        if survey.training.classes and not any(each.check == "classes" for each in (*told, *found)):
            yield Finding(
                "classes", "ok", f"{len(survey.training.classes):,} in training, as the spec has them"
            )


def _guarded(check: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A fault in one check is no reason to lose the others."""
    try:
        yield from findings
    except Exception as error:
        yield Finding(
            check, "unknown", f"this check failed ({error!r})", "taorun try starts the job for real"
        )
