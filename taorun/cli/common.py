"""What the subcommands share."""

import argparse
import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from taorun.cli import COMMANDS
from taorun.errors import UsageError
from taorun.options import Options

if TYPE_CHECKING:
    from taorun.diagnose import Catalogue
    from taorun.tao.command import Command


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        text = COMMANDS[command][1]
        super().__init__(
            prog=f"taorun {command}", description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
        )

    def add_run(self) -> None:
        self.add_argument(
            "run", nargs="?", metavar="RUN", help="an id, its start or a name (default: the newest)"
        )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print JSON")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def catalogue_for(options: Options) -> "Catalogue":
    from taorun.diagnose import SignatureError, load_catalogue, parse_user_signatures

    try:
        return load_catalogue(
            [each for tables, path in options.signatures for each in parse_user_signatures(tables, path)]
        )
    except SignatureError as error:
        raise UsageError(str(error)) from None


def parse_here(words: Sequence[str]) -> "Command":
    from taorun.host.surroundings import ask_grammar, working_folder
    from taorun.tao.command import parse_command
    from taorun.tao.site import Site

    return parse_command(words, Site(dict(os.environ), working_folder()), ask_grammar)
