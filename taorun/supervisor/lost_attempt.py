"""What an attempt did that outlived its supervisor, worked out from the files that it left."""

from contextlib import suppress
from pathlib import Path

from taorun.journal.events import Assessment, AttemptEnded, AttemptProgressed, FilesWritten
from taorun.journal.state import Attempt
from taorun.journal.store import Store
from taorun.retry.divergence import has_diverged, last_sound_epoch, last_sound_step
from taorun.retry.ownership import own_checkpoints, written_unwatched
from taorun.supervisor.activity import follow_status
from taorun.supervisor.context import Context
from taorun.supervisor.other_runs import ids_since
from taorun.supervisor.output import Output
from taorun.supervisor.verdict import finished_unwatched
from taorun.tao.status import Status


def settle_last_attempt(context: Context) -> None:
    """Records the files of a resumed run's last attempt, and how it fared, where those are not on record.

    It goes by `status.json`, since what the job printed after its supervisor died is lost.
    """
    # Another action just runs again. Nothing tells its output from one that the user has made since.
    if not (context.run.attempts and context.job.trains):
        return
    last = context.run.attempts[-1]
    status = follow_status(context.job, last.setup)
    status.update()
    # A container that taorun could not end has trained on since the attempt was recorded.
    has_run_on = bool(last.assessment.leftovers and context.run.current_attempts)
    if last.wrote is None or has_run_on:
        context.journal.record(FilesWritten(tuple(sorted(_files_of(context, last, status)))))
    if last.outcome == "lost" or has_run_on:
        _record_outcome(context, status)


def _files_of(context: Context, last: Attempt, status: Status) -> frozenset[str]:
    since = _ids_since(context)
    later = list(Store().readable(since))
    # Where another training has come between and left no list, nobody can tell whose a file is.
    is_mixed = len(later) < len(since) or (status.was_retrained and not later)
    if context.run.origin.newest_checkpoint_ns is not None and last.setup.found is None:
        return _files_of_older_record(context, is_mixed=is_mixed or bool(ids_since(context)))
    listing = context.list_folder(last.setup.start_point.results)
    return frozenset() if is_mixed else written_unwatched(last, listing, later)


def _ids_since(context: Context) -> list[str]:
    """The runs that have used the last attempt's folder since. A fresh folder is this run's alone."""
    return (
        ids_since(context)
        if context.run.attempts[-1].setup.start_point.results == context.job.results
        else []
    )


def _files_of_older_record(context: Context, *, is_mixed: bool) -> frozenset[str]:
    """Such a record tells only how new the newest checkpoint was when the run began."""
    run, stamps = context.run, set[str]()
    for results in {each.setup.start_point.results for each in run.attempts if each.wrote is None}:
        listing, is_typed = context.list_folder(results), results == context.job.results
        since = (run.origin.newest_checkpoint_ns or 0) if is_typed else 0
        if listing and not (is_typed and is_mixed):
            stamps |= {each.stamp for each in listing.files if each.written_ns > since}
    return frozenset(stamps)


def _record_outcome(context: Context, status: Status) -> None:
    last = context.run.attempts[-1]
    logged = Output(context.request.catalogue, context.note)  # only the log tells steps
    with suppress(OSError):
        logged.add(last.log, Path(last.log).read_bytes() if last.log else b"")
    logged.finish()
    losses = logged.scanner.epoch_losses | status.losses  # unet's records name no epoch
    saved = own_checkpoints(context.run, context.list_folders(), last.setup.start_point.results)
    has_saved = any(each.is_trained and each.stamp in (last.wrote or ()) for each in saved)
    has_stepped = status.steps > 0 or logged.has_stepped or has_saved
    # A later run may have removed the folder, and so left a `status.json` that is all its own.
    is_sole_writer = last.outcome == "lost" and not _ids_since(context) and bool(context.run.current_attempts)
    if has_diverged(losses):  # Keras networks save that epoch too, and report success
        epoch, step = (
            last_sound_epoch(losses, None),
            last_sound_step(losses, logged.scanner.finite_steps, None),
        )
        context.journal.record(AttemptProgressed(assessment=Assessment(sound_epoch=epoch, sound_step=step)))
    elif is_sole_writer and finished_unwatched(status, has_stepped=has_stepped):
        ended = AttemptEnded("succeeded", epoch=status.epoch, assessment=Assessment(verified=True))
        context.journal.record(ended)
        context.note(f"attempt {last.number} finished after taorun had died, as status.json shows")
