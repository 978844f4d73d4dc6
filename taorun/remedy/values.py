"""What a decision rests on, and what it can be."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from taorun.tao.plan import Plan


class Tried(NamedTuple):
    """An attempt that has ended."""

    plan: Plan
    outcome: str  # succeeded, failed, cancelled or lost
    kind: str | None = None
    step: str | None = None  # the ladder's step that led to it
    phase: str = "training"
    details: Mapping[str, str] = {}  # figures from the failure's message
    progressed: bool = False  # it saved a later epoch than it started from
    crowded: tuple[int, ...] = ()  # its GPUs where others held much of the memory
    start_failed: bool = False  # it died before its first step, perhaps of the checkpoint that taorun chose


class Facts(NamedTuple):
    """The job and the machine, now. GPUs are numbered as the job sees them."""

    first_plan: Plan  # as typed, or where a resumed run left off
    out_of_reach: Mapping[str, str] = {}
    batch_unit: int = 1
    smallest_batch: int = 1
    fewest_workers: int = 0
    rate_follows_gpus: bool = False
    rate_follows_batch: bool = False
    in_container: bool = False  # one that taorun starts
    can_choose_gpus: bool = True
    gpus: tuple[int, ...] | None = None  # those that exist, where NVML tells
    crowded: tuple[int, ...] = ()
    card_bytes: int | None = None
    waited: float = 0  # for a crowded card, since the last attempt


class Start(NamedTuple):
    plan: Plan
    step: str | None = None
    delay: float = 0
    skipped: Mapping[str, str] = {}  # a remedy, and why


class Wait(NamedTuple):
    """For another process to leave the job's GPUs."""

    gpus: tuple[int, ...]
    at_most: float


class Stop(NamedTuple):
    outcome: Literal["succeeded", "stopped", "gave_up", "cancelled"]
    reason: str = ""
    skipped: Mapping[str, str] = {}


Decision = Start | Wait | Stop
