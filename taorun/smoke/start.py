"""One short start of a job, of which nothing remains."""

import math
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from taorun.doctor.job_files import UnreadableError
from taorun.doctor.sources import sources_of
from taorun.errors import UsageError
from taorun.host.scratch import scratch_folder
from taorun.journal.events import MachineSeen, Origin, RunStarted, Setup
from taorun.journal.state import Attempt
from taorun.journal.writer import Journal
from taorun.plan import StartPoint
from taorun.retry.decide import Start
from taorun.runtime.container_disk import ContainerDisk
from taorun.runtime.running import place_for_scratch
from taorun.smoke.short_job import images_for, shortened, with_batch
from taorun.smoke.subsets import subset_edits
from taorun.supervisor.attempt import run_attempt
from taorun.supervisor.context import Context
from taorun.supervisor.leftovers import remove_last_container
from taorun.supervisor.request import RunRequest
from taorun.supervisor.stopwatch import Stopwatch
from taorun.survey import Survey
from taorun.tao.job import Job
from taorun.tao.layouts import layout_of


@dataclass(frozen=True)
class ShortStart:
    batch: int | None
    attempt: Attempt  # with its secrets masked
    steps: int
    has_validated: bool
    expected_seconds: float | None  # of the whole job

    @property
    def fits(self) -> bool:
        return self.attempt.outcome == "succeeded"


def start_short(typed: Context, batch: int | None, survey: Survey | None, *, may_cut: bool) -> ShortStart:
    """Runs the typed job at that batch, for a few steps and one validation. `may_cut` allows a subset."""
    full, stopwatch = with_batch(typed.job, batch), Stopwatch()
    with _scratch(typed) as (workspace, records):
        request = _short_request(typed.request, full, survey, workspace, may_cut=may_cut)
        job, info = request.job, request.command.info
        with closing(Journal(records, request.masker)) as journal:
            context = Context(request, journal, typed.console, typed.nvml, typed.began, stopwatch=stopwatch)
            journal.record(RunStarted(request.id, origin=Origin(engine=info.engine)))
            journal.record(MachineSeen({"image": next(iter(info.images), None)}))
            try:
                run_attempt(context, Start(Setup(job.plan, job.plan, StartPoint(job.results)), job, ()))
            finally:
                _clean_up(context, workspace)
    attempt = journal.recorded.attempts[-1]
    seconds = _expected_seconds(full, job, survey, stopwatch)
    return ShortStart(
        batch, attempt, stopwatch.steps, stopwatch.has_validated or bool(attempt.scores), seconds
    )


@contextmanager
def _scratch(typed: Context) -> Iterator[tuple[Path, Path]]:
    """A folder for the job, and one for its record. The private one above them keeps other users out."""
    with scratch_folder(place_for_scratch(typed.request.command, is_mounted=True)) as folder:
        if folder is None:
            raise UsageError("no temporary folder is writable; set TMPDIR")
        (folder / "workspace").mkdir()
        (folder / "workspace").chmod(0o777)  # for whichever user the container has
        yield folder / "workspace", folder / "record"
    if folder.exists():
        typed.console.say(f"warning: cannot remove {folder}")


def _short_request(
    typed: RunRequest, job: Job, survey: Survey | None, workspace: Path, *, may_cut: bool
) -> RunRequest:
    request = replace(typed, workspace=workspace, options=structs.replace(typed.options, quiet=True))
    inside = request.command.site.from_host(workspace) or str(workspace)
    images = {split.name: split.images for split in survey.splits if split.images} if survey else {}
    try:
        subsets = list(subset_edits(job, survey if may_cut else None, workspace, inside))
    except (UnreadableError, OSError) as error:
        raise UsageError(f"cannot make a small part of the data: {error}") from None
    for path in workspace.rglob("*"):
        if not path.is_symlink():
            path.chmod(0o755)
    return replace(request, edits=shortened(job, inside, images, subsets).edits[len(typed.job.edits) :])


def _clean_up(context: Context, workspace: Path) -> None:
    """The container's user is usually root, whose files only another container can remove."""
    remove_last_container(context.run)
    shutil.rmtree(workspace, ignore_errors=True)
    if workspace.exists() and (image := context.run.machine.get("image")):
        ContainerDisk(context.request.command.info.engine, image, workspace).empty(workspace)


def _expected_seconds(full: Job, short: Job, survey: Survey | None, stopwatch: Stopwatch) -> float | None:
    network, pace = full.network, stopwatch.seconds_per_step
    if pace is None:
        return None
    if not full.epochs:
        steps = full.count(network.total_steps)
        return stopwatch.start_seconds + steps * pace if steps else None
    if (per_epoch := _steps_per_epoch(full, short, survey, stopwatch)) is None:
        return None
    seen, validation = images_for(full, "validation"), stopwatch.validation_seconds
    if survey and _is_cut(full, short):
        # Most of so short a validation is its set-up, and an image costs it no more than it costs training.
        per_image = min(validation / seen, pace / (full.plan.batch or 1) / len(full.plan.gpus))
        validation += per_image * max(survey.validation.images - seen, 0)
    validations = max(full.epochs // (full.count(network.validation_interval) or 1), 1)
    return stopwatch.start_seconds + full.epochs * per_epoch * pace + validations * validation


def _steps_per_epoch(full: Job, short: Job, survey: Survey | None, stopwatch: Stopwatch) -> int | None:
    network, batch, gpus = full.network, full.plan.batch or 1, len(full.plan.gpus)
    if examples := full.count(network.epoch_size):
        return math.ceil(examples / batch / (1 if network.examples_per_gpu else gpus))
    if stopwatch.steps_per_epoch and not _is_cut(full, short):
        return stopwatch.steps_per_epoch
    return math.ceil(survey.training.images / batch / gpus) if survey and survey.training.images else None


def _is_cut(full: Job, short: Job) -> bool:
    """Whether the short job reads a subset of the data."""
    if (layout := layout_of(full.network)) is None:
        return False
    return sources_of(full, layout.training) != sources_of(short, layout.training)
