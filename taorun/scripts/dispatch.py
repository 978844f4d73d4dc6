"""Sends a request on its way: as a script, as a script's step, or as a job of its own."""

from collections.abc import Sequence
from dataclasses import replace

from taorun.config import Given, resolve_options
from taorun.journal.state import Run
from taorun.journal.writer import Listener
from taorun.scripts.channel import enclosing_script
from taorun.scripts.finished import FinishedJob
from taorun.scripts.resume import resume_step
from taorun.scripts.script import supervise_script
from taorun.scripts.step import step_options, supervise_step
from taorun.supervisor.loop import supervise
from taorun.supervisor.request import RunRequest


def new_request(words: Sequence[str], given: Given, *, is_complete: bool = False) -> RunRequest:
    """The request for these words and options. Inside a script, a job also gets the script's options."""
    parent = enclosing_script()
    request = RunRequest(tuple(words), resolve_options(given), is_complete=is_complete)
    if parent is None or request.runs_script or "detach" in given:
        return request
    return replace(request, options=step_options(parent, given, trains=request.command.trains))


def dispatch(request: RunRequest, listeners: Sequence[Listener] = ()) -> Run:
    """Supervises a script or a job to its end, and returns its record."""
    parent = enclosing_script()
    if request.runs_script:
        return supervise_script(request, listeners)
    if request.script_id:
        return resume_step(request.script_id, request, listeners)
    if parent and not request.is_resumed:
        return supervise_step(parent, replace(request, words=request.command.argv), listeners)
    return supervise(request, [*listeners, FinishedJob(request).listener(request)])
