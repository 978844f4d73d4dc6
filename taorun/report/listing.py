"""`taorun runs` as a table for the terminal, and as rows for CSV and Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from taorun.journal.events import Brief
from taorun.journal.file import moment
from taorun.plan import TRAININGS
from taorun.report.tables import csv_text
from taorun.report.wording import (
    duration,
    fitted,
    one_line,
    outcome,
    outcome_of,
    score,
    seconds_between,
    short_cause,
    short_metric,
    width_of,
)

ALTERED = "*"  # beside a score
_OUTCOME = "outcome and score"
_HEADINGS = ("id", "name", "network", _OUTCOME, "took", "batch", "started")
_GUARDED = ("name", "network", "action", "kind", "cause", "metric", "changes_results")  # paths are absolute
_MOST_DAYS = 330  # that a date can do without its year
# In this order. The longest network's name has 24 characters.
_MAY_BE_CUT = (("name", 24), (_OUTCOME, 28), ("name", 8), (_OUTCOME, len(_OUTCOME)))


@dataclass(frozen=True)
class Tally:
    finished: int
    total: int


@dataclass(frozen=True)
class Line:
    brief: Brief
    alert: str | None = None  # why its result is of no use, such as "zero score"
    sweep: str | None = None  # for a trial, its sweep's id
    trials: Tally | None = None  # for a sweep

    def to_row(self) -> dict[str, Any]:
        """Flat, and with the stored names, so that a column can be sorted and filtered."""
        brief = self.brief
        return {
            "id": brief.id,
            "name": brief.name or brief.script,
            "type": "sweep" if self.trials else "script" if brief.script else "job",
            "network": brief.network,
            "action": brief.action,
            "outcome": brief.outcome,
            "kind": brief.kind,
            "cause": brief.cause,
            "alert": self.alert,
            "metric": brief.metric,
            "score": brief.score,
            "best_model_score": brief.best_model_score,
            "seconds": brief.seconds,
            "effective_batch": brief.effective_batch,
            "typed_batch": brief.typed_batch,
            "changes_results": brief.changes_results,
            "attempts": brief.attempts,
            "epoch": brief.epoch,
            "epochs": brief.epochs,
            "started": brief.started or None,
            "ended": brief.ended,
            "sweep": self.sweep,
            "results_dir": brief.results_dir,
            "model": brief.model,
            "best_model": brief.best_model,
        }


def runs_csv(lines: Sequence[Line]) -> str:
    headings, rows = list(Line(Brief("", "")).to_row()), (line.to_row().values() for line in lines)
    return csv_text(headings, rows, guarded=_GUARDED)


def runs_table(lines: Sequence[Line], width: int) -> str:
    """Where room is short, the network goes first, then details of the outcome, then the start."""
    now = datetime.now().astimezone()
    rows = [_cells(line, now) for line in lines]
    table = _Table({heading: [row.get(heading, "") for row in rows] for heading in _HEADINGS}, width)
    table.drop_if_too_wide("network")
    if table.excess > 0:
        table.columns[_OUTCOME] = [_outcome_cell(line, is_terse=True) for line in lines]
    table.drop_if_too_wide("started")
    return table.text()


class _Table:
    def __init__(self, columns: dict[str, list[str]], width: int) -> None:
        self.columns = {heading: cells for heading, cells in columns.items() if any(cells)}
        self._width = width

    @property
    def excess(self) -> int:
        """By how much it is too wide, with one space between columns."""
        return sum(self._sizes().values()) + len(self.columns) - 1 - self._width

    def drop_if_too_wide(self, heading: str) -> None:
        if self.excess > 0:
            self.columns.pop(heading, None)

    def text(self) -> str:
        sizes, excess = self._sizes(), self.excess
        gap = "  " if excess + len(sizes) - 1 <= 0 else " "
        for heading, narrowest in _MAY_BE_CUT:
            cut = max(0, min(excess, sizes[heading] - narrowest))
            sizes[heading], excess = sizes[heading] - cut, excess - cut
        columns = (
            [fitted(cell, sizes[heading]) for cell in (heading, *cells)]
            for heading, cells in self.columns.items()
        )
        return "\n".join(gap.join(row).rstrip() for row in zip(*columns, strict=True))

    def _sizes(self) -> dict[str, int]:
        return {heading: max(len(heading), *map(width_of, cells)) for heading, cells in self.columns.items()}


def _cells(line: Line, now: datetime) -> dict[str, str]:
    brief = line.brief
    if brief.outcome == "damaged":
        return {"id": brief.id, "name": "?", _OUTCOME: _outcome_cell(line)}
    name, network = brief.name or brief.script, brief.network or ""
    if brief.action not in ("train", None) and not brief.script:
        network += f" {brief.action}"
    has_changed = brief.typed_batch not in (None, brief.effective_batch)
    return {
        "id": brief.id,
        "name": one_line(name or network or "-"),
        "network": one_line(network) if name else "",
        _OUTCOME: _outcome_cell(line),
        "took": _short_duration(brief.seconds) if brief.seconds else "",
        "batch": f"{brief.typed_batch}->{brief.effective_batch}" if has_changed else "",
        "started": _short_time(moment(brief.started), now),
    }


def _outcome_cell(line: Line, *, is_terse: bool = False) -> str:
    brief, alert = line.brief, line.alert and line.alert.upper()
    if line.trials:
        parts = [_sweep_state(brief, line.trials)]
        parts += [short_cause(brief.kind, None)] if brief.kind and brief.score is None else []
    elif brief.outcome in ("stopped", "gave_up"):
        step = f"{brief.unfinished_step} " if brief.unfinished_step and not is_terse else ""
        return one_line(f"{step}{outcome(brief.outcome)}: {alert or short_cause(brief.kind, brief.cause)}")
    elif brief.outcome == "succeeded":
        parts = [outcome_of(brief)]
    else:
        return _how_far(brief, is_terse=is_terse)
    if brief.score is not None and not (alert and (is_terse or brief.score == 0)):
        parts.append(
            f"{short_metric(brief.metric or '')} {score(brief.score)}{ALTERED * brief.changes_results}"
        )
    return one_line(", ".join([*parts, *filter(None, [alert])]))


def _sweep_state(brief: Brief, trials: Tally) -> str:
    state = "" if brief.outcome in ("succeeded", "gave_up") else f" {outcome(brief.outcome)}"
    return f"sweep{state}: {trials.finished}/{trials.total} done"


def _how_far(brief: Brief, *, is_terse: bool) -> str:
    """For a run that is under way, or was cut short."""
    if brief.waiting:
        return "waiting for a GPU"
    text = outcome(brief.outcome)
    if brief.unfinished_step not in (None, *TRAININGS):
        return one_line(f"{text} in {brief.unfinished_step}")
    if brief.epoch:
        text += f"{', epoch ' if is_terse else ' in epoch '}{brief.epoch}/{brief.epochs or '?'}"
    if brief.outcome == "running" and brief.expected_end:
        text += f", {duration(seconds_between(None, brief.expected_end), rough=True)} left"
    return text


def _short_duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h{minutes:02}" if 0 < hours < 100 else duration(seconds)


def _short_time(time: datetime, now: datetime) -> str:
    days = (now - time).days
    return time.astimezone().strftime("%H:%M" if days < 1 else "%b %d" if days < _MOST_DAYS else "%Y-%m")
