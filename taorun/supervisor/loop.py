"""`supervise`: observe, decide, act, until the decision is to stop."""

import time
from collections.abc import Sequence

from taorun.journal.state import Run
from taorun.journal.writer import Listener
from taorun.retry.decide import Start, Stop, Wait, decide
from taorun.retry.facts import Facts
from taorun.schedule.gpus import crowded_among
from taorun.supervisor.attempt import run_attempt
from taorun.supervisor.context import Context
from taorun.supervisor.finish import finish_run
from taorun.supervisor.remembered_limits import recall_limits
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start import open_run
from taorun.tao.checkpoints import Listing
from taorun.tao.folders import new_subfolder


def supervise(request: RunRequest, listeners: Sequence[Listener] = ()) -> Run:
    """Runs a training until it finishes or no remedy is left, and returns its record.

    Raises UsageError only before a job has started.
    """
    with open_run(request, listeners) as context:
        while True:
            match decide(context.run, context.job, _observe(context), request.options):
                case Start() as start:
                    run_attempt(context, start)
                case Wait() as wait:
                    _wait(context, wait)
                case Stop() as stop:
                    return finish_run(context, stop)


def _observe(context: Context) -> Facts:
    gpus, folders = context.read_gpus(), context.list_folders()
    remembered = recall_limits(context)
    taken = (folders.get(context.job.results) or Listing()).subfolders
    return Facts(
        is_cancelled=context.console.signals.cancelled_by is not None,
        is_out_of_time=context.time_left <= 0,
        waited=time.monotonic() - context.last_attempt_ended,
        gpus=tuple(gpus),
        crowded=crowded_among(gpus),
        gpu_bytes=max((gpu.total_mib or 0 for gpu in gpus.values()), default=0) << 20 or None,
        folders=folders,
        fresh_folder=new_subfolder(context.job, "retry", len(context.run.attempts) + 1, taken),
        uncopyable=context.uncopyable,
        script_removes_files=context.request.command.info.removes_files,
        limits=remembered.too_much,
        found_batch=remembered.found_batch,
    )


def _wait(context: Context, wait: Wait) -> None:
    seconds = min(wait.seconds, context.time_left)
    if not wait.for_gpus:
        if round(wait.seconds):
            context.console.say(f"waiting {wait.seconds:.0f} s before the next attempt")
        context.console.wait(seconds)
        return
    gpus, crowded = ", ".join(map(str, wait.for_gpus)), crowded_among(context.read_gpus())
    context.note(
        f"another process holds much of GPU {gpus}; waiting up to {wait.seconds:.0f} s for it to leave"
    )
    context.console.wait(seconds, until=lambda: crowded_among(context.read_gpus()) != crowded, every=1)
