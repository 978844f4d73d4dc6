"""What other runs have left in a run's results folder."""

from collections.abc import Iterator
from itertools import takewhile

from taorun.journal.state import Run, name_writers
from taorun.journal.store import Store
from taorun.retry.ownership import intruders
from taorun.retry.start_point import typed_start_point
from taorun.supervisor.context import Context
from taorun.supervisor.kept_spec import kept_spec
from taorun.tao.checkpoints import Listing, found_by_itself


def earlier_runs(context: Context) -> Iterator[Run]:
    """The other runs that have used the folder, the latest first."""
    return Store().readable(dict.fromkeys(each for each in context.holders if each != context.run.id))


def ids_since(context: Context) -> list[str]:
    """The runs that have used the folder since this one last did."""
    return list(takewhile(lambda run_id: run_id != context.run.id, context.holders))


def warning_of_others(context: Context) -> str | None:
    """Says whose files the job is about to continue, to overwrite or to step round."""
    job, folders = context.job, context.list_folders()
    if (listing := folders.get(job.results)) is None:
        return None
    folder, is_first = context.host_path(job.results), not context.run.attempts
    foreign = {
        each.stamp for each in (listing.files if is_first else intruders(context.run, listing, job.results))
    }
    if not foreign:
        return None
    whose = name_writers(list(earlier_runs(context)), foreign)
    if not is_first:
        return f"{whose} has written to {folder} since; this run leaves those files alone"
    found = None if context.request.command.info.removes_files else found_by_itself(job, listing)
    start = typed_start_point(job, folders).checkpoint or found
    fate = f"continue from {context.host_path(start.path)}" if start else "overwrite those of the same name"
    return (
        f"{folder} holds the checkpoints of {whose}, and this job will {fate}; "
        "for a new experiment, cancel it and give it another results folder"
    )


def finished_by(context: Context) -> Run | None:
    """The run that last trained in the folder, if it finished this very job."""
    trainers = (
        run for run in earlier_runs(context) if any(each.assessment.has_stepped for each in run.attempts)
    )
    if (other := next(trainers, None)) is None or other.outcome != "succeeded":
        return None
    start = context.run.attempts[-1].setup.start_point
    if start.checkpoint:
        has_its_results = start.checkpoint.stamp in other.written
    else:
        has_its_results = not other.written.isdisjoint(
            (context.list_folder(start.results) or Listing()).stamps
        )
    is_same_job = _what_was_asked(other) == _what_was_asked(context.journal.recorded)
    return other if has_its_results and is_same_job else None


def _what_was_asked(run: Run) -> tuple[object, ...]:
    return run.command, run.origin.cwd, list(run.supervisor.options.get("set", ())), kept_spec(run)
