"""`taorun doctor`."""

import argparse
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from taorun.cli.common import Parser, print_json
from taorun.doctor.examination import examine
from taorun.doctor.finding import Finding
from taorun.errors import UsageError
from taorun.host.surroundings import working_folder
from taorun.masking import Masker
from taorun.options import Given, resolve_options, split_options
from taorun.record.wording import plain
from taorun.supervisor.preparing import parse_here
from taorun.tao.command import Command
from taorun.tao.job import load_job
from taorun.tao.secrets import command_secrets, job_secrets
from taorun.tao.shell import ASSIGNMENT
from taorun.tao.site import Site


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("doctor")
    parser.add_json()
    parser.add_argument("COMMAND", nargs=argparse.REMAINDER, help="what you would type after taorun")
    own = list(takewhile(lambda word: word in ("--json", "-h", "--help"), words))
    arguments = parser.parse_args(own)
    more, typed = split_options(words[len(own) :])
    resolve_options({**given, **more}, os.environ)  # refuses now what it would refuse tonight

    findings = _findings(typed[typed[:1] == ["--"] :])
    is_fit = all(each.status != "error" for each in findings)
    if arguments.json:
        print_json({"ok": is_fit, "findings": [each._asdict() for each in findings]})
    else:
        print(plain(_table(findings)))
    return 0 if is_fit else 1


def _findings(words: Sequence[str]) -> list[Finding]:
    nothing = Command((), (), (), Site(dict(os.environ), working_folder()))
    findings = []
    try:
        command = parse_here(words) if words else _bare_launcher() or nothing
    except UsageError as error:
        message, _, fix = str(error).partition("; ")
        findings.append(Finding("command", "error", message, fix or "install it, or add its folder to PATH"))
        command = _bare_launcher() or nothing
    job = load_job(command)
    masker = Masker([*_typed_secrets(words), *job_secrets(job)])
    return [Finding(**masker.value(each._asdict())) for each in [*findings, *examine(job)]]


def _typed_secrets(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Also of words that make no command, such as `KEY=... tao`, which a finding may quote."""
    assigned = {match[1]: match[2] for match in map(ASSIGNMENT.match, words) if match}
    return command_secrets(Command(tuple(words), (), tuple(words), Site(assigned, None)))


def _bare_launcher() -> Command | None:
    return parse_here(["tao"]) if shutil.which("tao") or shutil.which("tlt") else None


def _table(findings: Sequence[Finding]) -> str:
    lines = []
    for each in findings:
        lines.append(f"{each.status:<9}{each.check:<14}{each.message}")
        lines += [f"{'':<23}fix: {each.fix}"] if each.fix else []
    counts = Counter(each.status for each in findings)
    tally = f"errors: {counts['error']}, warnings: {counts['warning']}, unknown: {counts['unknown']}"
    return "\n".join([*lines, "", tally])
