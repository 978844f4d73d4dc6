"""The values that the rest of the package passes around."""

from collections.abc import Mapping
from enum import Enum
from typing import Literal, NamedTuple

Phase = Literal["startup", "training", "validation"]

UNKNOWN = "unknown"


class Role(str, Enum):
    """What a line says about the job. Where a line fits several, the first listed wins."""

    HARMLESS = "harmless"  # looks alarming and is not
    CAUSE = "cause"
    VAGUE = "vague"  # a generic error that usually means its kind
    ALARM = "alarm"  # a warning that a job may survive, though few do
    FALLOUT = "fallout"  # follows a failure elsewhere, such as on another rank
    HINT = "hint"  # may explain a crash, but healthy runs print it too
    VERDICT = "verdict"  # the job's own word that it failed
    ENDING = "ending"  # a traceback or a crash: something failed, no telling what
    BUG = "bug"  # an exception that no trouble with the machine would raise
    EXCEPTION = "exception"  # any other exception, or a shell's complaint


FATAL = frozenset({Role.CAUSE, Role.VAGUE, Role.FALLOUT, Role.VERDICT, Role.ENDING})


class Kind(NamedTuple):
    name: str
    action: Literal["retry", "stop"]
    title: str
    advice: str


class Progress(NamedTuple):
    epoch: int | None = None  # the epoch under way, counted from 1
    epochs: int | None = None
    step: int | None = None
    loss: float | None = None
    advances: int = 0  # grows with every step that has a finite loss, and with validation


class Finding(NamedTuple):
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


class Evidence(NamedTuple):
    line: int
    text: str


class Diagnosis(NamedTuple):
    outcome: Literal["succeeded", "failed", "unknown"]
    verified: bool = False
    kind: str | None = None
    action: Literal["retry", "stop", "none"] = "none"
    evidence: tuple[Evidence, ...] = ()
    advice: str = ""
    phase: Phase = "startup"
    details: Mapping[str, str] = {}

    def described(self) -> dict[str, object]:
        """As `taorun explain --json` prints it."""
        return {
            "outcome": self.outcome,
            "kind": self.kind,
            "action": self.action,
            "evidence": [each._asdict() for each in self.evidence],
            "advice": self.advice,
        }
