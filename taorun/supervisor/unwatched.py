"""A job can outlive its supervisor and finish. Resuming must then not train it again."""

from contextlib import suppress
from pathlib import Path

from taorun.attempt.files import StatusFiles, status_paths
from taorun.attempt.output import Output
from taorun.remedy.divergence import has_diverged, last_sound_epoch, last_sound_step
from taorun.supervisor.context import Context
from taorun.supervisor.history import footing_of


def settle_unwatched_attempt(context: Context) -> None:
    """Goes by `status.json`, since what the job printed after its supervisor died is lost."""
    last = context.run.attempts[-1] if context.run.attempts else None
    if last is None or last.outcome != "lost":
        return
    paths = status_paths(context.job, footing_of(last, context.masker).results)
    status = StatusFiles(paths, last.state["status_sizes"])
    status.read()
    logged = _scan_log(context, last.log)  # only the log tells steps
    losses = status.losses or logged.losses  # unet's records name no epoch
    if has_diverged(losses):  # Keras networks save that epoch too, and report success
        sound = {
            "sound_epoch": last_sound_epoch(losses, None),
            "sound_step": last_sound_step(losses, logged.finite_steps, None),
        }
        context.journal.write("attempt_progressed", state=sound)
    # A later run in the same folder would have started anew, and its end is not this attempt's.
    elif status.finished and status.starts <= 1 and not status.was_interrupted:
        context.journal.write("attempt_ended", outcome="succeeded", state={"verified": True})
        context.note(f"attempt {last.number} finished after its supervisor was gone, as status.json shows")


def _scan_log(context: Context, path: str | None) -> Output:
    output = Output(context.catalogue, log=lambda _: None, note=context.note)
    output.start_scanning()
    with suppress(OSError):
        output.add(path, Path(path).read_bytes() if path else b"")
    output.finish()
    return output
