"""`taorun report`: writes a page or a forum post about a run or a sweep."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taorun.cli import export
from taorun.cli.common import Parser, say, write_file
from taorun.config import Given
from taorun.errors import UsageError
from taorun.journal.state import Run
from taorun.records.find import find_run_or_sweep
from taorun.records.models import with_model_checked
from taorun.report.markdown import run_post, sweep_post
from taorun.report.page import HOW_TO_GET_PLOTS, SIGNATURE, can_plot, run_page, sweep_page


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("report")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="where to write, or - to print (default: taorun-ID.html)"
    )
    parser.add_argument("--markdown", action="store_true", help="print a support request for a forum")
    parser.add_argument(
        "subject", nargs="?", metavar="RUN|SWEEP", help="an id, its start or a name (default: the newest run)"
    )
    export.add_arguments(parser)
    parser.add_dry_run(given)
    arguments = parser.parse_args(words)
    found = find_run_or_sweep(arguments.subject)
    subject = with_model_checked(found) if isinstance(found, Run) else found
    if export.write(arguments, [subject]):
        return 0
    output = arguments.output or ("-" if arguments.markdown else _default_name(subject.id))
    if arguments.dry_run and output != "-":
        say(f"would write {Path(output).absolute()}")
        return 0
    if arguments.markdown:
        _write(run_post(subject) if isinstance(subject, Run) else sweep_post(subject), output)
        return 0
    _write(run_page(subject) if isinstance(subject, Run) else sweep_page(subject), output)
    if not can_plot():
        say(HOW_TO_GET_PLOTS)
    return 0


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
