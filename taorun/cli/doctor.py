"""`taorun doctor`: checks the machine, and a job if one is given."""

import argparse
import os
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from taorun.cli.common import Parser, print_json, progress_bar, say, split_flags, write_file
from taorun.config import Given, resolve_options
from taorun.doctor.checks import check_everything
from taorun.doctor.release import release_of
from taorun.errors import UsageError
from taorun.findings import Finding
from taorun.journal.file import masked
from taorun.masking import Masker, Secret
from taorun.options import Options
from taorun.report.wording import plain, shell_line
from taorun.runtime.command import Command, parse_command, this_host
from taorun.runtime.shell import assignments
from taorun.survey import Survey
from taorun.tao.assignments import assign
from taorun.tao.site import Site

_MARGIN = 23


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("doctor")
    parser.add_json()
    parser.add_argument(
        "--full", action="store_true", help="open every image of the data set (default: a sample)"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="also write an HTML page with sample images, their labels and class counts",
    )
    parser.add_argument(
        "COMMAND",
        nargs=argparse.REMAINDER,
        help="the job, such as ssd train -e SPEC -r RESULTS; without one, only the machine is checked",
    )
    arguments, more, typed = split_flags(parser, words)
    options = resolve_options({**given, **more})  # refuses now what it would refuse tonight

    command, findings = _read_command(typed)
    spec = command.job.spec_path
    if arguments.output and spec and os.path.realpath(arguments.output) == os.path.realpath(spec):
        raise UsageError(f"-o would overwrite the spec {spec}; name another file")
    found, survey = _examine(command, options, is_full=arguments.full)
    masker = Masker([*_typed_secrets(typed), *command.secrets()])
    findings = [masked(each, masker) for each in _without_misleading_ok([*findings, *found])]
    is_fit = all(each.status != "error" for each in findings)
    if arguments.json:
        print_json({"ok": is_fit, "findings": msgspec.to_builtins(findings)})
    else:
        print(plain(_table(findings)))
    if arguments.output:
        from taorun.report.data_page import data_page

        page = data_page(command.network, shell_line(masker.words(typed)), findings, survey)
        say(f"wrote {write_file(arguments.output, page)}")
    return 0 if is_fit else 1


def _read_command(words: Sequence[str]) -> tuple[Command, list[Finding]]:
    """The command; or, with a finding, one that stands for the machine alone."""
    findings = []
    try:
        if words:
            return parse_command(words), []
    except UsageError as error:
        message, _, fix = str(error).partition("; ")
        findings.append(Finding("command", "error", message, fix or "install it, or add its folder to PATH"))
    has_launcher = shutil.which("tao") or shutil.which("tlt")
    return parse_command(["tao"]) if has_launcher else Command((), (), this_host()), findings


def _examine(command: Command, options: Options, *, is_full: bool) -> tuple[list[Finding], Survey | None]:
    job = assign(command.job, options.set) if command.is_job else command.job
    if not command.trains or options.skip_checks:
        return list(check_everything(command, job)), None
    from taorun.doctor.contents import Contents  # no other command needs NumPy and Pillow

    contents = Contents(job, command.info, release_of(command), is_full, progress_bar)
    return list(check_everything(command, job, contents.findings())), contents.survey


def _without_misleading_ok(findings: list[Finding]) -> list[Finding]:
    """That the spec or the results folder is there is no `ok` beside a fault in it."""
    faulty = {each.check for each in findings if each.is_fault} & {"spec", "results"}
    return [each for each in findings if each.status != "ok" or each.check not in faulty]


def _typed_secrets(words: Sequence[str]) -> Iterator[Secret]:
    """The secrets of words that may make no command, such as `KEY=... tao`. A finding may quote them."""
    return Command(tuple(words), tuple(words), Site(assignments(words), None)).secrets()


def _table(findings: Sequence[Finding]) -> str:
    lines = []
    for each in findings:
        lines.append(f"{each.status:<9}{each.check:<14}{_wrapped(each.message)}")
        lines += [" " * _MARGIN + _wrapped(f"fix: {each.fix}")] if each.fix else []
    counts = Counter(each.status for each in findings)
    tally = f"errors: {counts['error']}, warnings: {counts['warning']}, unknown: {counts['unknown']}"
    return "\n".join([*lines, "", tally])


def _wrapped(text: str) -> str:
    """On a terminal only: elsewhere a finding is one line, for grep."""
    if not sys.stdout.isatty():
        return text
    width = max(shutil.get_terminal_size().columns - _MARGIN, 30)
    return ("\n" + " " * _MARGIN).join(
        textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    )
