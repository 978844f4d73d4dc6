"""What worked last time: a file for each network, model shape, input size and GPU."""

import hashlib
import json
import os
import re
from contextlib import suppress

from taorun.record.store import records_home
from taorun.record.summary import change_text
from taorun.supervisor.changes import changes_between
from taorun.supervisor.context import Context
from taorun.supervisor.facts import job_facts, visible_cards
from taorun.supervisor.history import history
from taorun.supervisor.lessons import Lessons, heed, learn
from taorun.supervisor.pins import broken_pin
from taorun.supervisor.private_files import replace_privately
from taorun.tao.plan import Plan

_SHAPING = re.compile(
    r"arch(itecture)?|(\w*_|n)?layers|(\w*_)?backbone|model_(name|type)|mtype|pruned_model_path"
    r"|(\w*_)?(width|height|channels?|resolution)|(\w*_)?(image|img|input|crop|crops|hidden|min|max|patch)_size"
    r"|size|(input|output|target)_shape|scales|num_(queries|classes)|freeze_blocks"
)
_NOT_SHAPING = re.compile(r"\b(export|infer\w*|gen_trt_engine|postprocessing_config)\b|lr_|bbox")


class Memory:
    """A fault in it never reaches the run."""

    def __init__(self, context: Context) -> None:
        self._context = context
        job = context.job
        self._rate = max((job.number(each) or 0 for each in job.held(job.network.rates)), default=0)
        name = hashlib.sha256(json.dumps(_likeness(context)).encode()).hexdigest()[:32]
        self._path = records_home() / "memory" / f"{name}.json"

    def recall(self) -> Plan | None:
        """Says what worked, and gives the plan to start from where --reuse asks for it."""
        context, (lessons, teacher) = self._context, self._read()
        if context.run.attempts or not lessons:
            return None
        settings, options = context.settings, context.options
        plan = heed(
            lessons, job_facts(settings), options, self._rate, lambda plan: not broken_pin(settings, plan)
        )
        changes = "; ".join(map(change_text, changes_between(settings, settings.typed, plan)))
        if not changes:
            return None
        if options.reuse:
            context.note(f"starting from what worked in run {teacher}: {changes}")
            return plan
        context.note(f"last time (run {teacher}) this needed {changes}. Give --reuse to start from there")
        return None

    def learn(self) -> None:
        tried = history(self._context.run)
        if not tried or not (tried[-1].outcome == "succeeded" or _was_cut_short(self._context)):
            return
        # Read again, since others may have learned while this one ran.
        known, _ = self._read()
        if (lessons := learn(known, tried, self._rate)) != known:
            with suppress(OSError):
                replace_privately(self._path, json.dumps({"run": self._context.run.id, "too_much": lessons}))

    def _read(self) -> tuple[Lessons, str]:
        try:
            kept = json.loads(self._path.read_bytes())
            limits = {name: float(value) for name, value in kept["too_much"].items()}
            return {name: limit for name, limit in limits.items() if limit > 0}, str(kept["run"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}, ""


def _was_cut_short(context: Context) -> bool:
    """While it trained well, as a pruned or a pre-empted trial is."""
    last = context.run.attempts[-1]
    return last.outcome == "cancelled" and bool(last.state.get("progressed"))


def _likeness(context: Context) -> list[object]:
    """What two jobs must share for one to learn from the other."""
    job, typed = context.job, context.settings.typed
    paths = sorted({*(leaf.path for leaf in job.leaves), *job.arguments.overrides()})
    shape = {path: context.masker.value(job.value(path)) for path in paths if _shapes_the_model(path)}
    cards = visible_cards(job, context.nvml.latest)
    models = sorted({f"{cards[gpu].name} {cards[gpu].total_mib}" for gpu in typed.gpus if gpu in cards})
    return [job.network.name, shape, typed.amp, models or os.uname().nodename]


def _shapes_the_model(path: str) -> bool:
    *blocks, name = re.sub(r"\[\d+\]", "", path).split(".")
    names_backbone = "backbone" in blocks and name in ("type", "name")
    return bool(names_backbone or _SHAPING.fullmatch(name)) and not _NOT_SHAPING.search(path)
