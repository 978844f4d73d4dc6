"""`taorun cancel`."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from taorun.cli.common import Parser
from taorun.errors import UsageError
from taorun.host.processes import has_open
from taorun.masking import Masker
from taorun.options import Given
from taorun.record.journal import Journal
from taorun.record.run import Run
from taorun.record.store import JOURNAL, Store
from taorun.supervisor.leftovers import end_leftovers

_TIME_TO_END = 120.0


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("cancel")
    parser.add_run()
    store = Store()
    run = store.find(parser.parse_args(words).run)
    was = run.outcome
    if was in ("running", "lost"):
        require_this_host(run)
    if was == "running":
        run = _ask_supervisor(store, run)
    left = ["its supervisor"] if run.outcome == "running" else end_leftovers(run)
    if left:
        print(f"taorun: could not end {', '.join(left)} of run {run.id}", file=sys.stderr)
        return 1
    if run.outcome == "lost":
        with closing(Journal(run, store.folder(run.id), Masker())) as journal:
            journal.take_over()
            journal.write("run_ended", outcome="cancelled", exit_status=128 + signal.SIGTERM)
    told = "is cancelled" if run.outcome == "cancelled" != was else f"had already ended ({run.outcome})"
    print(f"taorun: run {run.id} {told}", file=sys.stderr)
    return 0


def require_this_host(run: Run) -> None:
    if run.state["host"] != os.uname().nodename:
        raise UsageError(f"run {run.id} was started on {run.state['host']}; give this command there")


def _ask_supervisor(store: Store, run: Run) -> Run:
    asked, deadline = None, time.monotonic() + _TIME_TO_END
    while run.outcome == "running" and time.monotonic() < deadline:
        if run.state["pid"] != asked and _signal_supervisor(store, run):
            asked = run.state["pid"]
        time.sleep(0.1)
        run = store.read(run.id)
    return run


def _signal_supervisor(store: Store, run: Run) -> bool:
    """A lost run looks alive while a resume or a cancel holds its lock, and its pid may be a stranger's."""
    pid = run.state["pid"]
    try:
        if not has_open(pid, store.folder(run.id) / JOURNAL):
            return False
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)  # it may be under Ctrl-Z
    except PermissionError:
        raise UsageError(f"run {run.id} belongs to another user") from None
    return True
