"""The `taorun` command. Each subcommand has a module here; job.py takes every other word."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Sequence

from taorun.cli import (
    cancel,
    compare,
    completion,
    demo,
    doctor,
    explain,
    job,
    logs,
    report,
    resume,
    runs,
    show,
    status,
    sweep,
    try_job,
)
from taorun.cli.common import say
from taorun.cli.help import help_text, meant_command, network_hint
from taorun.config import Given, split_options
from taorun.errors import UsageError
from taorun.host.worker import undo_locale_coercion
from taorun.scripts.channel import enclosing_script
from taorun.version import __version__

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SUBCOMMANDS = {
    "demo": demo.main,
    "doctor": doctor.main,
    "try": try_job.main,
    "status": status.main,
    "runs": runs.main,
    "show": show.main,
    "compare": compare.main,
    "logs": logs.main,
    "cancel": cancel.main,
    "resume": resume.main,
    "report": report.main,
    "sweep": sweep.main,
    "explain": explain.main,
    "completion": completion.main,
}


def main() -> int:
    return run_command(_dispatch)


def run_command(command: Callable[[Sequence[str]], int]) -> int:
    """Runs a command on this process's arguments, and turns its errors into an exit status."""
    _fill_closed_streams()
    undo_locale_coercion()
    status = _run(command, sys.argv[1:])
    # The outcome is on record. A signal during the interpreter's exit must not replace the status.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    return status


def _run(command: Callable[[Sequence[str]], int], argv: Sequence[str]) -> int:
    try:
        status = command(argv)
        sys.stdout.flush()
    except UsageError as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # `taorun runs | head`
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _discard_output()
        say(f"cannot write {error.filename or 'the output'}: {error.strerror}")
        return 1
    return status


def _discard_output() -> None:
    """Drops what standard output would not take. Python would try again as it exits, with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _dispatch(argv: Sequence[str]) -> int:
    enclosing_script()  # no command of taorun's may meet a script's shims
    given, words = split_options(argv)
    first = words[0] if words else None
    if first in ("-h", "--help"):
        print(help_text(words[1:]))
        return 0
    if first == "--version":
        print(f"taorun {__version__}")
        return 0
    if words in ([], ["--"]):
        raise UsageError("give a TAO command, as in taorun ssd train -e SPEC -r RESULTS; see taorun --help")
    if first not in _SUBCOMMANDS:
        return _run_job(words, given)
    return _SUBCOMMANDS[words[0]](words[1:], given)


def _run_job(words: list[str], given: Given) -> int:
    if words[0] == "--":
        return job.main(words[1:], given)
    if command := meant_command(words):
        raise UsageError(f'there is no command "{words[0]}"; did you mean {command}? (-- sends it to TAO)')
    hint = network_hint(words)
    try:
        status = job.main(words, given)
    except UsageError as error:
        raise UsageError(f"{error}. {hint}" if hint else str(error)) from None
    if hint and status:
        say(hint)
    return status


def _fill_closed_streams() -> None:
    """Opens any closed standard stream. Else the next file opened would get the job's output."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # under cron's locale, a log's quotes are no reason to fail
