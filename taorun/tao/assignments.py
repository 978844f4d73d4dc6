"""`--set KEY=VALUE`: a job with other values than its spec and its command hold."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from taorun.errors import UsageError
from taorun.spec import SpecError
from taorun.tao.arguments import read_override
from taorun.tao.edit import Edit
from taorun.tao.job import Job
from taorun.tao.knobs import Knob, find_knob

_PLACEMENT = ("on_gpus", "results")  # where a job runs is no part of its experiment


def assignment(key: str, value: object) -> str:
    return f"{key}={json.dumps(value, default=str)}"


def assign(job: Job, assignments: Iterable[str]) -> Job:
    """Of two values for one key, the later counts."""
    texts = dict(each.split("=", 1) for each in assignments)
    for key, text in texts.items():
        knob, value = find_knob(job, key), _read(text)
        knob.check(value)
        try:
            edits = list(knob.edits(job, value))
            pinned = () if key in _PLACEMENT else tuple(_held_by(knob, job))
            job = replace(job.with_edits(edits), pinned=job.pinned.union(map(_plain, pinned)))
        except SpecError as error:
            raise UsageError(f"cannot set {key}: {error}") from None
    return job


def is_pinned(job: Job, setting: str | None) -> bool:
    return setting is not None and _plain(setting) in job.pinned


def pinned_among(job: Job, edits: Iterable[Edit]) -> str | None:
    return next((each.setting for each in edits if is_pinned(job, each.setting)), None)


def _read(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return read_override(text)


def _held_by(knob: Knob, job: Job) -> Iterator[str]:
    """Also the settings that take their value from this one, by `${...}`."""
    yield from (knob.setting, *knob.followers)
    reference = f"${{{knob.setting}}}"
    if job.spec and reference.encode() in job.spec.data:
        yield from (leaf.path for leaf in job.leaves if job.spec.raw(leaf.path) == reference)


def _plain(setting: str) -> str:
    """Without an index, a path means the first item."""
    return setting.replace("[0]", "")
