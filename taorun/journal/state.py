"""The state of a run, and the one pure function that folds events into it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from taorun.findings import Finding
from taorun.journal.events import (
    Assessment,
    AttemptEnded,
    AttemptProgressed,
    AttemptStarted,
    Change,
    Checked,
    Earlier,
    EpochEnded,
    Event,
    FilesWritten,
    GpuUse,
    MachineSeen,
    ModelFile,
    Noted,
    Origin,
    Quote,
    RunEnded,
    RunEvent,
    RunResumed,
    RunStarted,
    Sampled,
    Scored,
    Setup,
    StepRetried,
    Supervisor,
    Waited,
)
from taorun.journal.history import Epoch, history_of
from taorun.plan import TRAININGS

_NOT_IN_JSON = (
    *("folder", "origin", "supervisor", "earlier", "steps", "waiting_since", "model_files"),
    *("setup", "assessment", "samples", "epoch_ends", "wrote", "of_epoch"),
)
BEST_MODEL = ("best_model", "best_model_epoch", "best_model_score")


@dataclass(frozen=True)
class Attempt:
    """One start of the job. docs/reference.md describes the public fields."""

    number: int = 0
    argv: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    started: str | None = None
    ended: str | None = None
    outcome: str = "running"  # then succeeded, failed, cancelled or lost
    exit_status: int | None = None
    kind: str | None = None
    cause: str | None = None
    evidence: tuple[Quote, ...] = ()
    advice: str | None = None
    epoch: int | None = None
    epochs: int | None = None
    nan_epoch: int | None = None
    expected_end: str | None = None
    changes: tuple[Change, ...] = ()
    results_dir: str | None = None
    resumed_from: str | None = None
    weights_from: str | None = None
    container: str | None = None
    gpus: tuple[GpuUse, ...] = ()
    reproduce: str | None = None
    log: str | None = None
    spec: str | None = None
    scores: tuple[Scored, ...] = ()
    samples: tuple[Sampled, ...] = ()
    epoch_ends: tuple[EpochEnded, ...] = ()
    wrote: frozenset[str] | None = None  # the stamps of its files; None until its folder has been compared
    setup: Setup = field(default_factory=Setup)
    assessment: Assessment = field(default_factory=Assessment)

    @property
    def last_seen(self) -> str | None:
        """When it ended, or for a lost one its last sign of life. None while it runs."""
        if self.ended or self.outcome == "running":
            return self.ended
        events: tuple[Event, ...] = (*self.samples, *self.scores)
        return max((each.time for each in events), default=self.started)


@dataclass(frozen=True)
class Metric:
    name: str
    last: float
    best: float
    higher_is_better: bool
    of_epoch: int | None = None  # that `last` was measured in


@dataclass(frozen=True)
class Run:
    """All attempts at one job. docs/reference.md describes the public fields."""

    id: str
    folder: Path = Path()  # of its record
    name: str | None = None
    network: str | None = None
    action: str | None = "train"
    command: tuple[str, ...] = ()
    started: str | None = None
    ended: str | None = None
    outcome: str = "running"
    waiting: str | None = None
    waiting_since: str | None = None
    exit_status: int | None = None
    reason: str | None = None
    verified: bool = False
    results_dir: str | None = None
    model: str | None = None
    model_epoch: int | None = None
    best_model: str | None = None
    best_model_epoch: int | None = None
    best_model_score: float | None = None
    model_files: tuple[ModelFile, ...] = ()
    outputs: tuple[str, ...] = ()
    same_as: str | None = None
    earlier: Earlier = field(default_factory=Earlier)
    warning: str | None = None
    not_tried: Mapping[str, str] = field(default_factory=dict)
    next_time: str | None = None
    machine: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # the warnings and errors of the checks at its last start
    attempts: tuple[Attempt, ...] = ()
    steps: tuple["Run", ...] = ()  # of a script; see steps.py
    origin: Origin = field(default_factory=Origin)
    supervisor: Supervisor = field(default_factory=Supervisor)

    @property
    def is_script(self) -> bool:
        return bool(self.origin.marker)

    @property
    def trains(self) -> bool:
        return self.action in TRAININGS

    @property
    def current_attempts(self) -> tuple[Attempt, ...]:
        """The attempts since the run was started or resumed: a person who resumes grants a new budget."""
        return self.attempts[self.supervisor.resumed_after :]

    @property
    def lineage(self) -> tuple[Attempt, ...]:
        """The last attempt, and those whose training it continued."""
        fresh = [index for index, attempt in enumerate(self.attempts) if not attempt.resumed_from]
        return self.attempts[max(fresh, default=0) :]

    @property
    def history(self) -> list[Epoch]:
        return [*self.earlier.history, *history_of(self.attempts)] if self.trains else []

    @property
    def changes(self) -> tuple[Change, ...]:
        return (*self.earlier.changes, *(change for attempt in self.attempts for change in attempt.changes))

    @property
    def changes_results(self) -> bool:
        """Whether a change alters the experiment, as does starting the schedule again from saved weights."""
        has_restarted = any(attempt.weights_from for attempt in self.attempts)
        return has_restarted or any(change.changes_results for change in self.changes)

    @property
    def effective_batch(self) -> int | None:
        """How many samples made one update in its last attempt, where the batch is known."""
        plan = self.attempts[-1].setup.plan if self.attempts and self.trains else None
        return plan.effective_batch if plan and plan.batch else None

    @property
    def written(self) -> frozenset[str]:
        """The stamps of the checkpoints and models that its attempts wrote."""
        return frozenset().union(*(attempt.wrote or () for attempt in self.attempts))

    def went_into_model(self, epoch: int | None) -> bool:
        """False for an epoch that was trained after the model was saved."""
        return epoch is None or self.model_epoch is None or epoch <= self.model_epoch

    @property
    def metric(self) -> Metric | None:
        """The last validation score up to the model's epoch, and the best of the same training."""
        scores = [each for one in self.lineage for each in one.scores if self.went_into_model(each.epoch)]
        if not (scores := scores or list(self.earlier.scores)):
            return None
        last = scores[-1]
        values = [score.value for score in scores if score.metric == last.metric]
        best = max(values) if last.higher_is_better else min(values)
        return Metric(last.metric, last.value, best, last.higher_is_better, last.epoch)

    @property
    def has_scored_zero(self) -> bool:
        metric = self.metric if self.outcome == "succeeded" else None
        return metric is not None and metric.higher_is_better and metric.last == 0

    def to_json(self) -> dict[str, Any]:
        """The run as `taorun show --json` prints it."""
        derived = {
            "changes_results": self.changes_results,
            "effective_batch": self.effective_batch,
            "metric": _to_json(self.metric),
            "history": _to_json(self.history),
        }
        return {**_to_json(self), **derived, "steps": [step.to_json() for step in self.steps]}


