"""`taorun runs`."""

import sys
from collections.abc import Sequence

from taorun.cli.common import Parser, print_json
from taorun.cli.show import leftovers_of, warn_of
from taorun.errors import UsageError
from taorun.options import Given
from taorun.record.run import Run
from taorun.record.store import Store
from taorun.record.summary import duration, plain, seconds_between

_DAY = 86400


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("runs")
    parser.add_json()
    parser.add_argument(
        "--prune",
        nargs="?",
        const=30,
        type=float,
        metavar="DAYS",
        help="remove records older than that (default: 30)",
    )
    arguments = parser.parse_args(words)
    store = Store()
    runs, troubles = store.read_all()
    if arguments.prune is not None:
        if not arguments.prune >= 0:
            parser.error("--prune takes days, 0 or more")
        runs = _prune(store, runs, arguments.prune)
    if arguments.json:
        print_json([run.to_json() for run in runs])
    elif arguments.prune is None:
        print(_table(runs) if runs else "No runs yet; try taorun demo.")
        for run in runs:
            warn_of(run, leftovers_of(run) if run.outcome == "lost" else [])
    for trouble in troubles:
        print(f"taorun: {trouble}", file=sys.stderr)
    return 0


def _prune(store: Store, runs: list[Run], days: float) -> list[Run]:
    """Returns those kept. A record is the only way to what a lost run left running, so that one stays."""
    old = [
        run
        for run in runs
        if run.outcome != "running" and store.age(run) >= days * _DAY and not leftovers_of(run)
    ]
    for run in old:
        try:
            store.remove(run)
        except OSError as error:
            raise UsageError(f"cannot remove {error.filename}: {error.strerror}") from None
    print(f"taorun: removed {len(old)} of {len(runs)} records; results are untouched", file=sys.stderr)
    return [run for run in runs if run not in old]


def _table(runs: Sequence[Run]) -> str:
    rows = [("id", "name", "network", "outcome", "attempts", "changes", "age")]
    for run in runs:
        remedies = dict.fromkeys(change["remedy"] for attempt in run.attempts for change in attempt.changes)
        age = duration(seconds_between(run.started, None))
        rows.append(
            (
                run.id,
                run.name or "-",
                str(run.network),
                run.outcome,
                str(len(run.attempts)),
                ",".join(remedies) or "-",
                age,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return plain("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
