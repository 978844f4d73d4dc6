"""What `RUN|SWEEP` names."""

from contextlib import suppress

from taorun.errors import UsageError
from taorun.journal.file import DamagedRecordError
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.sweep import Ranking, readable_sweeps
from taorun.sweeps.ranking import find_sweep, rank


def find_run_or_sweep(wanted: str | None) -> Run | Ranking:
    """Finds a sweep by its whole id or name, or else any run, or else a sweep by the start of its id."""
    if wanted is None:
        return Store().find(None)
    sweep = find_sweep(wanted)
    if sweep is None:
        return Store().find(wanted)
    if wanted not in (sweep.id, sweep.name):
        with suppress(UsageError):
            return Store().find(wanted)
    return sweep


def find_run_or_else_sweep(wanted: str | None) -> Run | Ranking:
    """The same, but a run wins wherever both fit: `show` took only runs in the first release."""
    try:
        return Store().find(wanted)
    except DamagedRecordError:
        raise
    except UsageError:
        if wanted and (sweep := find_sweep(wanted)):
            return sweep
        raise


def sweep_of_trial(run_id: str) -> Ranking | None:
    for journal in readable_sweeps():
        if any(trial.id == run_id for trial in journal.trials):
            return rank(journal)
    return None
