"""`taorun runs`."""

import shutil
import sys
from collections.abc import Sequence

from taorun.cli.common import Parser, print_json
from taorun.cli.show import leftovers_of, warn_of
from taorun.errors import UsageError
from taorun.options import Given
from taorun.record.brief import Brief
from taorun.record.store import DamagedRecordError, Store
from taorun.record.table import runs_table

OUTCOMES = ("running", "succeeded", "stopped", "gave_up", "cancelled", "lost", "damaged")
_DAY = 86400


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("runs")
    parser.add_json()
    parser.add_argument("--outcome", action="append", choices=OUTCOMES, help="only runs that ended so")
    parser.add_argument("--network", action="append", metavar="NET", help="only this network's runs")
    parser.add_argument(
        "--prune", nargs="?", const=30, type=float, metavar="DAYS", help="remove older records (default: 30)"
    )
    arguments = parser.parse_args(words)
    store = Store()
    everything = store.briefs()
    briefs = [
        brief
        for brief in everything
        if brief.outcome in (arguments.outcome or OUTCOMES)
        and brief.network in (arguments.network or [brief.network])
    ]
    if arguments.prune is not None:
        if not arguments.prune >= 0:
            parser.error("--prune takes days, 0 or more")
        briefs = _prune(store, briefs, arguments.prune)
    if arguments.json:
        _print_whole(store, briefs)
    elif briefs and arguments.prune is None:
        print(runs_table(briefs, shutil.get_terminal_size().columns))
        for run in (store.read(brief.id) for brief in briefs if brief.outcome == "lost"):
            warn_of(run, leftovers_of(run))
    elif arguments.prune is None:
        print("No run fits." if everything else "No runs yet; try taorun demo.")
    return 0


def _print_whole(store: Store, briefs: Sequence[Brief]) -> None:
    runs = []
    for brief in briefs:
        try:
            runs.append(store.read(brief.id).to_json())
        except DamagedRecordError as error:
            print(f"taorun: {error}", file=sys.stderr)
    print_json(runs)


def _prune(store: Store, briefs: list[Brief], days: float) -> list[Brief]:
    """Returns those kept."""
    kept = []
    for brief in briefs:
        try:
            if store.age(brief.id) < days * _DAY or _is_needed(store, brief):
                kept.append(brief)
            else:
                store.remove(brief.id)
        except OSError as error:
            raise UsageError(f"cannot remove {error.filename}: {error.strerror}") from None
    removed = len(briefs) - len(kept)
    print(f"taorun: removed {removed} of {len(briefs)} records; results are untouched", file=sys.stderr)
    return kept


def _is_needed(store: Store, brief: Brief) -> bool:
    """A record is the only way to what its run has left running. A damaged one may be a newer taorun's."""
    return brief.outcome in ("running", "damaged") or bool(leftovers_of(store.read(brief.id)))
