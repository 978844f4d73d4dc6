"""`taorun doctor`: checks the machine, and a job if one is given."""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import takewhile

from taorun.cli.common import Parser, print_json
from taorun.config import Given, resolve_options, split_options
from taorun.doctor.checks import check_everything
from taorun.errors import UsageError
from taorun.findings import Finding
from taorun.masking import Masker, Secret
from taorun.report.wording import plain
from taorun.runtime.command import Command, parse_command, this_host
from taorun.runtime.shell import assignments
from taorun.tao.site import Site


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("doctor")
    parser.add_json()
    parser.add_argument("COMMAND", nargs=argparse.REMAINDER, help="what you would type after taorun")
    own = list(takewhile(lambda word: word in ("--json", "-h", "--help"), words))
    arguments = parser.parse_args(own)
    more, typed = split_options(words[len(own) :])
    resolve_options({**given, **more})  # refuses now what it would refuse tonight

    findings = _findings(typed[typed[:1] == ["--"] :])
    is_fit = all(each.status != "error" for each in findings)
    if arguments.json:
        print_json({"ok": is_fit, "findings": [asdict(each) for each in findings]})
    else:
        print(plain(_table(findings)))
    return 0 if is_fit else 1


def _findings(words: Sequence[str]) -> list[Finding]:
    nothing = Command((), (), this_host())
    findings = []
    try:
        command = parse_command(words) if words else _bare_launcher() or nothing
    except UsageError as error:
        message, _, fix = str(error).partition("; ")
        findings.append(Finding("command", "error", message, fix or "install it, or add its folder to PATH"))
        command = _bare_launcher() or nothing
    mask = Masker([*_typed_secrets(words), *command.secrets()]).text
    findings += check_everything(command)
    return [replace(each, message=mask(each.message), fix=each.fix and mask(each.fix)) for each in findings]


def _typed_secrets(words: Sequence[str]) -> Iterator[Secret]:
    """The secrets of words that may make no command, such as `KEY=... tao`. A finding may quote them."""
    return Command(tuple(words), tuple(words), Site(assignments(words), None)).secrets()


def _bare_launcher() -> Command | None:
    return parse_command(["tao"]) if shutil.which("tao") or shutil.which("tlt") else None


def _table(findings: Sequence[Finding]) -> str:
    lines = []
    for each in findings:
        lines.append(f"{each.status:<9}{each.check:<14}{each.message}")
        lines += [f"{'':<23}fix: {each.fix}"] if each.fix else []
    counts = Counter(each.status for each in findings)
    tally = f"errors: {counts['error']}, warnings: {counts['warning']}, unknown: {counts['unknown']}"
    return "\n".join([*lines, "", tally])
