"""`taorun report`: writes a page or a forum post about a run, a sweep or several runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taorun.cli import export
from taorun.cli.common import NAMING_HELP, Parser, say, write_file
from taorun.config import Given
from taorun.errors import UsageError
from taorun.journal.state import Run
from taorun.journal.sweep import Ranking
from taorun.records.compared import comparison_of
from taorun.records.find import find_run_or_sweep
from taorun.records.models import with_model_checked
from taorun.report.comparison import Comparison
from taorun.report.markdown import comparison_post, run_post, sweep_post
from taorun.report.page import HOW_TO_GET_PLOTS, SIGNATURE, can_plot, comparison_page, run_page, sweep_page

_MOST_IN_NAME = 4


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("report")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="where to write, or - to print (default: taorun-ID.html)"
    )
    parser.add_argument(
        "--markdown", action="store_true", help="print it as Markdown; for a run, a support request"
    )
    parser.add_argument(
        "subjects", nargs="*", metavar="RUN|SWEEP", help=f"{NAMING_HELP}; several are compared"
    )
    export.add_arguments(parser)
    parser.add_dry_run(given)
    arguments = parser.parse_intermixed_args(words)
    found = list(map(find_run_or_sweep, arguments.subjects or [None]))
    subjects = [with_model_checked(each) if isinstance(each, Run) else each for each in found]
    if not export.write(arguments, subjects):
        _write_report(subjects, arguments)
    return 0


def _write_report(subjects: Sequence[Run | Ranking], arguments: argparse.Namespace) -> None:
    subject = subjects[0] if len(subjects) == 1 else comparison_of(subjects)
    name = "-".join(each.id for each in subjects[:_MOST_IN_NAME])
    output = arguments.output or ("-" if arguments.markdown else _default_name(name))
    if arguments.dry_run and output != "-":
        say(f"would write {Path(output).absolute()}")
        return
    _write(_text_of(subject, as_markdown=arguments.markdown), output)
    if not (arguments.markdown or can_plot()):
        say(HOW_TO_GET_PLOTS)


def _text_of(subject: Run | Ranking | Comparison, *, as_markdown: bool) -> str:
    if isinstance(subject, Run):
        return run_post(subject) if as_markdown else run_page(subject)
    if isinstance(subject, Ranking):
        return sweep_post(subject) if as_markdown else sweep_page(subject)
    return comparison_post(subject) if as_markdown else comparison_page(subject)


def _default_name(subject_id: str) -> str:
    name = f"taorun-{subject_id}.html"
    if os.path.lexists(name) and not _is_report(Path(name)):
        raise UsageError(f"{name} exists and is not a taorun report; name a file with -o")
    return name


def _is_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return SIGNATURE.encode() in file.read(512)
    return False


def _write(text: str, output: str) -> None:
    if output == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        print(write_file(output, text))
