"""Supervises in another process: for `--detach`, and under a notebook that would kill taorun too soon."""

import time
from contextlib import closing
from functools import partial
from typing import Any

from taorun.errors import UsageError
from taorun.host.signals import Signals
from taorun.host.worker import Send, Worker
from taorun.journal.events import AttemptStarted, Noted, RunEnded, RunEvent, RunResumed, RunStarted
from taorun.journal.writer import Journal
from taorun.supervisor.loop import supervise
from taorun.supervisor.request import RunRequest


def supervise_detached(request: RunRequest) -> list[str]:
    """Returns once the job is starting, with what taorun has said so far. A refusal is raised here."""
    with closing(Worker(partial(_supervise_and_report_start, request), detached=True)) as worker:
        while True:
            has_ended = worker.has_ended
            if (notes := _answer(worker)) is not None:
                return list(notes)
            if has_ended:
                raise UsageError("the detached supervisor ended before it started the job")
            time.sleep(0.02)


def supervise_in_child(request: RunRequest) -> int:
    """Supervises in a process that outlives this one for long enough to clean up. Returns its exit status.

    A notebook's interrupt sends `!taorun` a Ctrl-C, then SIGKILL in half a second: too soon for a container.
    """
    work = partial(_supervise_and_report_end, request)
    with Signals() as signals, closing(Worker(work, output=None)) as worker:
        has_passed_on = False
        while not worker.has_ended:
            if signals.cancelled_by and not has_passed_on:
                has_passed_on = True
                worker.cancel(signals.cancelled_by)
            signals.wait(1, [])
            signals.take()
        exit_status: int | None = _answer(worker)
        return 128 - worker.process.returncode if exit_status is None else exit_status


def _supervise_and_report_start(request: RunRequest, send: Send) -> None:
    notes: list[str] = []

    def listen(event: RunEvent, journal: Journal) -> None:
        if isinstance(event, RunStarted | RunResumed) and not journal.is_on_disk:
            raise UsageError(
                f"--detach needs a record, and {journal.folder} cannot be written; set TAORUN_HOME"
            )
        if isinstance(event, Noted):
            notes.append(event.text)
        elif isinstance(event, AttemptStarted | RunEnded):
            send(notes)

    supervise(request, [listen])


def _supervise_and_report_end(request: RunRequest, send: Send) -> None:
    send(supervise(request).exit_status)


def _answer(worker: Worker) -> Any:
    """The worker's first message, if it has sent one. An error is raised."""
    answer = next(iter(worker.messages()), None)
    if isinstance(answer, Exception):
        raise answer
    return answer