def apply(run: Run, event: RunEvent) -> Run:
    """The run after one more event. An event's fields set the state's fields of the same names."""
    match event:
        case RunStarted():
            return replace(
                run, **_fields_of(event, but=("id", "format")), started=event.time, supervisor=event.origin
            )
        case RunResumed():
            reopened: dict[str, Any] = dict.fromkeys(
                ("ended", "exit_status", "reason", "warning", "next_time", *BEST_MODEL)
            )
            reopened |= {"outcome": "running", "supervisor": event.supervisor, "findings": ()}
            return replace(abandoned(run), **reopened)
        case RunEnded():
            ended = replace(abandoned(run), **_fields_of(event, but=("brief", "format")), ended=event.time)
            return replace(ended, results_dir=run.results_dir or event.earlier.results_dir)
        case MachineSeen():
            return replace(run, machine={**run.machine, **event.machine})
        case Noted():
            return replace(run, notes=(*run.notes, event.text))
        case Waited():
            since = run.waiting_since if run.waiting else event.time
            return replace(run, waiting=event.waiting, waiting_since=since)
        case StepRetried():
            return run
        case Checked():
            return replace(run, findings=(*run.findings, *event.findings))
        case AttemptStarted():
            log, spec = (name and str(run.folder / name) for name in (event.log, event.spec))
            attempt = Attempt(
                **_fields_of(event, but=("log", "spec")), log=log, spec=spec, started=event.time
            )
            return replace(run, attempts=(*run.attempts, attempt), results_dir=attempt.results_dir)
        case _ if run.attempts:
            return replace(run, attempts=(*run.attempts[:-1], _apply_to_attempt(run.attempts[-1], event)))
    return run


def fold(run: Run, events: Iterable[RunEvent]) -> Run:
    for event in events:
        run = apply(run, event)
    return run


def abandoned(run: Run) -> Run:
    """The run once its supervisor is gone: whatever the journal left open is lost."""
    attempts = (replace(each, outcome="lost") if each.outcome == "running" else each for each in run.attempts)
    outcome = "lost" if run.outcome == "running" else run.outcome
    return replace(run, attempts=tuple(attempts), outcome=outcome, waiting=None)


def name_writers(runs: Sequence[Run], stamps: Set[str]) -> str:
    """In words, which of these runs wrote the files with these stamps."""
    writers = [run for run in runs if not stamps.isdisjoint(run.written)]
    # A run that was lost, or recorded by an older taorun, lists no files.
    writers = writers or [run for run in runs if any(each.wrote is None for each in run.attempts)][:1]
    names = [f"run {run.id}" + (f" ({run.name})" if run.name else "") for run in writers[:3]]
    return " and ".join(names) or "a training that is not on record"


def _apply_to_attempt(
    attempt: Attempt, event: AttemptProgressed | FilesWritten | Sampled | EpochEnded | Scored | AttemptEnded
) -> Attempt:
    if isinstance(event, FilesWritten):
        return replace(attempt, wrote=frozenset(event.stamps).union(attempt.wrote or ()))
    if isinstance(event, Sampled):
        return replace(attempt, samples=(*attempt.samples, event))
    if isinstance(event, EpochEnded):
        return replace(attempt, epoch_ends=(*attempt.epoch_ends, event))
    if isinstance(event, Scored):
        return replace(attempt, scores=(*attempt.scores, event))
    news = {name: value for name, value in _fields_of(event).items() if value is not None}
    return replace(attempt, **news, ended=event.time if isinstance(event, AttemptEnded) else None)


def _fields_of(event: Event, but: tuple[str, ...] = ()) -> dict[str, Any]:
    return {
        name: value for name, value in msgspec.structs.asdict(event).items() if name not in ("time", *but)
    }


def _to_json(value: Any) -> Any:
    if isinstance(value, Run | Attempt | Metric | Epoch):
        names = (each.name for each in fields(value) if each.name not in _NOT_IN_JSON)
        return {name: _to_json(getattr(value, name)) for name in names}
    if isinstance(value, msgspec.Struct):
        return {
            each.encode_name: _to_json(getattr(value, each.name)) for each in msgspec.structs.fields(value)
        }
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    return [_to_json(item) for item in value] if isinstance(value, tuple | list) else value
