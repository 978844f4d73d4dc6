"""A run as its journal tells it. Everything that taorun shows comes from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

FORMAT = 1


@dataclass(eq=False, repr=False)
class Attempt:
    number: int = 0
    argv: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    started: str | None = None
    ended: str | None = None
    outcome: str = "running"  # then succeeded, failed, cancelled or lost
    exit_status: int | None = None  # the job's own
    kind: str | None = None
    cause: str | None = None
    evidence: list[dict[str, Any]] = field(default_factory=list)
    advice: str | None = None
    epoch: int | None = None
    epochs: int | None = None
    nan_epoch: int | None = None  # in which the loss turned NaN; some networks train on after it
    expected_end: str | None = None
    changes: list[dict[str, Any]] = field(default_factory=list)
    results_dir: str | None = None
    resumed_from: str | None = None
    weights_from: str | None = None
    container: str | None = None
    gpus: list[dict[str, Any]] = field(default_factory=list)
    reproduce: str | None = None  # a shell line that runs it without taorun
    log: str | None = None
    spec: str | None = None
    scores: list[dict[str, Any]] = field(default_factory=list)  # time, name, value, epoch, higher_is_better
    samples: list[dict[str, Any]] = field(default_factory=list)  # time, epoch, loss, gpu_mib
    state: dict[str, Any] = field(default_factory=dict)  # for taorun alone, to go on from


@dataclass(eq=False, repr=False)
class Run:
    id: str
    name: str | None = None
    network: str | None = None
    command: list[str] = field(default_factory=list)
    started: str | None = None
    ended: str | None = None
    outcome: str = "running"
    exit_status: int | None = None
    reason: str | None = None
    verified: bool = False
    results_dir: str | None = None
    model: str | None = None
    warning: str | None = None
    not_tried: dict[str, str] = field(default_factory=dict)
    next_time: str | None = None
    machine: dict[str, Any] = field(default_factory=dict)  # gpus, driver, launcher, image, os
    notes: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def changes_results(self) -> bool:
        """Starting the schedule again from saved weights does too."""
        return any(
            attempt.weights_from or any(change["changes_results"] for change in attempt.changes)
            for attempt in self.attempts
        )

    @property
    def metric(self) -> dict[str, Any] | None:
        """The last validation score, and the best of the attempts that the last one went on from."""
        scores: list[dict[str, Any]] = []
        for attempt in self.attempts:
            scores = [*scores, *attempt.scores] if attempt.resumed_from else attempt.scores
        if not scores:
            return None
        last = scores[-1]
        values = [score["value"] for score in scores if score["name"] == last["name"]]
        best = max(values) if last["higher_is_better"] else min(values)
        return {
            "name": last["name"],
            "last": last["value"],
            "best": best,
            "higher_is_better": last["higher_is_better"],
        }

    def apply(self, event: Mapping[str, Any], folder: Path) -> None:
        """An event's fields have the names of the attributes that they set."""
        name, time = event["event"], event.get("time")
        if name == "run_started":
            _update(self, {**event, "id": self.id, "started": time})
        elif name == "run_resumed":
            self.mark_lost()
            for each in fields(Run):
                if each.name in ("ended", "outcome", "exit_status", "reason", "warning", "next_time"):
                    setattr(self, each.name, each.default)
            _update(self, event)
        elif name == "run_ended":
            self.mark_lost()
            _update(self, {**event, "ended": time})
        elif name == "machine_seen":
            self.machine.update(event["machine"])
        elif name == "note":
            self.notes.append(event["text"])
        elif name == "attempt_started":
            self.attempts.append(Attempt(started=time))
            # Kept relative, so that a records folder can be moved.
            paths = {key: str(folder / event[key]) for key in ("log", "spec") if event.get(key)}
            _update(self.attempts[-1], {**event, **paths})
            self.results_dir = self.attempts[-1].results_dir
        elif name in ("scored", "sampled") and self.attempts:
            series = self.attempts[-1].scores if name == "scored" else self.attempts[-1].samples
            series.append({key: value for key, value in event.items() if key != "event"})
        elif name in ("attempt_progressed", "attempt_ended") and self.attempts:
            _update(self.attempts[-1], {**event, "ended": time if name == "attempt_ended" else None})

    def mark_lost(self) -> None:
        """Its supervisor is gone, so nothing that the journal left open is still watched."""
        parts: list[Run | Attempt] = [self, *self.attempts]
        for each in parts:
            if each.outcome == "running":
                each.outcome = "lost"

    def to_json(self) -> dict[str, Any]:
        attempts = [_public(attempt) for attempt in self.attempts]
        return {
            **_public(self),
            "changes_results": self.changes_results,
            "metric": self.metric,
            "attempts": attempts,
        }


def _public(part: Run | Attempt) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name not in ("state", "samples")}


def _update(target: Run | Attempt, event: Mapping[str, Any]) -> None:
    for each in fields(target):
        if each.name == "state":
            target.state.update(event.get("state", {}))
        elif each.name in event:
            setattr(target, each.name, event[each.name])
