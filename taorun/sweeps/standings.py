"""A sweep as it stands, with its trials ranked: what `taorun sweep --json` prints."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from taorun.attempt.scores import Score
from taorun.errors import UsageError
from taorun.record.run import Run
from taorun.record.store import DamagedRecordError, Store
from taorun.sweeps.ledger import Ledger, Trial, sweep_id_of, sweep_ids
from taorun.sweeps.metric import scores_of

Row = dict[str, Any]
FINISHED = ("succeeded", "pruned")
_NO_ROOM = ("gpu_oom", "dali_oom", "conv_no_algorithm", "host_oom")
_NOT_RUN: Row = {
    "run": None,
    "outcome": "pending",
    "kind": None,
    "metric": None,
    "metric_name": None,
    "changes": [],
    "changes_results": False,
    "results_dir": None,
    "model": None,
}


def read_sweep(wanted: str) -> dict[str, Any] | None:
    """By its id, its file, its name (the newest of that name) or a unique start of its id."""
    ids = sweep_ids()
    of_file = sweep_id_of(Path(os.path.realpath(wanted))) if "\0" not in wanted else None
    if exact := next((each for each in (wanted, of_file) if each in ids), None):
        found = [Ledger(exact)]
    else:
        ledgers = [ledger for ledger in map(Ledger, ids) if ledger.heading]
        named = [ledger for ledger in ledgers if ledger.heading.get("name") == wanted]
        newest = sorted(named, key=lambda ledger: str(ledger.heading.get("time")))[-1:]
        found = newest or [ledger for ledger in ledgers if wanted and ledger.id.startswith(wanted)]
    if len(found) != 1 or not found[0].heading:
        return None
    try:
        return standings(found[0])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DamagedRecordError(f"cannot read the record in {found[0].folder}: {error!r}") from None


def standings(ledger: Ledger) -> dict[str, Any]:
    heading, recorded = ledger.heading, set(Store().ids())
    rows = [row_of(trial, ledger, is_recorded=trial.id in recorded) for trial in ledger.trials]
    names = Counter(row["metric_name"] for row in rows if row["metric_name"])
    metric = names.most_common(1)[0][0] if names else heading["metric"]
    higher_is_better = direction_of(metric, heading["higher_is_better"])
    for row in rows:
        if row.pop("metric_name") != metric:  # unlike things are not ranked together
            row["metric"] = None
    return {
        "id": ledger.id,
        **{key: heading[key] for key in ("name", "command", "started", "keys")},
        "outcome": ledger.outcome,
        "exit_status": ledger.ending.get("exit_status"),
        "reason": ledger.ending.get("reason"),
        "metric": metric,
        "higher_is_better": higher_is_better,
        "trials": _ranked(rows, higher_is_better),
    }


def direction_of(metric: str | None, higher_is_better: bool | None) -> bool:
    return Score(metric or "", 0, None).higher_is_better if higher_is_better is None else higher_is_better


def row_of(trial: Trial, ledger: Ledger, *, is_recorded: bool = True) -> Row:
    run = read_run(trial) if is_recorded else None
    result = result_of(run, ledger) if run else ledger.results.get(trial.id, _NOT_RUN)
    return {"number": trial.number, "rank": None, "values": trial.values, **result}


def read_run(trial: Trial) -> Run | None:
    with suppress(UsageError):
        return Store().read(trial.id)
    return None


def result_of(run: Run | None, ledger: Ledger) -> Row:
    if run is None:
        return _NOT_RUN
    outcome = _outcome(run, is_pruned=run.id in ledger.pruned)
    # The last score, since that is the model which the trial leaves. A failed trial's is no result.
    scores = scores_of(run, ledger.heading["metric"]) if outcome in (*FINISHED, "running") else []
    changes = [change for attempt in run.attempts for change in attempt.changes] + _restarts(run)
    return {
        "run": run.id,
        "outcome": outcome,
        "kind": run.attempts[-1].kind if run.attempts else None,
        "metric": scores[-1].value if scores else None,
        "metric_name": scores[-1].name if scores else None,
        "changes": changes,
        "changes_results": any(change["changes_results"] for change in changes),
        "results_dir": run.results_dir,
        "model": run.model,
    }


def _restarts(run: Run) -> list[dict[str, Any]]:
    """A trial whose schedule began again from saved weights has trained for longer than the others."""
    afresh = [attempt for attempt in run.attempts if not attempt.resumed_from]
    if not (afresh and (weights := afresh[-1].weights_from)):
        return []
    change = {
        "remedy": "restart",
        "setting": "starting weights",
        "old": "as given",
        "new": Path(weights).name,
    }
    return [{**change, "changes_results": True}]


def _outcome(run: Run, *, is_pruned: bool) -> str:
    if is_pruned and run.outcome != "succeeded":
        return "pruned"
    last = run.attempts[-1] if run.attempts else None
    if run.outcome == "gave_up" and last and last.kind in _NO_ROOM and not last.state.get("crowded"):
        return "does_not_fit"
    return run.outcome


def _ranked(rows: list[Row], higher_is_better: bool) -> list[Row]:
    """Equal scores share a rank. After the ranked come the other finished trials, then the rest."""
    sign = -1 if higher_is_better else 1

    def order(row: Row) -> tuple[bool, bool, bool, float, int]:
        unfinished = row["outcome"] not in FINISHED
        score = 0 if unfinished else sign * (row["metric"] or 0)
        return (
            row["outcome"] != "succeeded",
            unfinished,
            unfinished or row["metric"] is None,
            score,
            row["number"],
        )

    rows = sorted(rows, key=order)
    ranks: dict[float, int] = {}
    for place, row in enumerate(rows, 1):
        if row["outcome"] == "succeeded" and row["metric"] is not None:
            row["rank"] = ranks.setdefault(row["metric"], place)
    return rows
