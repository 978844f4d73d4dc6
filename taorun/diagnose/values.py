"""The values that a scan produces: progress, findings and a diagnosis."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Literal

Phase = Literal["startup", "training", "validation"]

UNKNOWN = "unknown"  # the kind of a failure that no signature explains


class Role(str, Enum):
    """What a line says about the job. Where a line fits several roles, the first listed wins."""

    HARMLESS = "harmless"  # looks alarming and is not
    CAUSE = "cause"
    VAGUE = "vague"  # a generic error that usually means its kind
    ALARM = "alarm"  # a warning that a job may survive, though few do
    FALLOUT = "fallout"  # follows a failure elsewhere, such as on another rank
    HINT = "hint"  # may explain a crash, but healthy runs print it too
    VERDICT = "verdict"  # the job itself says that it failed
    ENDING = "ending"  # a traceback or a crash: something failed, no telling what
    BUG = "bug"  # an exception that no trouble with the machine would raise
    EXCEPTION = "exception"  # any other exception, or a shell's complaint


FATAL_ROLES = frozenset({Role.CAUSE, Role.VAGUE, Role.FALLOUT, Role.VERDICT, Role.ENDING})
ERROR_ROLES = frozenset({Role.ENDING, Role.BUG, Role.EXCEPTION})


@dataclass(frozen=True, order=True)
class Kind:
    """A kind of failure, such as `gpu_oom`."""

    name: str
    action: Literal["retry", "stop"]
    title: str
    advice: str


@dataclass(frozen=True)
class Progress:
    """How far training has come."""

    epoch: int | None = None  # the epoch under way, counted from 1
    epochs: int | None = None
    step: int | None = None
    loss: float | None = None
    advances: int = 0  # grows with every step that has a finite loss, and with validation
    first_epoch: int | None = None  # that of its first step
    is_partway: bool = False  # its last line of progress had steps or epochs to go
    phase: Phase = "startup"
    steps_per_epoch: int | None = None  # where the output tells


@dataclass(frozen=True)
class Finding:
    """A line that a signature matched."""

    kind: str
    role: Role
    line: int
    text: str
    details: Mapping[str, str]
    phase: Phase
    steps: int  # how many training steps had been seen by then
    advice: str | None = None
    from_user: bool = False


@dataclass(frozen=True)
class Evidence:
    """A quoted line of output, with its number."""

    line: int
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """Whether a job failed, of what, and the lines that show it."""

    outcome: Literal["succeeded", "failed", "unknown"]
    verified: bool = False  # success rests on evidence of the end, not on the exit status alone
    kind: str | None = None
    action: Literal["retry", "stop", "none"] = "none"
    evidence: tuple[Evidence, ...] = ()
    advice: str = ""
    phase: Phase = "startup"
    details: Mapping[str, str] = field(default_factory=dict)  # such as `path` or `requested_bytes`
    is_guess: bool = False  # TAO dropped its reason, and the kind is only the usual one

    def described(self) -> dict[str, object]:
        """The object that `taorun explain --json` prints."""
        return {
            "outcome": self.outcome,
            "kind": self.kind,
            "action": self.action,
            "evidence": [asdict(each) for each in self.evidence],
            "advice": self.advice,
        }
