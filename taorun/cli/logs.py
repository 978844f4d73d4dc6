"""`taorun logs`: prints or follows a run's output."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from taorun.cli.common import Parser, say
from taorun.config import Given
from taorun.errors import UsageError
from taorun.files import is_locked
from taorun.journal.file import JOURNAL
from taorun.journal.log import follow
from taorun.journal.state import Attempt, Run
from taorun.journal.steps import main_step
from taorun.journal.store import SCRIPT_LOG, Store
from taorun.report.summary import retry_notice, summary

_POLL = 0.2


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("logs")
    parser.add_argument(
        "-f",
        "--follow",
        action="store_true",
        help="keep printing new output, across retries, until the run ends",
    )
    parser.add_argument(
        "--attempt",
        type=int,
        metavar="N",
        help="print attempt N; with -f, start there (default: the last attempt)",
    )
    parser.add_run()
    arguments = parser.parse_args(words)
    store = Store()
    run = store.find(arguments.run)
    if run.is_script and arguments.attempt is None and run.supervisor is run.origin:
        return _print_script(store, run, keep_following=arguments.follow)
    if run.is_script:  # a resume runs one step alone, outside the script's log
        resumed = (step for step in run.steps if step.supervisor.pid == run.supervisor.pid)
        run = next(resumed, main_step(run.steps) or run)
    if arguments.attempt is not None and not 1 <= arguments.attempt <= len(run.attempts):
        parser.error(
            f"run {run.id} has " + (f"attempts 1 to {len(run.attempts)}" if run.attempts else "no attempt")
        )
    index = (arguments.attempt or len(run.attempts) or 1) - 1
    if not arguments.follow:
        if run.attempts:
            _print(store, run.id, run.attempts[index], keep_following=False)
        return 0
    while index < len(run.attempts) or run.outcome == "running":
        if index < len(run.attempts):
            if index:
                say(retry_notice(*run.attempts[index - 1 : index + 1]))
            try:
                _print(store, run.id, run.attempts[index], keep_following=True)
            except UsageError as error:  # the disk may have room again for the next
                say(str(error))
            index += 1
        else:
            time.sleep(_POLL)
        run = store.read(run.id)
    say(summary(run))
    return 0


def _print_script(store: Store, run: Run, *, keep_following: bool) -> int:
    def is_growing() -> bool:
        time.sleep(_POLL * keep_following)
        return keep_following and is_locked(run.folder / JOURNAL)

    log = run.folder / SCRIPT_LOG
    while not log.is_file() and is_growing():
        pass
    if not log.is_file():
        raise UsageError(f"run {run.id} has no log")
    _copy(log, is_growing)
    if keep_following:
        say(summary(store.read(run.id)))
    return 0


def _print(store: Store, run_id: str, attempt: Attempt, *, keep_following: bool) -> None:
    def is_growing() -> bool:
        if not keep_following or attempt.outcome != "running":
            return False
        time.sleep(_POLL)
        return store.read(run_id).attempts[attempt.number - 1].outcome == "running"

    if attempt.log is None or not Path(attempt.log).is_file():
        raise UsageError(f"attempt {attempt.number} of run {run_id} has no log")
    _copy(Path(attempt.log), is_growing)


def _copy(log: Path, is_growing: Callable[[], bool]) -> None:
    for data in follow(log, is_growing):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
