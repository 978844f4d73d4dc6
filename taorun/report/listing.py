"""`taorun runs` as a table for the terminal, and as rows for CSV and Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from taorun.journal.events import Brief
from taorun.journal.file import moment
from taorun.report.tables import csv_text
from taorun.report.wording import (
    duration,
    one_line,
    outcome,
    score,
    seconds_between,
    short_cause,
    short_metric,
)

_HEADINGS = ("id", "name", "network", "outcome", "took", "batch", "started")
_NAME, _NETWORK, _OUTCOME, _BATCH, _STARTED = 1, 2, 3, 5, 6
_NARROWEST_NAME = 12
_WIDEST_OUTCOME = len("cancelled")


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
    return csv_text([list(Line(Brief("", "")).to_row()), *(line.to_row().values() for line in lines)])


def runs_table(lines: Sequence[Line], width: int) -> str:
    """Where room is short, the network goes first, then the start. Only then is a name cut."""
    now = datetime.now().astimezone()
    rows = [list(_HEADINGS), *(_cells(line, now) for line in lines)]
    rows[0][_OUTCOME] = "outcome and score"
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for column in (_NETWORK, _BATCH):
        sizes[column] *= any(row[column] for row in rows[1:])

    def excess(gap: int) -> int:
        return sum(size + gap for size in sizes if size) - gap - width

    for column in (_NETWORK, _STARTED):
        sizes[column] *= excess(1) <= 0
    sizes[_NAME] = max(sizes[_NAME] - max(excess(1), 0), min(sizes[_NAME], _NARROWEST_NAME))
    sizes[_OUTCOME] = max(sizes[_OUTCOME] - max(excess(1), 0), min(sizes[_OUTCOME], 2 * _WIDEST_OUTCOME))
    gap = " " * (2 if excess(2) <= 0 else 1)
    shown = [(column, size) for column, size in enumerate(sizes) if size]
    return "\n".join(gap.join(_fit(row[column], size) for column, size in shown).rstrip() for row in rows)


def _cells(line: Line, now: datetime) -> list[str]:
    brief = line.brief
    if brief.outcome == "damaged":
        return [brief.id, "?", "", "damaged record", "", "", ""]
    network = brief.network or ""
    if brief.action not in ("train", None) and not brief.script:
        network += f" {brief.action}"
    name = brief.name or brief.script
    has_changed = brief.typed_batch not in (None, brief.effective_batch)
    return [
        brief.id,
        one_line(name or network or "-"),
        one_line(network) if name else "",
        one_line(", ".join(_sweep_news(line, line.trials) if line.trials else _news(line))),
        _short_duration(brief.seconds or 0),
        f"{brief.typed_batch}->{brief.effective_batch}" if has_changed else "",
        _short_time(moment(brief.started).astimezone(), now),
    ]


def _news(line: Line) -> Iterator[str]:
    brief = line.brief
    if brief.waiting:
        yield "waiting for a GPU"
    elif brief.outcome in ("stopped", "gave_up"):
        step = f"{brief.unfinished_step} " if brief.unfinished_step else ""
        cause = line.alert.upper() if line.alert else short_cause(brief.kind, brief.cause)
        yield f"{step}{outcome(brief.outcome)}: {cause}"
    elif brief.outcome == "succeeded":
        # A resumed step has finished, but not the script.
        yield "partly run" if brief.script and brief.cause else outcome(brief.outcome)
        yield from _result(line)
    else:
        epoch = f" in epoch {brief.epoch}" + f"/{brief.epochs}" * bool(brief.epochs) if brief.epoch else ""
        yield outcome(brief.outcome) + (
            f" in {brief.unfinished_step}" if brief.unfinished_step and not epoch else epoch
        )
        if brief.outcome == "running" and brief.expected_end:
            yield f"{duration(seconds_between(None, brief.expected_end), rough=True)} left"


def _sweep_news(line: Line, trials: Tally) -> Iterator[str]:
    brief = line.brief
    state = "done" if brief.outcome in ("succeeded", "gave_up") else outcome(brief.outcome)
    yield f"sweep {state}, {trials.finished}/{trials.total}"
    if brief.kind and (brief.score is None or brief.outcome == "stopped"):
        yield short_cause(brief.kind, None)
    else:
        yield from _result(line)


def _result(line: Line) -> Iterator[str]:
    brief = line.brief
    if line.alert:
        yield line.alert.upper()
    elif brief.score is not None:
        yield f"{short_metric(brief.metric or '')} {score(brief.score)}" + "*" * brief.changes_results


def _short_duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h{minutes:02}" if 0 < hours < 100 else duration(seconds)


def _short_time(time: datetime, now: datetime) -> str:
    age = now - time
    return (
        f"{time:%H:%M}" if age < timedelta(days=1) else f"{time:%b %d}" if age.days < 330 else f"{time:%Y-%m}"
    )


def _fit(text: str, width: int) -> str:
    """A text padded or cut to a width. Names in a series differ at their ends, so the middle goes."""
    if len(text) <= width:
        return text.ljust(width)
    return f"{text[: width // 2]}~{text[len(text) - (width - 1) // 2 :]}"
