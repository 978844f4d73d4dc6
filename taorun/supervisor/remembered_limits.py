"""The limits that earlier runs met: a file for each network, model shape, input size and GPU."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import structs

from taorun.files import replace_file
from taorun.journal.store import records_home
from taorun.report.summary import change_text
from taorun.retry.edits import changes_between
from taorun.retry.reuse import learn_limits, plan_within
from taorun.schedule.gpus import visible_gpus
from taorun.supervisor.context import Context

_SHAPING = re.compile(
    r"arch(itecture)?|(\w*_|n)?layers|(\w*_)?backbone|model_(name|type)|mtype|pruned_model_path"
    r"|(\w*_)?(width|height|channels?|resolution)|(\w*_)?(image|img|input|crop|crops|hidden|min|max|patch)_size"
    r"|size|(input|output|target)_shape|scales|num_(queries|classes)|freeze_blocks"
)
_NOT_SHAPING = re.compile(r"\b(export|infer\w*|gen_trt_engine|postprocessing_config)\b|lr_|bbox")


class Remembered(msgspec.Struct, frozen=True):
    run: str = ""  # the id of the run that last changed it
    too_much: dict[str, float] = {}
    found_batch: Annotated[int, msgspec.Meta(gt=0)] | None = None  # by `taorun try --find-batch`


def recall_limits(context: Context) -> Remembered:
    """What is remembered of this model. A missing or damaged file is as good as an empty one."""
    with suppress(OSError, msgspec.MsgspecError):
        if context.request.watches_gpus and context.job.trains:  # the demo's GPUs are not this machine's
            kept = msgspec.json.decode(_path(context).read_bytes(), type=Remembered)
            return structs.replace(
                kept, too_much={name: most for name, most in kept.too_much.items() if most > 0}
            )
    return Remembered()


def tell_of_limits(context: Context) -> None:
    """Says which changes this model needed last time."""
    job, options, remembered = context.job, context.request.options, recall_limits(context)
    plan = plan_within(remembered.too_much, job, options, remembered.found_batch)
    changes = "; ".join(map(change_text, changes_between(job, job.plan, plan)))
    if changes and plan.batch == remembered.found_batch != job.plan.batch:
        found = f"what taorun try found: {changes}"
        context.note(f"starting from {found}" if options.reuse else f"give --reuse to start from {found}")
    elif changes and options.reuse:
        context.note(f"starting from what worked in run {remembered.run}: {changes}")
    elif changes:
        context.note(
            f"last time (run {remembered.run}) this needed {changes}. Give --reuse to start from there"
        )


def remember_limits(context: Context) -> None:
    """Learns from a run that finished, or was cancelled while it trained well, as a pruned trial is."""
    if not (context.request.watches_gpus and context.run.current_attempts):
        return
    last = context.run.current_attempts[-1]
    has_finished = last.outcome == "succeeded" and last.assessment.note is None  # else it tried nothing
    if has_finished or (last.outcome == "cancelled" and last.assessment.progressed):
        known = recall_limits(context)
        if (
            limits := learn_limits(known.too_much, context.run.current_attempts, context.job)
        ) != known.too_much:
            _write(context, structs.replace(known, run=context.run.id, too_much=dict(limits)))


def remember_batch(context: Context, batch: int) -> None:
    """A search knows better than the halvings of earlier runs."""
    known = recall_limits(context)
    others = {name: most for name, most in known.too_much.items() if name != "batch"}
    _write(context, structs.replace(known, too_much=others, found_batch=batch))


def _write(context: Context, remembered: Remembered) -> None:
    with suppress(OSError):
        replace_file(_path(context), msgspec.json.encode(remembered))


def _path(context: Context) -> Path:
    """The file of all jobs that are alike enough for one to learn from another."""
    job = context.job
    paths = sorted({*(leaf.path for leaf in job.leaves), *job.arguments.overrides()})
    shape = {path: job.value(path) for path in paths if _shapes_the_model(path)}
    gpus = (
        context.numbered(context.nvml.latest) if context.placement else visible_gpus(job, context.nvml.latest)
    )
    models = sorted(
        {f"{gpus[number].name} {gpus[number].total_mib}" for number in job.plan.gpus if number in gpus}
    )
    likeness = [job.network.name, shape, bool(job.mixed_precision), models or os.uname().nodename]
    return (
        records_home() / "memory" / f"{hashlib.sha256(json.dumps(likeness).encode()).hexdigest()[:32]}.json"
    )


def _shapes_the_model(path: str) -> bool:
    *blocks, name = re.sub(r"\[\d+\]", "", path).split(".")
    names_backbone = "backbone" in blocks and name in ("type", "name")
    return bool(names_backbone or _SHAPING.fullmatch(name)) and not _NOT_SHAPING.search(path)
