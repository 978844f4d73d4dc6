"""Past runs from Python. Nothing here starts or changes one."""

import os

from taorun.api.results import Run, RunRow, Sweep
from taorun.errors import UsageError
from taorun.journal.store import Store, is_listed
from taorun.journal.sweep import Ranking
from taorun.records.find import find_run_or_else_sweep
from taorun.records.listing import Listing
from taorun.records.models import with_model_checked
from taorun.report.summary import summary
from taorun.report.tables import ranking_table
from taorun.sweeps.ranking import find_sweep


def runs(*, all: bool = False) -> list[RunRow]:
    """A row for each run, newest first, ready for `pandas.DataFrame`. A sweep's trials have a row each.

    `all` adds the runs without a training, and the damaged records.
    """
    listing = Listing(Store())
    briefs = [brief for brief in listing.runs if all or is_listed(brief)]
    return [RunRow(line.to_row()) for line in listing.lines(briefs)]


def load(id: str | None = None) -> Run:
    """A run as it now stands, by its name or the start of its id; by default the newest training."""
    if not isinstance(id, str | None):
        raise UsageError(f"taorun.load takes a run's id or name as text, and got {id!r}")
    found = find_run_or_else_sweep(id)
    if isinstance(found, Ranking):
        raise UsageError(f'"{id}" is a sweep; taorun.load_sweep gives it, with the id of each trial\'s run')
    run = with_model_checked(found)
    return Run(run.to_json(), summary(run))


def load_sweep(id: str | os.PathLike[str]) -> Sweep:
    """A sweep as it now stands, by its name, its id or its file."""
    if (sweep := find_sweep(str(id))) is None:
        raise UsageError(f'no sweep has the id, name or file "{id}"; see taorun runs')
    return Sweep(sweep.to_json(), ranking_table(sweep))
