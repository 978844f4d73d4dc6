"""The events of a run. Each is one line of its journal.

Field names are the journal's own, and public (docs/reference.md), but for those stored under `state`.
A new field needs a default, so that older records still open.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from taorun.findings import Finding
from taorun.journal.history import Epoch
from taorun.plan import Plan, StartPoint

FORMAT = 1


class Event(Struct, frozen=True, kw_only=True, tag_field="event"):
    time: str = ""  # set by the journal


class Supervisor(Struct, frozen=True):
    """The process that supervises a run, or last did."""

    pid: int = 0
    host: str = ""
    version: str = ""
    options: dict[str, Any] = {}
    resumed_after: int = 0  # the number of attempts that earlier supervisors made


class Origin(Supervisor, frozen=True):
    """The first supervisor, and the surroundings that a later one must restore."""

    cwd: str = "/"
    env: dict[str, str] = {}
    checks: dict[str, str] = {}  # a check value for each secret
    engine: tuple[str, ...] = field(default=("docker",), name="docker")  # the words that reach it
    newest_checkpoint_ns: int | None = None  # in older records only, which list no files
    marker: str = ""  # a script's alone: in the environment of its own processes
    scratch: str | None = None  # and the folder of its shims


class Change(Struct, frozen=True):
    remedy: str
    setting: str
    old: Any
    new: Any
    changes_results: bool


class Setup(Struct, frozen=True):
    """What was decided for an attempt, and what is needed to find it again after a crash."""

    plan: Plan = Plan()
    typed: Plan = Plan()  # the job's own settings at the time
    start_point: StartPoint = field(default=StartPoint(), name="footing")
    remedy: str | None = field(default=None, name="step")  # the one that led to it
    skipped: dict[str, str] = {}  # the remedies that were passed over on the way, with reasons
    chose_checkpoint: bool = False  # taorun did, and not the user's command
    is_fresh_folder: bool = False
    starts_over: bool = False  # earlier attempts trained, but left nothing to go on from
    bends_schedule: bool = False
    typed_rate: float | None = None  # the job's own highest learning rate
    rate_ratio: float | None = (
        None  # of the rate that it trains with to the typed job's, TAO's scaling included
    )
    reads_users_spec: bool = False  # and not a copy
    arguments: tuple[str, ...] | None = None  # what followed NET ACTION; None in older records
    environment: dict[str, Any] = {}  # what taorun set for the job, in its container or on the host
    status_sizes: tuple[int, ...] = ()  # of the status files, before it began
    found: tuple[str, ...] | None = None  # the stamps of the files in its folder before it began
    marker: str = ""  # in the environment of its processes
    scratch: str | None = None


class Assessment(Struct, frozen=True):
    """What the end of an attempt means for the next."""

    verified: bool = False
    phase: str = "startup"
    details: dict[str, str] = {}  # figures and paths from the failure's message
    progressed: bool = False  # it saved a later epoch than it started from
    saved_epoch: int = 0
    failed_after_training: bool = False  # in a later command of its script
    sound_epoch: int | None = None  # the last before the loss diverged; None where it did not
    sound_step: int | None = None
    has_stepped: bool = True
    is_partway: bool = False  # it had steps or epochs to go
    start_failed: bool = False  # it died before its first step, perhaps of taorun's choice of checkpoint
    crowded: tuple[int, ...] = ()  # its GPUs where others held much of the memory
    leftovers: tuple[str, ...] = ()  # processes and containers that would not end
    note: str | None = None  # why an attempt that trained nothing is a success all the same


class Quote(Struct, frozen=True):
    """A line of the log that a diagnosis rests on."""

    line: int
    text: str


class OtherProcess(Struct, frozen=True):
    pid: int
    name: str | None = None
    peak_mib: int | None = None


class GpuUse(Struct, frozen=True):
    index: int
    name: str | None = None
    peak_mib: int | None = None
    total_mib: int | None = None
    peak_utilisation: int | None = None
    others: tuple[OtherProcess, ...] = ()


class Brief(Struct, frozen=True):
    """A run or a sweep in one line of a list."""

    id: str
    outcome: str  # a run's, or "damaged"
    started: str = ""
    name: str | None = None
    network: str | None = None
    attempts: int = 0
    epoch: int | None = None
    epochs: int | None = None
    remedies: str = ""
    expected_end: str | None = None
    action: str | None = "train"
    steps: int = 0
    script: str | None = None  # its file's name
    unfinished_step: str | None = None  # the action of the first
    ended: str | None = None
    seconds: float | None = None  # in which a job ran; None in older records, which lack the fields below too
    waiting: str | None = None
    kind: str | None = None
    cause: str | None = None
    metric: str | None = None
    score: float | None = None
    higher_is_better: bool = True
    typed_batch: int | None = None  # the effective batch that the user asked for
    effective_batch: int | None = None
    changes_results: bool = False
    results_dir: str | None = None
    model: str | None = None
    stamp: str | None = None  # the model's
    has_zero_step: bool = False
    lacks_model: bool = False
    best_model: str | None = None
    best_model_score: float | None = None


class ModelFile(Struct, frozen=True):
    path: str  # on the host
    in_job: str | None = None  # the same, as TAO's next command must be given it
    stamp: str | None = None


class RunStarted(Event, frozen=True, tag="run_started"):
    id: str = ""
    name: str | None = None
    network: str | None = None
    command: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin, name="state")
    action: str | None = "train"  # None for a script, which has that of its steps
    format: int = FORMAT


class RunResumed(Event, frozen=True, tag="run_resumed"):
    supervisor: Supervisor = field(default_factory=Supervisor, name="state")


class MachineSeen(Event, frozen=True, tag="machine_seen"):
    machine: dict[str, Any]  # any of gpus, driver, launcher, image and os


class Noted(Event, frozen=True, tag="note"):
    text: str


class Waited(Event, frozen=True, tag="waiting"):
    waiting: str | None = None  # for what, in words; None once the wait is over


class StepRetried(Event, frozen=True, tag="step_retried"):
    """In a script's journal. The attempts themselves are in those of its steps."""

    step: int
    attempt: int


