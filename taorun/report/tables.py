"""A sweep's ranking and a run's history, as tables for the terminal and as CSV."""

import csv
import io
import json
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

from taorun.journal.history import Epoch
from taorun.journal.state import Run
from taorun.journal.sweep import RankedTrial, Ranking, TrialResult
from taorun.report.wording import (
    change_in_words,
    one_line,
    outcome,
    plain,
    score,
    short_cause,
    short_metric,
    spelled,
)

# A spreadsheet would run such text as a formula, or turn it into a number, a date or a truth value.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"[=+\-@\s\d'#(]|[.$]\d|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+$",
    re.IGNORECASE,
)


def ranking_table(sweep: Ranking) -> str:
    keys, trials = sweep.keys, sweep.trials
    rows: list[list[object]] = [
        ["rank", "trial", *_short(keys), short_metric(sweep.metric or "score"), "outcome", "run"]
    ]
    for trial in trials:
        result = "" if trial.metric is None else score(trial.metric) + "*" * trial.changes_results
        values = [spelled(trial.values.get(key, "")) for key in keys]
        rows.append([trial.rank or "", trial.number, *values, result, outcome_text(trial), trial.run or ""])
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    notes = [f"* trial {each.number}: {changes_text(each)}" for each in trials if each.changes_results]
    if notes:
        lines += ["", "* not trained as typed:", *map(plain, notes)]
    return "\n".join(lines)


def ranking_csv(sweep: Ranking) -> str:
    keys, closing = sweep.keys, ("outcome", "kind", "changes_results", "run", "results_dir", "model")
    rows: list[list[object]] = []
    for trial in sweep.trials:
        values = [trial.values.get(key) for key in keys]
        last = [*(getattr(trial, name) for name in closing), changes_text(trial, only_altering=False)]
        rows.append([trial.rank, trial.number, *values, trial.metric, *last])
    headings = ["rank", "trial", *keys, sweep.metric or "metric", *closing, "changes"]
    return csv_text(headings, rows, guarded=headings)


def history_csv(run: Run) -> str:
    return csv_text([each.name for each in fields(Epoch)], map(astuple, run.history), guarded=())


def csv_text(headings: Sequence[str], rows: Iterable[Iterable[object]], guarded: Container[str]) -> str:
    """The `guarded` columns may hold users' text. Ids and times are not, so that programs can use them."""
    text, places = io.StringIO(), [place for place, heading in enumerate(headings) if heading in guarded]
    writer = csv.writer(text)
    writer.writerow(map(_cell, headings))
    for row in map(list, rows):
        for place in places:
            row[place] = _cell(row[place])
        writer.writerow(row)
    return text.getvalue()


def outcome_text(trial: TrialResult) -> str:
    has_cause = trial.kind and trial.outcome in ("stopped", "gave_up")
    return outcome(trial.outcome) + (f": {short_cause(trial.kind, None)}" if has_cause else "")


def values_text(values: Mapping[str, Any]) -> str:
    shown = zip(_short(list(values)), values.values(), strict=True)
    return one_line(", ".join(f"{key} {spelled(value)}" for key, value in shown)) or "as typed"


def changes_text(trial: RankedTrial, *, only_altering: bool = True) -> str:
    changes = [each for each in trial.changes if each.changes_results or not only_altering]
    return "; ".join(map(change_in_words, changes))


def _short(keys: Sequence[str]) -> Sequence[str]:
    """The last two steps of each path, where that still tells them apart."""
    ends = [".".join(key.split(".")[-2:]) for key in keys]
    return ends if len(set(ends)) == len(keys) else keys


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _NOT_TAKEN_AS_TEXT.match(value) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return json.dumps(value) if isinstance(value, list) else value
