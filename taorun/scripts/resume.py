"""`taorun resume` of a script: its first unfinished step goes on alone. No script can begin midway."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from msgspec import structs

from taorun.config import Given
from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.signals import Signals
from taorun.journal.events import AttemptStarted, RunEnded, RunEvent, RunResumed, StepRetried, Supervisor
from taorun.journal.state import Run, abandoned
from taorun.journal.steps import step_number
from taorun.journal.store import Store
from taorun.journal.writer import Journal, Listener
from taorun.report.script_summary import rest_of_script, step_title
from taorun.report.summary import summary
from taorun.scripts.finished import FinishedJob
from taorun.scripts.leftovers import end_leftovers
from taorun.supervisor import resume
from taorun.supervisor.loop import supervise
from taorun.supervisor.notifier import Notifier
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start import this_supervisor


def resume_request(run: Run, given: Given, ask_secret: Callable[[str], str]) -> RunRequest:
    """The request that goes on with a job, with one step, or with a script's first unfinished step."""
    if run.is_script:
        if run.outcome == "running":
            raise UsageError(f"run {run.id} is still running")
        step = next((each for each in run.steps if each.outcome != "succeeded"), None)
        if step is None and run.outcome == "succeeded" and not run.reason:
            raise UsageError(f"run {run.id} has finished")
        if step is None:
            raise UsageError(f"no step of run {run.id} is unfinished; run the rest by {rest_of_script(run)}")
        # A step that has outlived the script's supervisor is ended only once the key is known to be right.
        run, given = abandoned(step), {"max_time": run.origin.options.get("max_time"), **given}
    return resume.resume_request(run, given, ask_secret)


def resume_step(script_id: str, request: RunRequest, listeners: Sequence[Listener] = ()) -> Run:
    """Supervises the step to its end, as the supervisor of its script too. Returns the script's record."""
    store, notifier = Store(), Notifier(request.options)
    with closing(
        Journal(store.folder(script_id), request.masker, listeners=[*listeners, notifier.notify])
    ) as script:
        script.take_over()
        if left := end_leftovers(script.state):
            raise UsageError(f"could not end {', '.join(left)}, which run {script_id} left running")

        def listen(event: RunEvent, step: Journal) -> None:
            if isinstance(event, RunResumed):
                script.record(RunResumed(Supervisor(**this_supervisor(request))))
            elif isinstance(event, AttemptStarted) and event.number > 1:
                script.see_steps(store.steps(script_id))
                script.record(StepRetried(step_number(request.id), event.number))

        silent = replace(request, options=structs.replace(request.options, notify=(), on_event=None))
        step = supervise(silent, [listen, FinishedJob(request).listener(request)])
        script.see_steps(store.steps(script_id))
        script.record(_ending(script.recorded, step))
        with Signals() as signals, closing(Console(signals, request.masker.text)) as console:
            console.say(summary(script.recorded))
            notifier.finish(console)
        return script.recorded


def _ending(script: Run, step: Run) -> RunEnded:
    """The exit status is the step's, so that `taorun resume && ...` can go on."""
    if step.outcome != "succeeded":
        return RunEnded(step.outcome, step.exit_status, f"{step_title(step)} did not finish")
    if failed := next((each for each in script.steps if each.outcome != "succeeded"), None):
        return RunEnded("stopped", 0, f"{step_title(failed)} did not finish")
    return RunEnded(
        "succeeded", 0, f"{step_title(step)} was resumed alone, and no later command has run since"
    )
