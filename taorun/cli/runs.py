"""`taorun runs`: lists the records, or removes old ones."""

import argparse
import re
import shutil
import sys
from collections.abc import Sequence

from taorun.cli.common import Parser, print_json, say
from taorun.cli.show import warn_of_leftovers
from taorun.config import Given
from taorun.errors import UsageError
from taorun.journal.events import Brief
from taorun.journal.file import DamagedRecordError
from taorun.journal.store import Store, is_listed
from taorun.records.listing import Listing
from taorun.report.listing import ALTERED, runs_csv, runs_table
from taorun.report.wording import counted
from taorun.scripts.leftovers import find_leftovers

OUTCOMES = ("running", "succeeded", "stopped", "gave_up", "cancelled", "lost", "damaged")
_AS_SHOWN = {"finished": ["succeeded"], "failed": ["stopped", "gave_up"]}
_DAY = 86400
_OTHER_LINES, _FEWEST_SHOWN = 5, 10  # of a terminal: the heading, the notes and the prompt


def main(words: Sequence[str], given: Given) -> int:
    arguments, store = _parse(words, given), Store()
    if arguments.prune is None and not arguments.json:
        _list(store, arguments)
        return 0
    briefs = [brief for brief in store.briefs() if _fits(brief, arguments)]
    if arguments.prune is not None:
        briefs = _prune(store, briefs, arguments.prune, is_dry_run=arguments.dry_run)
    elif not arguments.all:
        briefs = list(filter(is_listed, briefs))
    if arguments.json:
        _print_whole(store, briefs)
    return 0


def _parse(words: Sequence[str], given: Given) -> argparse.Namespace:
    parser = Parser("runs")
    parser.add_formats("print each run in full, as JSON", "print the list as CSV, with more columns")
    parser.add_argument(
        "--all",
        action="store_true",
        help="list every run: also sweeps' trials, and jobs that are no training",
    )
    parser.add_argument(
        "--outcome",
        action="append",
        choices=[*_AS_SHOWN, *OUTCOMES],
        metavar="OUTCOME",
        help="only runs that are running, finished, failed (gave_up included), cancelled or lost",
    )
    parser.add_argument("--network", action="append", metavar="NET", help="only this network's runs")
    parser.add_argument(
        "--prune",
        nargs="?",
        const=30,
        type=float,
        metavar="DAYS",
        help="remove records older than DAYS (default: 30); results stay",
    )
    parser.add_dry_run(given)
    arguments = parser.parse_args(words)
    if arguments.prune is not None and not arguments.prune >= 0:
        parser.error("--prune takes days, 0 or more")
    if arguments.prune is not None and arguments.csv:
        parser.error("--prune prints no CSV")
    arguments.outcome = {
        each for word in arguments.outcome or OUTCOMES for each in _AS_SHOWN.get(word, [word])
    }
    return arguments


def _fits(brief: Brief, arguments: argparse.Namespace) -> bool:
    return brief.outcome in arguments.outcome and brief.network in (arguments.network or [brief.network])


def _list(store: Store, arguments: argparse.Namespace) -> None:
    listing, screen = Listing(store), shutil.get_terminal_size()
    fitting = [each for each in listing.runs if _fits(each, arguments)]
    own = [each for each in fitting if arguments.all or each.id not in listing.sweep_of]
    briefs = [each for each in own if arguments.all or is_listed(each)]
    sweeps = [line for line in listing.sweeps() if _fits(line.brief, arguments)]
    # The newest come first, so a long list would push them off the screen.
    is_cut = sys.stdout.isatty() and not (arguments.all or arguments.csv)
    most = max(screen.lines - _OTHER_LINES, _FEWEST_SHOWN) if is_cut else None
    lines = [*listing.lines(briefs[:most]), *sweeps]
    lines = sorted(lines, key=lambda line: line.brief.started, reverse=True)[:most]
    if arguments.csv:
        sys.stdout.write(runs_csv(lines))
    elif lines:
        print(table := runs_table(lines, screen.columns))
        if re.search(rf"\d{re.escape(ALTERED)}", table):
            say(f"{ALTERED} not trained as typed; taorun show ID has the changes")
        for run in store.readable(each.id for each in fitting if each.outcome == "lost"):
            warn_of_leftovers(run, find_leftovers(run))
    else:
        print("No run fits." if listing.runs else "No runs yet; try taorun demo.")
    _tell_of_unlisted(older=len(briefs) + len(sweeps) - len(lines), untrained=len(own) - len(briefs))


def _tell_of_unlisted(*, older: int, untrained: int) -> None:
    parts = [f"{older} older"] if older else []
    parts += [f"{counted(untrained, 'run')} without a training"] if untrained else []
    if parts:
        say(f"taorun runs --all also lists {', and '.join(parts)}")


def _print_whole(store: Store, briefs: Sequence[Brief]) -> None:
    runs = []
    for brief in briefs:
        try:
            runs.append(store.read(brief.id).to_json())
        except DamagedRecordError as error:
            say(str(error))
    print_json(runs)


def _prune(store: Store, briefs: list[Brief], days: float, *, is_dry_run: bool) -> list[Brief]:
    """Removes the older records, and returns the others."""
    kept = []
    for brief in briefs:
        try:
            if store.age(brief.id) < days * _DAY or _is_needed(store, brief):
                kept.append(brief)
            elif not is_dry_run:
                store.remove(brief.id)
        except OSError as error:
            raise UsageError(f"cannot remove {error.filename}: {error.strerror}") from None
    removed = len(briefs) - len(kept)
    verb = "would remove" if is_dry_run else "removed"
    say(f"{verb} {removed} of {len(briefs)} records; results are untouched")
    return kept


def _is_needed(store: Store, brief: Brief) -> bool:
    """Whether a record leads to something still running, or is damaged, and so perhaps a newer taorun's."""
    return brief.outcome in ("running", "damaged") or bool(find_leftovers(store.read(brief.id)))
