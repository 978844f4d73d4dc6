"""A sweep in the background: starting it there, and cancelling it from another shell."""

import os
import time
from contextlib import closing
from functools import partial

from msgspec import structs

from taorun.errors import UsageError
from taorun.host.processes import terminate_holder
from taorun.host.worker import Send, Worker
from taorun.journal.file import JOURNAL
from taorun.journal.sweep import Ranking, SweepJournal
from taorun.options import Options
from taorun.schedule.line_file import is_live
from taorun.sweeps.definition import Definition
from taorun.sweeps.ranking import rank
from taorun.sweeps.start import Placement, run_sweep

_TIME_TO_END = 330.0  # the most that a sweep gives its trials


def run_sweep_detached(definition: Definition, options: Options, placement: Placement) -> str:
    """Returns the sweep's id once it has started. A refusal is raised here."""
    work = partial(_run_and_report_start, definition, structs.replace(options, detach=False), placement)
    with closing(Worker(work, detached=True)) as worker:
        while True:
            has_ended = worker.has_ended
            for message in worker.messages():
                if isinstance(message, Exception):
                    raise message
                return str(message)
            if has_ended:
                raise UsageError("the detached sweep ended before it started a trial")
            time.sleep(0.02)


def cancel_sweep(sweep_id: str) -> Ranking:
    """Ends a running sweep as Ctrl-C does, and returns it as it then stands: `running` if it goes on."""
    journal, deadline = SweepJournal(sweep_id), time.monotonic() + _TIME_TO_END
    if journal.outcome == "running":
        _signal(journal)
        while is_live(journal.folder) and time.monotonic() < deadline:
            time.sleep(0.1)
    return rank(SweepJournal(sweep_id))


def _run_and_report_start(definition: Definition, options: Options, placement: Placement, send: Send) -> None:
    run_sweep(definition, options, placement, on_start=send)


def _signal(journal: SweepJournal) -> None:
    pid, host = journal.definition.pid, journal.definition.host
    if host not in ("", os.uname().nodename):
        raise UsageError(f"sweep {journal.id} was started on {host}; cancel it on that machine")
    try:
        if not terminate_holder(pid, journal.folder / JOURNAL) and is_live(journal.folder):
            raise UsageError(f"cannot find the process of sweep {journal.id}; end it with Ctrl-C")
    except PermissionError:
        raise UsageError(f"sweep {journal.id} belongs to another user") from None
