"""Plans and attempts, read back from the record. A resumed run needs nothing else."""

from typing import Any

from taorun.masking import Masker
from taorun.record.run import Attempt, Run
from taorun.remedy.values import Tried
from taorun.tao.plan import Checkpoint, Footing, Plan


def history(run: Run) -> list[Tried]:
    """The attempts since the run was started or resumed: a person who resumes grants a new budget."""
    return [
        Tried(
            plan_of(attempt),
            attempt.outcome,
            attempt.kind,
            step=attempt.state.get("step"),
            phase=attempt.state.get("phase", "startup"),
            details=attempt.state.get("details", {}),
            progressed=attempt.state.get("progressed", False),
            crowded=tuple(attempt.state.get("crowded", ())),
            start_failed=attempt.state.get("start_failed", False),
        )
        for attempt in run.attempts[run.state.get("resumed_after", 0) :]
    ]


def first_plan(run: Run, typed: Plan) -> Plan:
    """The remedies so far, on top of the job as it is now: its spec may have been mended since."""
    if not run.attempts:
        return typed
    last = run.attempts[-1]
    then, now = _plan(last.state["typed"])._asdict(), typed._asdict()
    remedied = {name: value for name, value in plan_of(last)._asdict().items() if then[name] == now[name]}
    return typed._replace(**remedied)


def plan_of(attempt: Attempt) -> Plan:
    return _plan(attempt.state["plan"])


def footing_of(attempt: Attempt, masker: Masker) -> Footing:
    """A long key may be part of a path, where the record has it masked."""
    recorded = attempt.state["footing"]
    checkpoint = Checkpoint(**recorded["checkpoint"]) if recorded["checkpoint"] else None
    return Footing(
        recorded["results"] and masker.restore(recorded["results"]),
        recorded["start"],
        checkpoint and checkpoint._replace(folder=masker.restore(checkpoint.folder)),
    )


def _plan(recorded: dict[str, Any]) -> Plan:
    return Plan(**{**recorded, "gpus": tuple(recorded["gpus"])})
