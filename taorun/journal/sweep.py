"""A sweep's record: which trials it has, and how they ended. Each trial's run has a record of its own."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from taorun.errors import UsageError
from taorun.files import is_locked
from taorun.journal.events import FORMAT, Change, Event
from taorun.journal.file import JOURNAL, JournalFile, masked, read_events, timestamp
from taorun.journal.store import records_home
from taorun.masking import Masker

Values = dict[str, Any]  # by swept key


class Trial(Struct, frozen=True, array_like=True):
    """One set of values. Jobs in Slurm's queue hold it pickled, so its module and its fields must stay."""

    id: str  # also its run's
    number: int
    values: Values


class TrialResult(Struct, frozen=True):
    run: str | None = None
    outcome: str = "pending"  # or a run's, or pruned, or does_not_fit
    kind: str | None = None
    metric: float | None = None
    metric_name: str | None = None
    changes: tuple[Change, ...] = ()
    changes_results: bool = False
    results_dir: str | None = None
    model: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.outcome in ("succeeded", "pruned")

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("stopped", "gave_up", "does_not_fit")


class RankedTrial(TrialResult, frozen=True):
    number: int = 0
    rank: int | None = None
    values: Values = {}

    def to_json(self) -> dict[str, Any]:
        fields = {"number": self.number, "rank": self.rank, "values": self.values, **structs.asdict(self)}
        del fields["metric_name"]
        return {**fields, "changes": [structs.asdict(change) for change in self.changes]}


class Ranking(Struct, frozen=True):
    """A sweep as it stands, with its best trial first."""

    id: str
    name: str
    command: tuple[str, ...]
    started: str
    keys: tuple[str, ...]
    outcome: str
    exit_status: int | None
    reason: str | None
    metric: str | None
    higher_is_better: bool
    trials: tuple[RankedTrial, ...]

    @property
    def best(self) -> RankedTrial | None:
        return next((trial for trial in self.trials if trial.rank == 1), None)

    def to_json(self) -> dict[str, Any]:
        """The sweep as `taorun sweep --json` prints it."""
        lists = {"command": list(self.command), "keys": list(self.keys)}
        return {**structs.asdict(self), **lists, "trials": [trial.to_json() for trial in self.trials]}


class SweepStarted(Event, frozen=True, tag="sweep_started"):
    name: str
    command: tuple[str, ...]
    keys: tuple[str, ...] = ()
    metric: str | None = None
    higher_is_better: bool | None = None
    base: str = ""  # the fingerprint of what the trials share
    salt: str = ""  # keeps a sweep whose record was deleted out of the folders of its earlier trials
    pid: int = 0  # of the process that runs it
    host: str = ""
    format: int = FORMAT


class TrialsEnrolled(Event, frozen=True, tag="trials_enrolled"):
    ids: str  # parted by spaces
    new: tuple[Trial, ...]


class TrialsSubmitted(Event, frozen=True, tag="trials_submitted"):
    jobs: dict[str, str]  # Slurm's ids, by trial


class TrialPruned(Event, frozen=True, tag="trial_pruned"):
    id: str


class TrialEnded(Event, frozen=True, tag="trial_ended"):
    id: str
    result: TrialResult


class SweepEnded(Event, frozen=True, tag="sweep_ended"):
    outcome: str
    exit_status: int | None = None
    reason: str | None = None


SweepEvent = SweepStarted | TrialsEnrolled | TrialsSubmitted | TrialPruned | TrialEnded | SweepEnded


def sweep_folder(sweep_id: str) -> Path:
    return records_home() / "sweeps" / sweep_id


def sweep_ids() -> list[str]:
    return [path.parent.name for path in records_home().glob(f"sweeps/*/{JOURNAL}")]


