"""What the Python API returns: the objects of `--json`, with their keys as attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar


class Result:
    """A JSON object, read as `result.name` or `result["name"]`. No dict, whose methods would hide `keys`."""

    _parts: ClassVar[Mapping[str, type["Result | Row"]]] = {}

    def __init__(self, fields: Mapping[str, Any], text: str | None = None) -> None:
        self._fields, self._text = dict(fields), text
        for name, value in fields.items():
            if (part := self._parts.get(name)) and value is not None:
                value = [part(item) for item in value] if isinstance(value, list) else part(value)
            setattr(self, name, value)

    def to_json(self) -> dict[str, Any]:
        return dict(self._fields)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __eq__(self, other: object) -> bool:
        return self._fields == (other._fields if isinstance(other, Result) else other)

    def __repr__(self) -> str:
        return self._text or f"{type(self).__name__}({self._fields})"


class Row(dict[str, Any]):
    """A flat object, read in the same two ways. It is a dict, so that pandas makes a table of a list."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        vars(self).update(fields)

    def to_json(self) -> dict[str, Any]:
        return dict(self)


class Epoch(Row):
    epoch: int | None
    epochs_trained: int | None
    attempt: int
    time: str
    loss: float | None
    score: float | None


class RunRow(Row):
    """A run as `taorun runs --csv` has it."""

    id: str
    name: str | None
    type: str
    network: str | None
    action: str | None
    outcome: str
    kind: str | None
    cause: str | None
    alert: str | None
    metric: str | None
    score: float | None
    best_model_score: float | None
    seconds: float | None
    effective_batch: int | None
    typed_batch: int | None
    changes_results: bool
    attempts: int
    epoch: int | None
    epochs: int | None
    started: str | None
    ended: str | None
    sweep: str | None
    results_dir: str | None
    model: str | None
    best_model: str | None


class Change(Result):
    remedy: str
    setting: str
    old: Any
    new: Any
    changes_results: bool


class Evidence(Result):
    line: int
    text: str


class Gpu(Result):
    index: int
    name: str | None
    peak_mib: int | None
    total_mib: int | None
    peak_utilisation: int | None
    others: list[dict[str, Any]]


class Metric(Result):
    name: str
    last: float
    best: float
    higher_is_better: bool


class Attempt(Result):
    _parts: ClassVar = {"changes": Change, "evidence": Evidence, "gpus": Gpu}
    number: int
    argv: list[str]
    env: dict[str, str]
    started: str
    ended: str | None
    outcome: str
    exit_status: int | None
    kind: str | None
    cause: str | None
    evidence: list[Evidence]
    advice: str | None
    epoch: int | None
    epochs: int | None
    nan_epoch: int | None
    expected_end: str | None
    changes: list[Change]
    results_dir: str | None
    resumed_from: str | None
    weights_from: str | None
    container: str | None
    gpus: list[Gpu]
    reproduce: str | None
    log: str | None
    spec: str | None
    scores: list[dict[str, Any]]


class Run(Result):
    """A run, as `taorun show --json` describes it. It displays as the summary that it ended with."""

    _parts: ClassVar[dict[str, type[Result | Row]]] = {
        "attempts": Attempt,
        "metric": Metric,
        "history": Epoch,
    }
    id: str
    name: str | None
    network: str
    action: str | None
    command: list[str]
    started: str
    ended: str | None
    outcome: str
    waiting: str | None
    exit_status: int | None
    reason: str | None
    verified: bool
    changes_results: bool
    effective_batch: int | None
    results_dir: str | None
    model: str | None
    model_epoch: int | None
    best_model: str | None
    best_model_epoch: int | None
    best_model_score: float | None
    outputs: list[str]
    same_as: str | None
    metric: Metric | None
    history: list[Epoch]
    warning: str | None
    not_tried: dict[str, str]
    next_time: str | None
    machine: dict[str, Any]
    notes: list[str]
    findings: list[dict[str, Any]]
    attempts: list[Attempt]
    steps: list["Run"]


Run._parts["steps"] = Run


class Explanation(Result):
    """A diagnosis, as `taorun explain --json` describes it."""

    _parts: ClassVar = {"evidence": Evidence}
    outcome: str
    kind: str | None
    action: str
    evidence: list[Evidence]
    advice: str


class Trial(Result):
    _parts: ClassVar = {"changes": Change}
    number: int
    rank: int | None
    values: dict[str, Any]
    run: str | None
    outcome: str
    kind: str | None
    metric: float | None
    changes: list[Change]
    changes_results: bool
    results_dir: str | None
    model: str | None


class Sweep(Result):
    """A sweep, as `taorun sweep --json` describes it, the best trial first. It displays as the table."""

    _parts: ClassVar = {"trials": Trial}
    id: str
    name: str
    command: list[str]
    started: str
    outcome: str
    exit_status: int | None
    reason: str | None
    metric: str | None
    higher_is_better: bool
    keys: list[str]
    trials: list[Trial]


class Event(Result):
    """A run's events are those of `--on-event`, and have `run`; a sweep's have `trial`."""

    _parts: ClassVar = {"run": Run, "trial": Trial, "changes": Change}
    event: str
    title: str
    text: str
    run: Run
    trial: Trial
    kind: str | None
    cause: str | None
    changes: list[Change]
