"""What the subcommands share."""

import argparse
import json
from typing import NoReturn

from taorun.cli import COMMANDS
from taorun.errors import UsageError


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
