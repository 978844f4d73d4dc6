"""What a trial is judged by."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from taorun.attempt.scores import Score, score_in_record
from taorun.record.run import Attempt, Run

_SYNONYMS = {"mean average precision": "map", "val_map": "map", "val/map": "map"}


def scores_of(run: Run, name: str | None) -> list[Score]:
    """In order. Without a name, those of the validation metric that TAO reports."""
    attempts = _lineage(run)
    if name == "loss":
        by_epoch = {each["epoch"]: each["loss"] for attempt in attempts for each in attempt.samples}
        if run.outcome == "running":  # that epoch is not over
            by_epoch.pop(next(reversed(by_epoch), None), None)
        return [Score(name, loss, epoch) for epoch, loss in by_epoch.items() if loss is not None]
    recorded = [Score(each["name"], each["value"], each["epoch"]) for one in attempts for each in one.scores]
    wanted = name or (recorded[-1].name if recorded else "")
    named = [score for score in recorded if _is_same(score.name, wanted)]
    # A job that outlived its supervisor has its last scores in no journal.
    ended_unwatched = run.outcome == "succeeded" and attempts[-1].exit_status is None
    if (named or not name) and not ended_unwatched:
        return named
    folders = dict.fromkeys(Path(attempt.results_dir) for attempt in attempts if attempt.results_dir)
    return [score for folder in folders for score in _in_status_files(folder, wanted)] or named


def names_reported(results: str | None) -> list[str]:
    """What could serve as the metric."""
    records = _status_records(Path(results)) if results else ()
    return list(dict.fromkeys(name.strip() for _, values in records for name in values))


def _lineage(run: Run) -> list[Attempt]:
    """The last attempt and those that it went on from."""
    fresh = [index for index, attempt in enumerate(run.attempts) if not attempt.resumed_from]
    return run.attempts[max(fresh, default=0) :]


def _in_status_files(results: Path, name: str) -> Iterator[Score]:
    for record, values in _status_records(results):
        with suppress(ValueError, TypeError):
            if not name and (usual := score_in_record(record.get("kpi", {}), record.get("epoch"))):
                yield usual
            for key, value in values.items():
                if _is_same(key, name) and math.isfinite(float(value)):
                    yield Score(key.strip(), float(value), record.get("epoch"))


def _status_records(results: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each record, with its values by name."""
    for path in (results / "status.json", results / "train" / "status.json"):
        with suppress(OSError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, AttributeError):
                    record = json.loads(line)
                    yield record, {**record.get("graphical", {}), **record.get("kpi", {})}


def _is_same(first: str, second: str) -> bool:
    plain = [name.strip().lower() for name in (first, second)]
    return len({_SYNONYMS.get(name, name) for name in plain}) == 1
