"""A job can outlive its supervisor and finish. Resuming must then not train it again."""

from taorun.attempt.files import StatusFiles, status_paths
from taorun.remedy.divergence import has_diverged, last_sound_epoch
from taorun.supervisor.context import Context
from taorun.supervisor.history import footing_of


def settle_unwatched_attempt(context: Context) -> None:
    """Goes by `status.json` alone, since the job's output is lost."""
    last = context.run.attempts[-1] if context.run.attempts else None
    if last is None or last.outcome != "lost":
        return
    paths = status_paths(context.job, footing_of(last, context.masker).results)
    status = StatusFiles(paths, last.state["status_sizes"])
    status.read()
    if has_diverged(status.losses):  # Keras networks save that epoch too, and report success
        context.journal.write(
            "attempt_progressed", state={"sound_epoch": last_sound_epoch(status.losses, None)}
        )
    # A later run in the same folder would have started anew, and its end is not this attempt's.
    elif status.finished and status.starts <= 1 and not status.was_interrupted:
        context.journal.write("attempt_ended", outcome="succeeded", state={"verified": True})
        context.note(f"attempt {last.number} finished after its supervisor was gone, as status.json shows")
