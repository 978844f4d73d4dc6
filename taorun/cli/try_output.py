"""What `taorun try` prints."""

import sys
from collections.abc import Iterator
from typing import Any

import msgspec

from taorun.cli.common import print_json, progress_bar, say
from taorun.findings import size_text
from taorun.report.summary import explanation
from taorun.report.wording import counted, duration, plain
from taorun.smoke.smoke_test import Outcome, is_of_memory, refuse_what_cannot_be_tried, smoke_test
from taorun.smoke.start import ShortStart
from taorun.supervisor.request import RunRequest
from taorun.tao.job import Job


def try_and_tell(request: RunRequest, *, finds_batch: bool, as_json: bool) -> int:
    """Returns taorun's exit status."""
    if request.options.dry_run:
        refuse_what_cannot_be_tried(request, finds_batch=finds_batch)
        say(f"would start {request.command.network} for a few steps, in a scratch folder")
        return 0
    outcome = smoke_test(request, finds_batch=finds_batch, track=progress_bar, describe=_start_line)
    if as_json:
        print_json(_to_json(outcome))
    elif not outcome.cancelled_by:
        print(plain(_verdict(outcome, request.job, finds_batch=finds_batch)))
    sys.stdout.flush()
    return 128 + outcome.cancelled_by if outcome.cancelled_by else 0 if outcome.best else 1


def _to_json(outcome: Outcome) -> dict[str, Any]:
    best, failure = outcome.best, None if outcome.best or not outcome.starts else outcome.starts[-1].attempt
    return {
        "ok": best is not None,
        "kind": failure and failure.kind,
        "batch": best and best.batch,
        "expected_seconds": best and best.expected_seconds and round(best.expected_seconds, 1),
        "starts": [
            {"batch": each.batch, "fits": each.fits, "kind": each.attempt.kind} for each in outcome.starts
        ],
        "recommended": outcome.recommended,
        "validated": best is not None and best.has_validated,
        "gpus": msgspec.to_builtins(best.attempt.gpus if best else ()),
        "evidence": msgspec.to_builtins(failure.evidence if failure else ()),
        "advice": failure and failure.advice,
        "findings": msgspec.to_builtins(outcome.findings),
    }


def _start_line(start: ShortStart) -> str:
    subject = f"batch {start.batch}" if start.batch else "the job"
    if start.fits:
        return f"{subject} trains" + (f" ({memory})" if (memory := _memory(start)) else "")
    return f"{subject} fails: {start.attempt.cause}" if start.attempt.cause else f"{subject} was cancelled"


def _verdict(outcome: Outcome, job: Job, *, finds_batch: bool) -> str:
    if outcome.best:
        return "\n".join(_success_lines(outcome, outcome.best, job))
    if not outcome.starts or not (last := outcome.starts[-1]).attempt.kind:
        return f"{job.network.name} was not tested fully: --max-time ran out."
    attempt, advice = last.attempt, last.attempt.advice or ""
    if is_of_memory(last, job) and not finds_batch:
        advice = f"taorun try --find-batch finds the largest batch that fits. {advice}"
    elif attempt.assessment.phase == "validation" and attempt.kind == "gpu_oom" and job.eval_batch_setting:
        advice = f"It was validating: lower {job.eval_batch_setting}. {advice}"
    elif attempt.kind == "nothing_trained":  # the usual advice is about an old results folder
        advice = "It ended before its first step, and gave no reason. Run it with taorun to see its output."
    verdict = f"{job.network.name} does not train: {attempt.cause} ({attempt.kind})."
    return explanation(verdict, [(each.line, each.text) for each in attempt.evidence], advice)


def _success_lines(outcome: Outcome, best: ShortStart, job: Job) -> Iterator[str]:
    steps = counted(best.steps, "step") if best.steps else "a few steps"
    validation = " and a validation" if best.has_validated else "; no validation was seen"
    yield f"{job.network.name} trains{f' at batch {best.batch}' if best.batch else ''}: {steps}{validation}."
    if errors := sum(each.status == "error" for each in outcome.findings):
        yield f"  but        the checks found {counted(errors, 'error')}, which may show only later"
    yield f"  memory     {_memory(best) or 'unknown, since NVML does not report it'}"
    seconds = best.expected_seconds
    yield f"  whole job  {f'about {duration(seconds)}' if seconds else 'unknown, from so few steps'}"
    if outcome.recommended:
        why = "to leave some room" if outcome.recommended != best.batch else "the most that was tried"
        how = (
            "taorun --reuse starts from it"
            if outcome.is_remembered
            else "try again when the GPU is free of other processes"
        )
        yield f"  use batch  {outcome.recommended}, {why}; {how}"


def _memory(start: ShortStart) -> str | None:
    gpus = [
        (each.peak_mib, each.total_mib) for each in start.attempt.gpus if each.peak_mib and each.total_mib
    ]
    return "{} of {} at its peak".format(*(size_text(each << 20) for each in max(gpus))) if gpus else None
