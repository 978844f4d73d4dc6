"""What the subcommands share."""

import argparse
import json
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from taorun.config import Given, resolve_options, split_options
from taorun.errors import UsageError
from taorun.files import write_whole

COMMANDS = {
    "demo": ("[SCENARIO]", "see a retry, with no GPU, Docker or TAO"),
    "doctor": ("[--json] [COMMAND...]", "check this machine, and a job's spec and data"),
    "try": ("[--find-batch] COMMAND...", "run a few real steps in a scratch folder"),
    "status": ("[--json] [--watch]", "show the GPUs, what runs and what waits"),
    "runs": ("[--all] [--csv] [--json]", "list the runs: outcome, score and time"),
    "show": ("[--model] [RUN|SWEEP]", "show a run's attempts, failures and changes"),
    "compare": ("[--json] RUN RUN...", "show the settings that differ, and the scores"),
    "logs": ("[-f] [RUN]", "print or follow a run's output"),
    "cancel": ("[RUN|SWEEP]", "end a running job, script or sweep"),
    "resume": ("[OPTIONS] [RUN]", "resume a run from its last checkpoint"),
    "report": ("[-o FILE] [RUN...]", "write a page, or export for other tools"),
    "sweep": ("[OPTIONS] FILE", "run many trials and rank them"),
    "explain": ("[--json] LOG|-", "name the cause of a failure in any log"),
    "completion": ("bash|zsh", "print a script for tab completion"),
}
NAMING_HELP = "a name, an id or its first characters (default: the newest training)"


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        text = COMMANDS[command][1]
        super().__init__(
            prog=f"taorun {command}", description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
        )

    def add_run(self) -> None:
        self.add_argument("run", nargs="?", metavar="RUN", help=NAMING_HELP)

    def add_subject(self) -> None:
        self.add_argument(
            "subject",
            nargs="?",
            metavar="RUN|SWEEP",
            help=NAMING_HELP,
        )

    def add_formats(self, json_help: str, csv_help: str) -> None:
        formats = self.add_mutually_exclusive_group()
        formats.add_argument("--json", action="store_true", help=json_help)
        formats.add_argument("--csv", action="store_true", help=csv_help)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print JSON")

    def add_dry_run(self, given: Given) -> None:
        """Takes --dry-run here, or from wherever taorun's options come."""
        try:
            is_set = resolve_options(given).dry_run
        except UsageError:  # a broken config file is no reason to refuse to cancel a run
            is_set = given.get("dry_run", bool(os.environ.get("TAORUN_DRY_RUN")))
        self.add_argument(
            "--dry-run", action="store_true", default=is_set, help="only say what would be done"
        )

    def takes(self, word: str) -> bool:
        return word.partition("=")[0] in self._option_string_actions

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def split_flags(parser: Parser, words: Sequence[str]) -> tuple[argparse.Namespace, Given, list[str]]:
    """A subcommand's own flags and taorun's options, in any order, and the job's command after them."""
    own: list[str] = []
    given, rest = split_options(words, until=parser.takes)
    while rest and parser.takes(rest[0]):
        count = 2 if rest[0] in ("-o", "--output") else 1
        own += rest[:count]
        more, rest = split_options(rest[count:], until=parser.takes)
        given |= more
    return parser.parse_args(own), given, rest[rest[:1] == ["--"] :]


def write_file(name: str, text: str) -> Path:
    """Writes what -o has named, in UTF-8 whatever the locale: a page says that it is."""
    try:
        write_whole(Path(name), text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror}; name another file with -o") from None
    return Path(name).absolute()


def progress_bar(items: Collection[Any], title: str) -> Iterable[Any]:
    from tqdm import tqdm  # each step of a script would pay for it

    return tqdm(items, title, leave=False, unit=" files", delay=0.5, disable=None)  # only on a terminal


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say(text: str) -> None:
    """Prints one of taorun's own messages, after whatever has gone to standard output."""
    with suppress(OSError):
        sys.stdout.flush()
    print(f"taorun: {text}", file=sys.stderr)
