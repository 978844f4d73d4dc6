"""`taorun explain`: names the cause of a failure in a log."""

import sys
from collections.abc import Sequence
from pathlib import Path

from taorun.cli.common import Parser, print_json
from taorun.config import Given, load_catalogue, resolve_options
from taorun.diagnose import Catalogue, Diagnosis, LogError, explain_stream
from taorun.errors import UsageError, reason_of
from taorun.journal.file import masked
from taorun.masking import Masker
from taorun.report.summary import explanation


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("explain")
    parser.add_json()
    parser.add_argument("--kinds", action="store_true", help="list the kinds of failure")
    parser.add_argument("--config", metavar="FILE", help="a config file with signatures of your own")
    parser.add_argument("log", nargs="?", metavar="LOG", help="a log, a notebook, or - for standard input")
    arguments = parser.parse_args(words)
    given = {**given, "config": arguments.config} if arguments.config else given
    catalogue = load_catalogue(resolve_options(given))
    if arguments.kinds:
        _list_kinds(catalogue, as_json=arguments.json)
        return 0
    if arguments.log is None:
        parser.error("give a log, or - for standard input")
    diagnosis, masker = _read(arguments.log, catalogue), Masker()
    if arguments.json:
        print_json(masked(diagnosis.described(), masker))
    else:
        evidence = [(each.line, masker.text(each.text)) for each in diagnosis.evidence]
        print(explanation(_verdict(diagnosis, catalogue), evidence, masker.text(diagnosis.advice)))
    return 0


def _read(name: str, catalogue: Catalogue) -> Diagnosis:
    try:
        if name == "-":
            return explain_stream(sys.stdin.buffer, catalogue)
        with Path(name).open("rb") as log:
            return explain_stream(log, catalogue)
    except (OSError, LogError) as error:
        raise UsageError(f"cannot read {name}: {reason_of(error)}") from None


def _verdict(diagnosis: Diagnosis, catalogue: Catalogue) -> str:
    if diagnosis.kind is None:
        return "The job finished." if diagnosis.outcome == "succeeded" else "The log just ends."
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
