"""`taorun explain`: names the cause of a failure in a log."""

import sys
from collections.abc import Sequence
from pathlib import Path

from taorun.cli.common import Parser, print_json
from taorun.config import Given, load_catalogue, resolve_options
from taorun.diagnose import Catalogue, Diagnosis, LogError, explain_stream
from taorun.diagnose.results_folder import explain_folder
from taorun.errors import UsageError, reason_of
from taorun.journal.file import masked
from taorun.report.summary import explanation
from taorun.report.wording import plain
from taorun.supervisor.explanation import with_spec


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("explain")
    parser.add_json()
    parser.add_argument("--kinds", action="store_true", help="list the kinds of failure")
    parser.add_argument("--config", metavar="FILE", help="a config file with your own failure signatures")
    parser.add_argument(
        "--spec",
        metavar="FILE",
        type=Path,
        help="the job's spec, so that the advice can name the setting at fault",
    )
    parser.add_argument("--network", metavar="NET", help="the spec's network, if the log does not name it")
    what = "a log, a notebook, a status.json, a results folder, or - for standard input"
    parser.add_argument("log", nargs="?", metavar="LOG", help=what)
    arguments = parser.parse_args(words)
    given = {**given, "config": arguments.config} if arguments.config else given
    options = resolve_options(given)
    catalogue = load_catalogue(options)
    if arguments.kinds:
        _list_kinds(catalogue, as_json=arguments.json)
        return 0
    if arguments.log is None:
        parser.error("give a log, or - for standard input")
    diagnosis = _read(arguments.log, catalogue)
    diagnosis, masker = with_spec(diagnosis, arguments.spec, arguments.network, catalogue, options)
    file = diagnosis.details.get("read_from")
    if arguments.json:
        print_json(masked(diagnosis.described() | ({"file": file} if file else {}), masker))
    else:
        evidence = [(each.line, masker.text(each.text)) for each in diagnosis.evidence]
        verdict = _verdict(diagnosis, catalogue) + (
            f" That is the last run in {plain(file)}." if file else ""
        )
        print(explanation(verdict, evidence, masker.text(diagnosis.advice)))
    return 0


def _read(name: str, catalogue: Catalogue) -> Diagnosis:
    try:
        if name == "-":
            return explain_stream(sys.stdin.buffer, catalogue)
        if name and Path(name).is_dir():
            return explain_folder(Path(name), catalogue)
        with Path(name).open("rb") as log:
            return explain_stream(log, catalogue)
    except (OSError, LogError) as error:
        raise UsageError(f"cannot read {name}: {reason_of(error)}") from None


def _verdict(diagnosis: Diagnosis, catalogue: Catalogue) -> str:
    if diagnosis.kind is None:
        return "The job finished." if diagnosis.outcome == "succeeded" else "The log ends without a result."
    hope = {"retry": "A retry can help.", "stop": "A retry cannot help."}.get(diagnosis.action, "")
    hope = "" if diagnosis.kind == "unknown" else f" {hope}"
    return f"The job failed: {catalogue.kinds[diagnosis.kind].title} ({diagnosis.kind}).{hope}"


def _list_kinds(catalogue: Catalogue, *, as_json: bool) -> None:
    kinds = sorted(catalogue.kinds.values(), key=lambda kind: kind.action)
    if as_json:
        print_json(
            [
                {"kind": each.name, "action": each.action, "title": each.title, "advice": each.advice}
                for each in kinds
            ]
        )
    else:
        print("\n".join(f"{kind.name:<23}{kind.action:<7}{kind.title}" for kind in kinds))
