"""The `taorun` command. Each subcommand is a module here, imported on use."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from taorun import __version__
from taorun.errors import UsageError
from taorun.options import OPTIONS, split_options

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
}
_INTRODUCTION = """\
Type taorun where you typed tao. It retries known failures, and tells what it changed.

  taorun yolo_v4_tiny train -e SPEC -r RESULTS -k KEY --gpus 1

  taorun [OPTIONS] [model] NET train ...
  taorun [OPTIONS] docker run ... IMAGE NET train ...
  taorun [--] ANY_OTHER_TAO_COMMAND
"""


def main(argv: Sequence[str] | None = None) -> int:
    _fill_closed_streams()
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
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
        print(_help())
        return 0
    if first == "--version":
        print(f"taorun {__version__}")
        return 0
    if words in ([], ["--"]):
        raise UsageError("give a TAO command, as in taorun ssd train -e SPEC -r RESULTS; see taorun --help")
    module, rest = (first, words[1:]) if first in COMMANDS else ("job", words[first == "--" :])
    status: int = import_module(f"taorun.cli.{module}").main(rest, given)
    sys.stdout.flush()
    return status


def _help() -> str:
    commands = [f"  {f'{name} {usage}':<30}{text}" for name, (usage, text) in COMMANDS.items()]
    options = [f"  {f'{each.flag} {each.metavar}':<30}{each.help}" for each in OPTIONS]
    return "\n".join([_INTRODUCTION, "commands:", *commands, "", "options (or TAORUN_<OPTION>):", *options])


def _fill_closed_streams() -> None:
    """Otherwise the next file opened would become standard output, and get the job's bytes."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # under cron's locale, a log's quotes are no reason to fail