class Checked(Event, frozen=True, tag="checked"):
    findings: tuple[Finding, ...] = ()
    is_last: bool = False  # no check is still under way


class AttemptStarted(Event, frozen=True, tag="attempt_started"):
    number: int
    argv: tuple[str, ...] = ()
    env: dict[str, str] = {}
    changes: tuple[Change, ...] = ()
    results_dir: str | None = None
    resumed_from: str | None = None
    weights_from: str | None = None
    reproduce: str | None = None
    log: str | None = None  # these two are relative to the record, so that it can be moved
    spec: str | None = None
    setup: Setup = field(default_factory=Setup, name="state")


class AttemptProgressed(Event, frozen=True, tag="attempt_progressed", omit_defaults=True):
    """News of a running attempt. A field that is None is no news."""

    container: str | None = None
    epoch: int | None = None
    epochs: int | None = None
    expected_end: str | None = None
    assessment: Assessment | None = field(default=None, name="state")
    setup: Setup | None = None  # internal, as `state` is


class FilesWritten(Event, frozen=True, tag="files_written"):
    """The stamps of checkpoints and models that the last attempt wrote, or that taorun has copied since."""

    stamps: tuple[str, ...] = field(default=(), name="state")


class Sampled(Event, frozen=True, tag="sampled"):
    epoch: int | None = None
    loss: float | None = None
    gpu_mib: int | None = None  # the peak since the sample before


class EpochEnded(Event, frozen=True, tag="epoch_ended"):
    """It is recorded again where a more exact loss comes later."""

    epoch: int
    loss: float | None = None  # None for a NaN
    step: int | None = None


class Scored(Event, frozen=True, tag="scored"):
    metric: str = field(name="name")
    value: float
    epoch: int | None = None
    higher_is_better: bool = True


class Earlier(Struct, frozen=True, omit_defaults=True):
    results_dir: str | None = None
    changes: tuple[Change, ...] = ()
    scores: tuple[Scored, ...] = ()
    history: tuple[Epoch, ...] = ()


class AttemptEnded(Event, frozen=True, tag="attempt_ended"):
    outcome: str  # succeeded, failed or cancelled
    exit_status: int | None = None  # the job's own
    kind: str | None = None
    cause: str | None = None
    evidence: tuple[Quote, ...] = ()
    advice: str | None = None
    epoch: int | None = None
    epochs: int | None = None
    nan_epoch: int | None = None
    gpus: tuple[GpuUse, ...] = ()
    assessment: Assessment = field(default_factory=Assessment, name="state")


class RunEnded(Event, frozen=True, tag="run_ended"):
    outcome: str  # succeeded, stopped, gave_up or cancelled
    exit_status: int | None = None
    reason: str | None = None
    verified: bool = False
    model: str | None = None
    model_epoch: int | None = None
    best_model: str | None = None
    best_model_epoch: int | None = None
    best_model_score: float | None = None
    model_files: tuple[ModelFile, ...] = field(default=(), name="state")
    warning: str | None = None
    not_tried: dict[str, str] = {}
    next_time: str | None = None
    outputs: tuple[str, ...] = ()  # the files and folders that an action other than training wrote
    same_as: str | None = None  # for a step that --skip-finished answered, the run that had done it
    earlier: Earlier = Earlier()  # and what that run's attempts tell
    brief: Brief | None = None  # so that listing 10,000 runs reads only the end of each journal
    format: int = FORMAT


RunEvent = (
    RunStarted
    | RunResumed
    | MachineSeen
    | Noted
    | Waited
    | StepRetried
    | Checked
    | AttemptStarted
    | AttemptProgressed
    | FilesWritten
    | Sampled
    | EpochEnded
    | Scored
    | AttemptEnded
    | RunEnded
)

# Version 0.1.0 kept a switch in the plan for each of these remedies.
_OLD_SWITCHES = {
    "amp": "amp",
    "dali": "dali",
    "growth": "memory_growth",
    "nccl": "peer_to_peer",
    "xla": "xla",
}


def upgrade(line: Mapping[str, Any]) -> None:
    """Brings a line that an earlier release wrote into today's shape."""
    state = line.get("state", {}) if line["event"] == "attempt_started" else {}
    if "xla" in (plan := state.get("plan", {})):
        plan["applied"] = [
            name for name, switch in _OLD_SWITCHES.items() if plan[switch] != state["typed"][switch]
        ]
