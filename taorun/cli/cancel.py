"""`taorun cancel`: ends a run or a sweep, or what a lost run has left running."""

import os
import signal
from collections.abc import Sequence
from contextlib import closing

from taorun.cli.common import Parser, say
from taorun.config import Given
from taorun.errors import UsageError
from taorun.journal.events import RunEnded
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.sweep import Ranking
from taorun.journal.writer import Journal
from taorun.masking import Masker
from taorun.records.find import find_run_or_sweep
from taorun.report.wording import outcome
from taorun.scripts.leftovers import end_leftovers, find_leftovers
from taorun.supervisor.cancel import ask_supervisor
from taorun.sweeps.detach import cancel_sweep


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("cancel")
    parser.add_subject()
    parser.epilog = (
        "The job gets time to finish its checkpoint, and is then ended with its container. "
        "taorun resume continues it later."
    )
    parser.add_dry_run(given)
    arguments, store = parser.parse_args(words), Store()
    if isinstance(run := find_run_or_sweep(arguments.subject), Ranking):
        return _cancel_sweep(run, is_dry_run=arguments.dry_run)
    was = run.outcome
    if was in ("running", "lost"):
        _require_this_host(run)
    if arguments.dry_run:
        is_open = was in ("running", "lost") or find_leftovers(run)
        say(f"run {run.id} {'would be cancelled' if is_open else f'had already ended ({outcome(was)})'}")
        return 0
    if was == "running":
        run = ask_supervisor(store, run)
    left = ["its supervisor"] if run.outcome == "running" else end_leftovers(run)
    if left:
        say(f"could not end {', '.join(left)} of run {run.id}")
        return 1
    if run.outcome == "lost":
        with closing(Journal(run.folder, Masker())) as journal:
            journal.take_over()
            journal.see_steps(store.steps(run.id))
            journal.record(RunEnded("cancelled", exit_status=128 + signal.SIGTERM))
    told = (
        "is cancelled" if run.outcome == "cancelled" != was else f"had already ended ({outcome(run.outcome)})"
    )
    say(f"run {run.id} {told}")
    return 0


def _cancel_sweep(sweep: Ranking, *, is_dry_run: bool) -> int:
    if sweep.outcome != "running":
        say(f"sweep {sweep.id} had already ended ({outcome(sweep.outcome)})")
    elif is_dry_run:
        say(f"sweep {sweep.id} would be cancelled")
    elif cancel_sweep(sweep.id).outcome == "running":
        say(f"could not end sweep {sweep.id}")
        return 1
    else:
        say(f"sweep {sweep.id} is cancelled; run it again to continue it")
    return 0


def _require_this_host(run: Run) -> None:
    if run.supervisor.host != os.uname().nodename:
        raise UsageError(f"run {run.id} was started on {run.supervisor.host}; cancel it on that machine")
