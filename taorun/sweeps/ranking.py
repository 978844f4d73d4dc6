"""A sweep's trials, with their results and scores from their runs' records, best first."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from taorun.errors import UsageError
from taorun.journal.events import Change
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.sweep import (
    RankedTrial,
    Ranking,
    SweepJournal,
    Trial,
    TrialResult,
    readable_sweeps,
    sweep_ids,
)
from taorun.sweeps.failures import NO_ROOM
from taorun.sweeps.ids import sweep_id_of
from taorun.tao.scores import Score, is_higher_better
from taorun.tao.status import StatusReader

_SYNONYMS = {"mean average precision": "map", "val_map": "map", "val/map": "map"}


def find_sweep(wanted: str) -> Ranking | None:
    """A sweep by its id, its file, its name (the newest of that name) or a unique start of its id."""
    ids = sweep_ids()
    of_file = sweep_id_of(Path(os.path.realpath(wanted))) if "\0" not in wanted else None
    if exact := next((each for each in (wanted, of_file) if each in ids), None):
        found = [SweepJournal(exact)]
    else:
        journals = list(readable_sweeps())
        named = [journal for journal in journals if journal.started and journal.definition.name == wanted]
        newest = sorted(named, key=lambda journal: journal.definition.time)[-1:]
        found = newest or [journal for journal in journals if wanted and journal.id.startswith(wanted)]
    return rank(found[0]) if len(found) == 1 and found[0].started else None


def rank(journal: SweepJournal, ended: Mapping[str, str | None] | None = None) -> Ranking:
    """Given when each recorded trial `ended`, it reads only those whose result the sweep may not know."""
    definition, ending = journal.definition, journal.ending
    ended = dict.fromkeys(Store().ids()) if ended is None else ended
    to_read = {each for each, time in ended.items() if not time or time > journal.settled.get(each, "")}
    rows = [row_of(trial, journal, is_recorded=trial.id in to_read) for trial in journal.trials]
    names = Counter(row.metric_name for row in rows if row.metric_name)
    metric = names.most_common(1)[0][0] if names else definition.metric
    higher_is_better = direction_of(journal, metric)
    # Unlike things are not ranked together.
    rows = [row if row.metric_name == metric else structs.replace(row, metric=None) for row in rows]
    return Ranking(
        journal.id,
        definition.name,
        definition.command,
        journal.started or "",
        definition.keys,
        outcome=journal.outcome,
        exit_status=ending.exit_status if ending else None,
        reason=ending.reason if ending else None,
        metric=metric,
        higher_is_better=higher_is_better,
        trials=_in_order(rows, higher_is_better),
    )


def direction_of(journal: SweepJournal, metric: str | None) -> bool:
    """Whether higher is better: as the sweep says, or else by the metric's name."""
    given = journal.definition.higher_is_better
    return is_higher_better(metric or "") if given is None else given


def row_of(trial: Trial, journal: SweepJournal, *, is_recorded: bool = True) -> RankedTrial:
    """A trial with its result, not yet ranked."""
    run = read_run(trial) if is_recorded else None
    result = result_of(run, journal) if run else journal.results.get(trial.id, TrialResult())
    return RankedTrial(**structs.asdict(result), number=trial.number, values=trial.values)


def read_run(trial: Trial) -> Run | None:
    with suppress(UsageError):
        return Store().read(trial.id)
    return None


def result_of(run: Run, journal: SweepJournal) -> TrialResult:
    outcome = _outcome(run, is_pruned=run.id in journal.pruned)
    # The last score, since that is the model which the trial leaves. A failed trial's is no result.
    scores = scores_of(run, journal) if outcome in ("succeeded", "pruned", "running") else []
    scores = [score for score in scores if run.went_into_model(score.epoch)]
    changes = run.changes
    # A trial whose schedule began again from saved weights has trained for longer than the others.
    if run.lineage and (weights := run.lineage[0].weights_from):
        changes += (
            Change("restart", "starting weights", "as given", Path(weights).name, changes_results=True),
        )
    return TrialResult(
        run.id,
        outcome,
        kind=run.attempts[-1].kind if run.attempts else None,
        metric=scores[-1].value if scores else None,
        metric_name=scores[-1].name if scores else None,
        changes=changes,
        changes_results=any(change.changes_results for change in changes),
        results_dir=run.results_dir,
        model=run.model,
    )


def _outcome(run: Run, *, is_pruned: bool) -> str:
    if is_pruned and run.outcome != "succeeded":
        return "pruned"
    last = run.attempts[-1] if run.attempts else None
    if run.outcome == "gave_up" and last and last.kind in NO_ROOM and not last.assessment.crowded:
        return "does_not_fit"
    return run.outcome


def _in_order(rows: list[RankedTrial], higher_is_better: bool) -> tuple[RankedTrial, ...]:
    """Ranks the trials. Equal scores share a rank. The other finished trials follow, then the rest."""
    sign = -1 if higher_is_better else 1

    def order(row: RankedTrial) -> tuple[bool, bool, bool, float, int]:
        score = row.metric if row.is_finished else None
        return row.outcome != "succeeded", not row.is_finished, score is None, sign * (score or 0), row.number

    ranks: dict[float, int] = {}
    return tuple(
        structs.replace(row, rank=ranks.setdefault(row.metric, place))
        if row.outcome == "succeeded" and row.metric is not None
        else row
        for place, row in enumerate(sorted(rows, key=order), 1)
    )


def scores_of(run: Run, journal: SweepJournal) -> list[Score]:
    """A trial's scores, in order: of the sweep's metric, or else of the one that TAO reports."""
    attempts, name = run.lineage, journal.definition.metric
    if name == "loss":
        by_epoch = {each.epoch: each.loss for attempt in attempts for each in attempt.samples}
        if run.outcome == "running":  # that epoch is not over
            by_epoch.pop(next(reversed(by_epoch), None), None)
        return [Score(name, loss, epoch) for epoch, loss in by_epoch.items() if loss is not None]
    recorded = [Score(each.metric, each.value, each.epoch) for one in attempts for each in one.scores]
    wanted = name or (recorded[-1].name if recorded else "")
    named = [score for score in recorded if _is_same(score.name, wanted)]
    # A job that outlived its supervisor has its last scores in no journal.
    ended_unwatched = run.outcome == "succeeded" and attempts[-1].exit_status is None
    if (named or not name) and not ended_unwatched:
        return named
    folders = dict.fromkeys(
        Path(journal.masker.restore(each.results_dir)) for each in attempts if each.results_dir
    )
    return [score for folder in folders for score in _in_status_files(folder, wanted)] or named


def names_reported(results: str | None) -> list[str]:
    """The names in a results folder's `status.json`, any of which could serve as the metric."""
    records = StatusReader(Path(results) if results else None).read()
    return list(
        dict.fromkeys(name.strip() for record in records for name in (*record.graphical, *record.kpi))
    )


def _in_status_files(results: Path, name: str) -> Iterator[Score]:
    for record in StatusReader(results).read():
        if not name and record.score:
            yield record.score
        for key, value in {**record.graphical, **record.kpi}.items():
            with suppress(ValueError, TypeError, OverflowError):
                if _is_same(key, name) and math.isfinite(float(value)):
                    yield Score(key.strip(), float(value), record.epoch)


def _is_same(first: str, second: str) -> bool:
    plain = [name.strip().lower() for name in (first, second)]
    return len({_SYNONYMS.get(name, name) for name in plain}) == 1