class SweepJournal:
    """A sweep's events, and what they add up to. It keeps nothing on disk until it is `writing`.

    Its tables are changed in place: copying them at each event would be slow with 100,000 trials.
    """

    def __init__(self, sweep_id: str, masker: Masker | None = None) -> None:
        self.id = sweep_id
        self.folder = sweep_folder(sweep_id)
        self.masker = masker or Masker()
        self._file: JournalFile | None = None
        self._read()

    @property
    def trials(self) -> list[Trial]:
        """Those of the sweep as it was last defined."""
        return [self.known[trial_id] for trial_id in self._members]

    @property
    def outcome(self) -> str:
        if self.ending:
            return self.ending.outcome
        with suppress(OSError):
            return "running" if self._file or is_locked(self.folder / JOURNAL) else "lost"
        return "pending"

    @contextmanager
    def writing(self) -> Iterator[None]:
        file = JournalFile(self.folder)
        try:
            try:
                is_ours = file.lock()
            except OSError as error:
                raise UsageError(
                    f"cannot write to {self.folder} ({error.strerror}); set TAORUN_HOME"
                ) from None
            if not is_ours:
                raise UsageError(f"this sweep is already running; see taorun report {self.id}")
            self._read()
            self._file = file
            yield
        finally:
            self._file = None
            file.close()

    def number_for(self, trial_id: str) -> int:
        """A trial's number, which it keeps however the sweep grows."""
        numbers = self._numbers.setdefault(self.definition.base, {})
        return numbers.setdefault(trial_id, len(numbers) + 1)

    def enrol(self, trials: Iterable[Trial]) -> None:
        """Makes these trials part of the sweep as it is now defined."""
        by_id = {trial.id: trial for trial in trials}
        new = tuple(trial for trial in by_id.values() if trial.id not in self.known)
        self.record(TrialsEnrolled(" ".join(by_id), new))

    def record(self, event: SweepEvent) -> None:
        event = masked(structs.replace(event, time=timestamp()), self.masker)
        self._apply(event)
        if self._file:
            with suppress(OSError):  # the runs' own records still tell which trials have finished
                self._file.append(event)

    def _read(self) -> None:
        self.started: str | None = None
        self.last_trained: str | None = None  # the last start at which a trial ran
        self.definition = SweepStarted("", ())  # the latest
        self.ending: SweepEnded | None = None
        self.known: dict[str, Trial] = {}  # all that it ever held
        self.results: dict[str, TrialResult] = {}  # they outlive `taorun runs --prune`
        self.settled: dict[str, str] = {}  # when each result was recorded, if under today's metric
        self.pruned: set[str] = set()
        self.jobs: dict[str, str] = {}  # Slurm's, of the trials that were last seen there
        self._members: dict[str, None] = {}
        self._numbers: dict[str, dict[str, int]] = {}  # by base, then by trial
        if os.path.exists(self.folder / JOURNAL):  # noqa: PTH110 - never raises
            for event in read_events(self.folder, SweepEvent, f"sweep {self.id}"):
                self._apply(event)

    def _apply(self, event: SweepEvent) -> None:
        match event:
            case SweepStarted():
                self.settled = self.settled if event.metric == self.definition.metric else {}
                self.started, self.definition = self.started or event.time, event
                self.ending, self._members = None, {}
            case TrialsEnrolled():
                numbers = self._numbers.setdefault(self.definition.base, {})
                for trial in event.new:
                    self.known[trial.id], numbers[trial.id] = trial, trial.number
                self._members |= {each: None for each in event.ids.split() if each in self.known}
            case TrialsSubmitted():
                self.jobs |= event.jobs
            case TrialPruned():
                self.pruned.add(event.id)
            case TrialEnded():
                self.results[event.id], self.settled[event.id] = event.result, event.time
                self.jobs.pop(event.id, None)
                self.last_trained = self.definition.time
            case SweepEnded():
                self.ending = event


def readable_sweeps() -> Iterator[SweepJournal]:
    """The sweeps on record. A damaged one must not hide the others."""
    for sweep_id in sweep_ids():
        with suppress(UsageError):
            yield SweepJournal(sweep_id)
