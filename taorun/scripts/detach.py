"""Supervises in another process: for `--detach`, and under a notebook that would kill taorun too soon."""

import time
from contextlib import closing
from functools import partial

from taorun.errors import UsageError
from taorun.host.worker import Send, Worker
from taorun.journal.events import (
    AttemptStarted,
    Checked,
    Noted,
    RunEnded,
    RunEvent,
    RunResumed,
    RunStarted,
    Waited,
)
from taorun.journal.writer import Journal
from taorun.scripts.dispatch import dispatch
from taorun.supervisor.background import messages_of, run_in_child
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start_checks import PATIENCE

_UNCHECKED = "the checks are still reading the data; taorun show will have their findings"


def supervise_detached(request: RunRequest) -> list[str]:
    """Returns what taorun has said once the job is starting, and checked. A refusal is raised here."""
    deadline, events = time.monotonic() + PATIENCE, []
    is_script = request.runs_script or request.script_id is not None
    with closing(Worker(partial(_supervise_and_report_start, request), detached=True)) as worker:
        while True:
            has_ended = worker.has_ended
            events += messages_of(worker)
            if events and is_script:  # its steps are checked as they come
                return []
            is_checked = has_ended or any(map(_ends_checks, events))
            if any(map(_is_start, events)) and (is_checked or time.monotonic() > deadline):
                notes = [each.text for each in events if isinstance(each, Noted)]
                return notes if is_checked else [*notes, _UNCHECKED]
            if has_ended:
                raise UsageError("the detached supervisor ended before it started the job")
            time.sleep(0.02)


def supervise_in_child(request: RunRequest) -> int:
    """A notebook's interrupt follows Ctrl-C with SIGKILL in half a second: too soon for a container."""
    return run_in_child(partial(_supervise_and_report_end, request))


def _supervise_and_report_start(request: RunRequest, send: Send) -> None:
    has_started = is_checked = False

    def listen(event: RunEvent, journal: Journal) -> None:
        nonlocal has_started, is_checked
        if isinstance(event, RunStarted | RunResumed) and not journal.is_on_disk:
            raise UsageError(
                f"--detach needs a record, and {journal.folder} cannot be written; set TAORUN_HOME"
            )
        if not (has_started and is_checked):
            send(event)
        has_started, is_checked = has_started or _is_start(event), is_checked or _ends_checks(event)

    dispatch(request, [listen])


def _is_start(event: RunEvent) -> bool:
    return isinstance(event, AttemptStarted | Waited | RunEnded)


def _ends_checks(event: RunEvent) -> bool:
    return isinstance(event, Checked) and event.is_last


def _supervise_and_report_end(request: RunRequest, send: Send) -> None:
    send(dispatch(request).exit_status)
