"""`taorun report`."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taorun.cli.common import Parser
from taorun.errors import UsageError
from taorun.options import Given
from taorun.record.run import Run
from taorun.record.store import Store
from taorun.report.page import HOW_TO_GET_PLOTS, SIGNATURE, can_plot, run_page, sweep_page
from taorun.report.post import run_post, sweep_post
from taorun.report.sweep_answers import Sweep


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("report")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="where to write, or - to print (default: taorun-ID.html)"
    )
    parser.add_argument("--markdown", action="store_true", help="print a support request for a forum")
    parser.add_argument(
        "subject", nargs="?", metavar="RUN|SWEEP", help="an id, its start or a name (default: the newest run)"
    )
    arguments = parser.parse_args(words)
    subject, output = _find(arguments.subject), arguments.output
    if arguments.markdown:
        _write(run_post(subject) if isinstance(subject, Run) else sweep_post(subject), output or "-")
        return 0
    output = output or _default_name(subject.id if isinstance(subject, Run) else subject["id"])
    _write(run_page(subject) if isinstance(subject, Run) else sweep_page(subject), output)
    if not can_plot():
        print(f"taorun: {HOW_TO_GET_PLOTS}", file=sys.stderr)
    return 0


def _find(wanted: str | None) -> Run | Sweep:
    """A sweep's whole id or name comes first, then any run, then the start of a sweep's id."""
    if wanted is None:
        return Store().find(None)
    from taorun.sweeps import read_sweep

    sweep = read_sweep(wanted)
    if sweep is None:
        return Store().find(wanted)
    if wanted not in (sweep["id"], sweep["name"]):
        with suppress(UsageError):
            return Store().find(wanted)
    return sweep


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
    # UTF-8 whatever the locale: the page says that it is.
    if output == "-":
        sys.stdout.buffer.write(text.encode())
        return
    try:
        Path(output).write_bytes(text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; name another file with -o") from None
    print(Path(output).absolute())
