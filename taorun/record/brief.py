"""A run in one line of a list.

A run's last event repeats its brief, so listing 10,000 reads the end of each journal and needs no index.
"""

import json
import os
from typing import NamedTuple

from taorun.record.run import FORMAT, Attempt, Run

_TAIL = 8192


class Brief(NamedTuple):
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


def brief_of(run: Run) -> Brief:
    last = run.attempts[-1] if run.attempts else Attempt()
    remedies = dict.fromkeys(change["remedy"] for attempt in run.attempts for change in attempt.changes)
    return Brief(
        *(run.id, run.outcome, run.started or "", run.name, run.network, len(run.attempts)),
        *(last.epoch, last.epochs, ",".join(remedies), last.expected_end),
    )


def brief_at_end(journal: str, run_id: str) -> Brief | None:
    """None unless the journal ends in one."""
    try:
        fd = os.open(journal, os.O_RDONLY)
        try:
            tail = os.pread(fd, _TAIL, max(0, os.fstat(fd).st_size - _TAIL))
        finally:
            os.close(fd)
        event = json.loads(tail[tail.rfind(b"\n", 0, -1) + 1 :])
        return Brief(**{**event["brief"], "id": run_id}) if event["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
