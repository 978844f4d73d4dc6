"""Several runs side by side: the settings that differ, and what makes their scores hard to compare."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from taorun.journal.brief import brief_of
from taorun.journal.state import Run
from taorun.report.score_notes import score_name, unscored_model
from taorun.report.wording import (
    change_in_words,
    duration,
    net_changes,
    one_line,
    outcome_of,
    score,
    short_cause,
    short_metric,
    spelled,
)

CHANGED, CHANGED_NOTE = "*", "* not as first typed"


@dataclass(frozen=True)
class Comparison:
    runs: Sequence[Run]
    jobs: Sequence[Run]  # what each stands for: a script for its last training
    differences: dict[str, list[Any]]  # by setting, a value for each run; None where a run has none
    notes: Sequence[str] = ()  # further warnings

    @property
    def labels(self) -> list[str]:
        """Each run's name, or its id where the name does not tell it apart."""
        names = Counter(run.name for run in self.runs)
        return [one_line(run.name) if run.name and names[run.name] == 1 else run.id for run in self.runs]

    @property
    def warnings(self) -> list[str]:
        own = (
            f"{label} {each}"
            for label, run, job in zip(self.labels, self.runs, self.jobs, strict=True)
            for each in _doubts(run, job)
        )
        return [*own, *_unlike_things(self.jobs), *self.notes]

    @property
    def leaders(self) -> list[int]:
        """The places of the finished runs with the best score, if all were scored alike."""
        scored = {
            place: job.metric
            for place, job in enumerate(self.jobs)
            if job.metric and job.outcome == "succeeded"
        }
        if len({metric.name for metric in scored.values()}) != 1:
            return []
        merits = {place: each.last if each.higher_is_better else -each.last for place, each in scored.items()}
        return [place for place, merit in merits.items() if merit == max(merits.values())]

    @property
    def has_changed_values(self) -> bool:
        return any(not _changed_settings(job).isdisjoint(self.differences) for job in self.jobs)

    def result_rows(self) -> dict[str, list[str]]:
        """What came of each run, in words. A row that no run has is left out."""
        columns = [_results(run, job) for run, job in zip(self.runs, self.jobs, strict=True)]
        return {
            name: [each[name] for each in columns]
            for name in columns[0]
            if any(each[name] != "-" for each in columns)
        }

    def setting_rows(self) -> dict[str, list[str]]:
        """The differences in words, with a mark on each value that a retry or a resume changed."""
        changed = list(map(_changed_settings, self.jobs))
        return {
            setting: [
                one_line(spelled(value)) + CHANGED * (setting in of_run)
                for value, of_run in zip(values, changed, strict=True)
            ]
            for setting, values in self.differences.items()
        }

    def to_json(self) -> dict[str, Any]:
        runs = [run.to_json() for run in self.runs]
        return {"runs": runs, "differences": self.differences, "warnings": self.warnings}


def differences_in(runs: Sequence[Run], settings: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    # A block that occurs once has no index in its path, and is the same as the first of several.
    spellings = {name.replace("[0]", ""): name for each in settings for name in each}
    tables = [{name.replace("[0]", ""): value for name, value in each.items()} for each in settings]
    values = {"network": [run.network for run in runs]}
    values |= {name: [each.get(key) for each in tables] for key, name in spellings.items()}
    return {name: row for name, row in values.items() if any(each != row[0] for each in row)}


def _changed_settings(job: Run) -> set[str]:
    return {change.setting for change in job.changes}


def _results(run: Run, job: Run) -> dict[str, str]:
    whole, brief, metric = brief_of(run), brief_of(job), job.metric
    has_failed = run.outcome in ("stopped", "gave_up")
    best = score(job.best_model_score) if job.best_model_score is not None else "-"
    was = f" (was {brief.typed_batch})" if brief.typed_batch not in (None, brief.effective_batch) else ""
    return {
        "outcome": outcome_of(whole) + (f": {short_cause(whole.kind, whole.cause)}" if has_failed else ""),
        "score": f"{short_metric(score_name(job))} = {score(metric.last)}" if metric else "-",
        "best checkpoint": best + (f", epoch {job.best_model_epoch}" if job.best_model_epoch else ""),
        "last epoch": f"{brief.epoch} of {brief.epochs or '?'}" if brief.epoch else "-",
        "took": duration(brief.seconds or 0),
        "effective batch": f"{brief.effective_batch}{was}" if brief.effective_batch else "-",
    }


def _doubts(run: Run, job: Run) -> Iterator[str]:
    if altering := [change for change in net_changes(job) if change.changes_results]:
        changes = "; ".join(change_in_words(each, is_short=True) for each in altering)
        yield f"did not run as first typed, which makes the comparison unfair: {changes}."
    if job.lineage and job.lineage[0].weights_from:
        yield "restarted from saved weights, so it has trained for longer than its settings say."
    if job.outcome != "succeeded" and job.metric:
        yield "has not finished, so its score is that of an earlier epoch."
    if run.is_script and job.outcome == "succeeded" and (run.outcome != "succeeded" or run.reason):
        yield "is a script that did not finish all of its steps."
    if (trainings := sum(step.trains for step in run.steps)) > 1:
        yield f"has {trainings} trainings, and only its last is compared; name another as {run.id}.N."
    if unscored := unscored_model(job):
        yield f"has no score for its model: {unscored}."
    if job.trains and not any(os.path.exists(each.spec or "") for each in job.attempts[-1:]):  # noqa: PTH110
        yield "has no spec on record, so only its command is compared."


def _unlike_things(jobs: Sequence[Run]) -> Iterator[str]:
    if len(metrics := dict.fromkeys(job.metric.name for job in jobs if job.metric)) > 1:
        yield f"The scores are of different metrics: {', '.join(metrics)}."
    if len(images := dict.fromkeys(filter(None, (job.machine.get("image") for job in jobs)))) > 1:
        yield f"The runs used different TAO containers: {', '.join(images)}."
