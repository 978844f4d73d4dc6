"""The end of a run: its model, its record and its summary."""

import os
import signal
from collections.abc import Mapping
from pathlib import Path

from taorun.attempt.checkpoints import find_checkpoints, has_latest_link
from taorun.record.brief import brief_of
from taorun.record.run import FORMAT
from taorun.record.summary import summary
from taorun.remedy.values import Stop
from taorun.supervisor.context import Context
from taorun.supervisor.folders import copy_new
from taorun.supervisor.footing import own_checkpoints
from taorun.supervisor.history import footing_of, plan_of
from taorun.supervisor.pasteable import next_time

_EXIT_STATUS = {"succeeded": 0, "stopped": 1, "gave_up": 3}


def close_run(context: Context, stop: Stop, skipped: Mapping[str, str]) -> int:
    run, model, warning, command = context.run, None, None, None
    exit_status = _EXIT_STATUS.get(
        stop.outcome, 128 + (context.console.signals.cancelled_by or signal.SIGTERM)
    )
    if stop.outcome == "succeeded":
        results = footing_of(run.attempts[-1], context.masker).results
        try:
            model = _final_model(context, results)
            warning = (
                _offer_at_typed_path(context, results, model) if results != context.job.results else None
            )
            command = next_time(context, plan_of(run.attempts[-1]), results)
        except OSError as error:
            warning = f"cannot read {error.filename}: {error.strerror}."
    context.journal.write(
        "run_ended",
        outcome=stop.outcome,
        exit_status=exit_status,
        reason=stop.reason or None,
        verified=stop.outcome == "succeeded" and run.attempts[-1].state["verified"],
        model=model and str(model),
        warning=warning,
        not_tried=dict(skipped),
        next_time=command,
        brief=brief_of(run)._replace(outcome=stop.outcome)._asdict(),
        format=FORMAT,
    )
    context.console.say(summary(run, is_recorded=context.journal.is_on_disk))
    return exit_status


def _final_model(context: Context, results: str | None) -> Path | None:
    job = context.job
    root = job.to_host(results)
    if root is None:
        return None
    named = job.text("-n")
    found = (path for pattern in job.network.model for path in root.glob(pattern))
    # The newest of any suffix, since the folder may hold models of earlier runs.
    if files := [path for path in found if ".epoch-" not in path.name and named in (None, path.stem)]:
        return max(files, key=lambda path: path.stat().st_mtime_ns)
    checkpoints = own_checkpoints(context, results)
    if job.is_true(job.network.keeps_only_best):
        checkpoints = [each for each in checkpoints if "_best_" in each.name] or checkpoints
    return root / checkpoints[-1].name if checkpoints else None


def _offer_at_typed_path(context: Context, results: str | None, model: Path | None) -> str | None:
    """The user's next command names the typed folder. Returns a warning where that would mislead."""
    job = context.job
    typed, fresh = job.to_host(job.results), job.to_host(results)
    if model is None or typed is None or fresh is None:
        return f"the results are in {fresh or results}, not in {typed or job.results}."
    target = typed / model.relative_to(fresh)
    if os.path.lexists(target):
        return f"{target} is not from the finished training; the model is {model}."
    if not copy_new(model, target):
        return f"the model is {model}; it cannot be copied to {typed}."
    context.note(f"copied the model to {target}")
    checkpoints = find_checkpoints(job, job.results) or []
    stale = [each for each in checkpoints if typed / each.name != target]
    copied = [each for each in checkpoints if typed / each.name == target]
    if has_latest_link(job, job.results) or (copied and any(each.order > copied[0].order for each in stale)):
        return f"the latest checkpoint in {typed} is not from the finished training; the model is {model}."
    return None
