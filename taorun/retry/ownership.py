"""A file belongs to whoever wrote it.

A results folder is listed before each attempt and after it. What is new or changed is the attempt's, for
as long as it stays as the attempt left it. No clock is asked, so none can mislead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from taorun.journal.state import Attempt, Run
from taorun.plan import Checkpoint
from taorun.retry.facts import Folders
from taorun.tao.checkpoints import Listing
from taorun.tao.disk import Entry
from taorun.tao.job import Job


@dataclass(frozen=True)
class Model:
    """The file that a finished training leaves."""

    folder: str  # a results folder, as the job sees it
    name: str
    epoch: int | None = None  # where its name tells

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


def written_by(attempt: Attempt, after: Listing | None) -> frozenset[str]:
    """The stamps of what an attempt wrote, given its folder as it left it."""
    found = attempt.setup.found
    return frozenset() if after is None or found is None else after.stamps.difference(found)


def written_unwatched(attempt: Attempt, now: Listing | None, later: Sequence[Run]) -> frozenset[str]:
    """The same for one that outlived its supervisor. It is gone from the folder before a later run starts."""
    stamps = written_by(attempt, now)
    for run in later:
        there = [each for each in run.attempts if each.results_dir == attempt.results_dir]
        stamps = stamps.intersection(there[-1].setup.found or ()) if there else stamps
    return stamps.difference(*(run.written for run in later))


def is_own(run: Run, stamp: str) -> bool:
    """Whether the run wrote a file. That includes what is new under an attempt that has just ended."""
    last = run.attempts[-1] if run.attempts else Attempt()
    is_new = last.wrote is None and last.setup.found is not None and stamp not in last.setup.found
    return is_new or any(stamp in (attempt.wrote or ()) for attempt in run.attempts)


def own_checkpoints(run: Run, folders: Folders, results: str | None) -> list[Checkpoint]:
    """The complete checkpoints in a folder that the run wrote, in the order of training."""
    listing, written = folders.get(results) or Listing(), run.written
    return [each for each in listing.checkpoints if each.complete and each.stamp in written]


def intruders(run: Run, listing: Listing, results: str | None) -> list[Entry]:
    """The files that someone else has written in a folder since the run first used it."""
    first = next((each.setup for each in run.attempts if each.setup.start_point.results == results), None)
    if first is None or first.found is None:
        return []
    known = run.written.union(first.found)
    return [each for each in listing.files if each.stamp not in known]


def own_model(run: Run, job: Job, folders: Folders) -> Model | None:
    """The model of a run whose last attempt finished: a whole file that this training wrote."""
    last = run.attempts[-1]
    start, wrote = last.setup.start_point, last.wrote or frozenset()
    if start.results is None or (listing := folders.get(start.results)) is None:
        return None
    # A failed attempt may have left a model too, so only the last one's counts.
    named = [each for each in listing.models if each.stamp in wrote and _is_final_model(job, each.name)]
    if named:
        return Model(start.results, min(named, key=_as_trainings_own).name)
    own = [each for each in own_checkpoints(run, folders, start.results) if each.is_trained]
    if job.is_true(job.network.keeps_only_best) and (best := [each for each in own if "_best_" in each.name]):
        return Model(start.results, best[-1].name, best[-1].epoch)
    saved = [each for each in own if each.stamp in wrote]
    if not saved and start.start == "resume" and start.checkpoint:
        resumed = own_checkpoints(run, folders, start.checkpoint.folder)
        saved = [each for each in resumed if each.name == start.checkpoint.name]
    return Model(saved[-1].folder, saved[-1].name, _whole_epochs(run, saved[-1])) if saved else None


def _is_final_model(job: Job, name: str) -> bool:
    path = PurePosixPath("/", name)
    is_called_so = job.text("-n") in (None, path.stem)
    return is_called_so and any(path.match(f"/{pattern}") for pattern in job.network.model)


def _as_trainings_own(model: Entry) -> tuple[bool, int]:
    """Sorts TAO's default name first, and then by age: a script's later commands write there too."""
    return PurePosixPath(model.name).stem != "model", model.written_ns


def _whole_epochs(run: Run, checkpoint: Checkpoint) -> int | None:
    """One that was saved on an error holds only part of the epoch under way."""
    writer = next(each for each in run.attempts if checkpoint.stamp in (each.wrote or ()))
    was_cut_off = writer.outcome != "succeeded" and writer.assessment.is_partway
    is_partial = was_cut_off and checkpoint.step > 0 and checkpoint.epoch >= (writer.epoch or 0)
    return checkpoint.epoch - is_partial or None
