"""`smoke_test`: checks a job, starts it once or searches for its batch, and says what came of it."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from taorun.doctor.checks import quick_findings
from taorun.doctor.contents import Contents
from taorun.doctor.data.reading import Track
from taorun.doctor.engine import engine_is_remote
from taorun.doctor.release import release_of
from taorun.doctor.rules import check_rules, job_facts
from taorun.errors import UsageError
from taorun.findings import Finding
from taorun.host.console import Console
from taorun.host.gpus import Nvml
from taorun.host.signals import Signals
from taorun.journal.file import masked
from taorun.journal.writer import Journal
from taorun.retry.decide import ladder
from taorun.retry.remedies.batch import SmallerBatch
from taorun.smoke.search import next_size, with_headroom
from taorun.smoke.short_job import with_batch
from taorun.smoke.start import ShortStart, start_short
from taorun.supervisor.context import Context
from taorun.supervisor.remembered_limits import remember_batch
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start_checks import lines_for, refuse_on_errors
from taorun.tao.job import Job

_LARGEST_BATCH = 1 << 16


@dataclass(frozen=True)
class Outcome:
    starts: tuple[ShortStart, ...]
    findings: tuple[Finding, ...]
    recommended: int | None = None
    is_remembered: bool = False
    cancelled_by: int | None = None

    @property
    def best(self) -> ShortStart | None:
        """The start with the largest batch that fitted."""
        return max(
            (each for each in self.starts if each.fits), key=lambda each: each.batch or 0, default=None
        )


def smoke_test(
    request: RunRequest, *, finds_batch: bool, track: Track, describe: Callable[[ShortStart], str]
) -> Outcome:
    """Raises UsageError only where a job cannot be started."""
    refuse_what_cannot_be_tried(request, finds_batch=finds_batch)
    command, job, nvml = request.command, request.job, Nvml()
    contents = Contents(job, command.info, release_of(command), track=track)
    found = [] if request.options.skip_checks and not request.options.strict else list(contents.findings())
    if request.options.strict:
        refuse_on_errors(request, found)
    faults = [
        *quick_findings(command, job, nvml.read(), nvml.driver),
        *(each for each in found if each.is_fault),
    ]
    with Signals() as signals, closing(Console(signals, request.masker.text)) as console:
        typed = Context(request, Journal(Path(request.id), request.masker), console, nvml)
        starts: list[ShortStart] = []
        for status in ("error", "warning"):
            for line in lines_for([each for each in faults if each.status == status]):
                console.say(f"{status}: {line}")
        # A subset might leave the fault out, or mend it.
        may_cut = not any(each.status == "error" and each.check in ("data", "classes") for each in faults)
        sizes = _Sizes(job, contents, request.options.min_batch) if finds_batch else None
        batch = job.plan.batch
        while not signals.cancelled_by and typed.time_left > 0:
            starts.append(start_short(typed, batch, contents.survey, may_cut=may_cut))
            console.say(describe(starts[-1]))
            if not (sizes and (batch := sizes.after(starts))):
                break
        outcome = Outcome(
            tuple(starts), tuple(masked(faults, request.masker)), cancelled_by=signals.cancelled_by
        )
        return _recommend(typed, outcome, sizes) if sizes and not outcome.cancelled_by else outcome


def refuse_what_cannot_be_tried(request: RunRequest, *, finds_batch: bool) -> None:
    command, job, info = request.command, request.job, request.command.info
    if not command.trains:
        raise UsageError("try is for training; give NET train ..., as you would type it after taorun")
    has_tee = info.has_shell and re.search(r"\|&? *tee\b", " ".join(command.argv))
    if info.has_earlier_commands or info.has_later_commands or info.output_files or has_tee:
        raise UsageError(
            "the rest of that script would write its files for real; give try the training alone"
        )
    if engine_is_remote(command):
        raise UsageError("try needs a scratch folder on Docker's machine; run it there")
    if job.trouble and not job.has_syntax_error:
        raise UsageError(f"{job.trouble}, so try cannot shorten the job")
    if job.spec and not job.results:
        raise UsageError("try finds no results folder in the command or the spec to replace; give one")
    if finds_batch and (obstacle := SmallerBatch().obstacle(job)):
        raise UsageError(f"--find-batch cannot change the batch: {obstacle}")


class _Sizes:
    """The batches that a job can have, by its network's rules and the size of its data."""

    def __init__(self, job: Job, contents: Contents, min_batch: int) -> None:
        self._job, self._contents, self._facts = job, contents, contents.facts()
        self.unit = job.batch_unit
        self.smallest = max(math.ceil(min_batch / self.unit), job.network.smallest_batch)
        least = self._count_errors(self.smallest)
        above = range(self.smallest, _LARGEST_BATCH)
        self.largest = (
            self.smallest - 1 + bisect_left(above, True, key=lambda size: self._count_errors(size) > least)
        )

    def after(self, starts: list[ShortStart]) -> int | None:
        """The next batch to try, if there is anything to learn from one."""
        last = starts[-1]
        if last.attempt.outcome == "cancelled" or last.attempt.assessment.leftovers:
            return None
        if not (any(each.fits for each in starts) or is_of_memory(last, self._job)):
            return None
        fitted = {max((each.batch or 1) // self.unit, 1): each.fits for each in starts}
        size = next_size(fitted, self.smallest, self.largest)
        return size and size * self.unit

    def _count_errors(self, size: int) -> int:
        job = with_batch(self._job, size * self.unit)
        facts = {**self._facts, **job_facts(job, self._contents.release)}
        return sum(each.status == "error" for each in check_rules(job, facts))


def is_of_memory(start: ShortStart, job: Job) -> bool:
    """Whether a smaller training batch may cure its failure."""
    is_of_validation = start.attempt.assessment.phase == "validation" and job.plan.eval_batch
    return not is_of_validation and any(
        each.name == SmallerBatch.name for each, _ in ladder(start.attempt.kind)
    )


def _recommend(typed: Context, outcome: Outcome, sizes: _Sizes) -> Outcome:
    if not (outcome.best and outcome.best.batch):
        return outcome
    batch = outcome.best.batch
    if any(not each.fits for each in outcome.starts):
        batch = min(with_headroom(batch // sizes.unit, sizes.smallest) * sizes.unit, batch)
    # What failed beside a stranger on the GPU says nothing of the GPU.
    is_telling = not any(each.attempt.assessment.crowded for each in outcome.starts if not each.fits)
    if is_telling:
        remember_batch(typed, batch)
    return replace(outcome, recommended=batch, is_remembered=is_telling)
