"""A sweep's standings for people and for spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Mapping
from typing import Any

from taorun.record.wording import plain
from taorun.sweeps.standings import Row

Sweep = Mapping[str, Any]
# A spreadsheet would run such text as a formula, or turn it into a number, a date or a truth value.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"[=+\-@\s\d'#(]|[.$]\d|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+$",
    re.IGNORECASE,
)


def as_table(sweep: Sweep) -> str:
    keys, trials = sweep["keys"], sweep["trials"]
    rows = [["rank", "trial", *_short(keys), sweep["metric"] or "metric", "outcome", "run"]]
    for trial in trials:
        score = "" if trial["metric"] is None else f"{trial['metric']:.5g}" + "*" * trial["changes_results"]
        values = [_shown(trial["values"].get(key, "")) for key in keys]
        rows.append(
            [trial["rank"] or "", trial["number"], *values, score, outcome_text(trial), trial["run"] or ""]
        )
    cells = [[plain(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    notes = [f"* trial {each['number']}: {changes_text(each)}" for each in trials if each["changes_results"]]
    if notes:
        lines += ["", "* changes that alter results, beyond the swept values:", *map(plain, notes)]
    return "\n".join(lines)


def as_csv(sweep: Sweep) -> str:
    keys, closing = sweep["keys"], ("outcome", "kind", "changes_results", "run", "results_dir", "model")
    rows = [["rank", "trial", *keys, sweep["metric"] or "metric", *closing, "changes"]]
    for trial in sweep["trials"]:
        values = [trial["values"].get(key) for key in keys]
        last = [*(trial[name] for name in closing), changes_text(trial, only_altering=False)]
        rows.append([trial["rank"], trial["number"], *values, trial["metric"], *last])
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def outcome_text(trial: Row) -> str:
    outcome = str(trial["outcome"]).replace("succeeded", "finished").replace("_", " ")
    return f"{outcome} ({trial['kind']})" if trial["kind"] and trial["outcome"] != "pruned" else outcome


def values_text(values: Mapping[str, Any]) -> str:
    shown = zip(_short(list(values)), values.values(), strict=True)
    return plain(", ".join(f"{key} {_shown(value)}" for key, value in shown)).replace("\n", " ") or "as typed"


def changes_text(trial: Row, *, only_altering: bool = True) -> str:
    changes = [each for each in trial["changes"] if each["changes_results"] or not only_altering]
    return "; ".join(f"{each['setting']} {_shown(each['old'])} -> {_shown(each['new'])}" for each in changes)


def _short(keys: list[str]) -> list[str]:
    """The last two steps of each path, where that still tells them apart."""
    ends = [".".join(key.split(".")[-2:]) for key in keys]
    return ends if len(set(ends)) == len(keys) else keys


def _shown(value: object) -> str:
    return "(none)" if value is None else value if isinstance(value, str) else json.dumps(value)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _NOT_TAKEN_AS_TEXT.match(value) else value
    return json.dumps(value) if isinstance(value, list | bool) else value
