"""The `taorun` command. Each subcommand is a module here, imported on use."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from taorun import __version__
from taorun.errors import UsageError
from taorun.options import Given, split_options

COMMANDS = {
    "demo": ("[SCENARIO]", "watch it work, with no GPU, Docker or TAO"),
    "doctor": ("[--json] [COMMAND...]", "check this machine and a job before the night"),
    "runs": ("[--json] [--prune]", "list the runs"),
    "show": ("[--json] [RUN]", "tell what happened in one"),
    "logs": ("[-f] [RUN]", "print or follow its output"),
    "cancel": ("[RUN]", "end it"),
    "resume": ("[OPTIONS] [RUN]", "go on with it"),
    "report": ("[-o FILE] [RUN|SWEEP]", "write a page about it, or --markdown"),
    "sweep": ("[OPTIONS] FILE", "run many trials and rank them"),
    "explain": ("[--json] LOG|-", "name the cause of a failure in any log"),
    "completion": ("bash|zsh", "print a script for tab completion"),
}


def main() -> int:
    _put_off_garbage_collection()
    _fill_closed_streams()
    _undo_locale_coercion()
    status = _run(sys.argv[1:])
    # The outcome is on record. A signal during the interpreter's exit must not replace the status.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    return status


def _run(argv: Sequence[str]) -> int:
    try:
        return _dispatch(argv)
    except UsageError as error:
        print(f"taorun: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # `taorun runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE


def _dispatch(argv: Sequence[str]) -> int:
    given, words = split_options(argv)
    first = words[0] if words else None
    if first in ("-h", "--help"):
        from taorun.cli.help import help_text

        print(help_text(words[1:]))
        return 0
    if first == "--version":
        print(f"taorun {__version__}")
        return 0
    if words in ([], ["--"]):
        raise UsageError("give a TAO command, as in taorun ssd train -e SPEC -r RESULTS; see taorun --help")
    if first not in COMMANDS:
        return _run_job(words, given)
    status: int = import_module(f"taorun.cli.{first}").main(words[1:], given)
    sys.stdout.flush()
    return status


def _run_job(words: list[str], given: Given) -> int:
    from taorun.cli import help, job

    if words[0] == "--":
        return job.main(words[1:], given)
    if command := help.meant_command(words):
        raise UsageError(f'there is no command "{words[0]}"; did you mean {command}? (-- sends it to TAO)')
    hint = help.network_hint(words)
    try:
        status = job.main(words, given)
    except UsageError as error:
        raise UsageError(f"{error}. {hint}" if hint else str(error)) from None
    if hint and status:
        print(f"taorun: {hint}", file=sys.stderr)
    return status


def _put_off_garbage_collection() -> None:
    """Only the first. Imports leave little garbage, and looking for it took a twentieth of a start."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(*usual))


def _undo_locale_coercion() -> None:
    """Under the C locale, as in cron and most containers, Python sets LC_CTYPE. The job must not get that."""
    with suppress(OSError), open("/proc/self/environ", "rb") as inherited:  # noqa: PTH123
        values = [entry[9:] for entry in inherited.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        if values:
            os.environb[b"LC_CTYPE"] = values[0]
        else:
            os.environ.pop("LC_CTYPE", None)


def _fill_closed_streams() -> None:
    """Otherwise the next file opened would become standard output, and get the job's bytes."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # under cron's locale, a log's quotes are no reason to fail
