"""`taorun resume`: resumes a run that failed, gave up, was cancelled or was lost."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from getpass import getpass

from taorun.cli.common import Parser
from taorun.cli.help import options_text
from taorun.cli.job import supervise
from taorun.config import Given, split_options
from taorun.errors import UsageError
from taorun.journal.store import Store
from taorun.options import OPTIONS
from taorun.scripts.resume import resume_request

_ONLY_FOR_A_NEW_RUN = ("name", "reuse", "skip_finished")
_ABOUT_OPTIONS = """\
The run keeps the options that it had, except --notify, --on-event and --detach.
Any of these can be given anew, as in taorun resume --set epochs=120:
"""


def main(words: Sequence[str], given: Given) -> int:
    more, words = split_options(words)
    parser = _parser()
    arguments, later = parser.parse_known_args(words[:1])
    after, extra = split_options([*later, *words[1:]])
    if extra:
        parser.parse_known_args(extra[:1])  # it may be --help
        parser.error(f"unexpected {extra[0]}")
    return supervise(resume_request(Store().find(arguments.run), {**given, **more, **after}, _ask_secret))


def _parser() -> Parser:
    parser = Parser("resume")
    parser.usage = "taorun resume [OPTIONS] [RUN]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    options = (each for each in OPTIONS if each.key not in _ONLY_FOR_A_NEW_RUN)
    parser.epilog = f"{_ABOUT_OPTIONS}\n{options_text(options)}"
    parser.add_run()
    return parser


def _ask_secret(name: str) -> str:
    if value := os.environ.get(f"TAORUN_{name}") or os.environ.get(name):
        return value
    with suppress(EOFError):
        if sys.stdin.isatty() and (
            value := getpass(f"taorun: keys are never stored, so type {name} again: ")
        ):
            return value
    raise UsageError(f"keys are never stored; set {name} or TAORUN_{name} in the environment")
