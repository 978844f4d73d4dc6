"""A run in words, for someone just awake: the verdict, the evidence, the changes, the next step."""

import os
import textwrap
from collections.abc import Iterator
from contextlib import suppress

from taorun.journal.brief import seconds_taken
from taorun.journal.events import Change, GpuUse
from taorun.journal.state import Attempt, Run
from taorun.journal.steps import split_step_id, step_number
from taorun.report.effective_batch import effective_batch_note
from taorun.report.excerpts import attempt_diffs
from taorun.report.score_notes import score_name, unsaved_best, unscored_model
from taorun.report.script_summary import rest_of_script, script_name, status_line, step_news, step_title
from taorun.report.wording import (
    change_in_words,
    counted,
    duration,
    effect,
    local_time,
    plain,
    score,
    seconds_between,
    shell_line,
    spelled,
)

_NARROWEST, _WIDEST = 60, 100
_MARGIN = 13
_MOST_ATTEMPTS, _MOST_FINDINGS, _MOST_STEPS = 8, 5, 40
_NOT_AS_TYPED = "Its results may differ from those of your own settings."
Row = tuple[str, str]


def summary(run: Run, *, is_recorded: bool = True) -> str:
    """The summary that a run ends with. A step has one line, since its script's summary will follow."""
    if run.is_script:
        more = [("more", f"taorun show {run.id}")] if is_recorded else []
        return "\n".join([_script_verdict(run), *lay_out([*_script_rows(run, _MOST_STEPS), *more])])
    if split_step_id(run.id):
        return plain(status_line(run))
    attempts = run.attempts[-_MOST_ATTEMPTS:]
    rows = [("earlier", f"{attempts[0].number - 1} attempts")] if len(attempts) < len(run.attempts) else []
    for attempt in run.attempts:
        rows += _change_rows(attempt)
        if attempt in attempts and (len(run.attempts) > 1 or run.outcome != "succeeded"):
            rows += _attempt_rows(attempt)
    rows += _closing_rows(run)
    rows += [("more", f"taorun show {run.id}")] if is_recorded else []
    return "\n".join([_verdict(run), *lay_out(rows)])


def details(run: Run) -> str:
    """A run in full, as `taorun show` prints it."""
    rows = [("run", run.id + (f" ({run.name})" if run.name else "")), ("command", shell_line(run.command))]
    rows += [("started", local_time(run.started))]
    if run.is_script:
        rows += [("", ""), *_script_rows(run, len(run.steps)), ("", "")]
        rows += [("note", _wrapped(note)) for note in run.notes]
        rows += [("more", f"taorun show {run.steps[-1].id}, and likewise for each step")] if run.steps else []
        return "\n".join([_script_verdict(run), *lay_out(rows)]).rstrip()
    for before, attempt in zip([None, *run.attempts], run.attempts, strict=False):
        rows += [("", ""), *_change_rows(attempt), *_diff_rows(before, attempt), *_attempt_rows(attempt)]
        rows += [("", _extent(attempt, trains=run.trains)), *(("", _gpu(gpu)) for gpu in attempt.gpus)]
        rows += [("", f"log: {attempt.log}")] if attempt.log else []
    rows += [("", ""), *(("note", _wrapped(note)) for note in run.notes), *_closing_rows(run)]
    if run.attempts and (reproduce := run.attempts[-1].reproduce):
        rows.append(("reproduce", f"attempt {len(run.attempts)} as it ran, without taorun:\n{reproduce}"))
    return "\n".join([_verdict(run), *lay_out(rows)]).rstrip()


def retry_notice(failed: Attempt, retry: Attempt) -> str:
    cause = f"failed: {failed.cause}" if failed.outcome == "failed" else f"was {failed.outcome}"
    first = f"attempt {failed.number} {cause}. Starting attempt {retry.number}."
    return "\n".join([first, *lay_out(list(_change_rows(retry)))])


def explanation(verdict: str, evidence: list[tuple[int, str]], advice: str) -> str:
    """A diagnosis that belongs to no run."""
    rows = [(f"line {line}", text) for line, text in evidence] + (
        [("advice", _wrapped(advice))] if advice else []
    )
    return "\n".join([verdict, *lay_out(rows)])


def change_text(change: Change) -> str:
    return f"{change_in_words(change)} ({effect(change.changes_results)})"


def subject(run: Run) -> str:
    """What a sentence calls the run."""
    if run.is_script:
        return script_name(run)
    return f"{run.network}" if run.action == "train" else f"{run.network} {run.action}"


def _script_verdict(run: Run) -> str:
    took, steps = duration(seconds_between(run.started, run.ended)), counted(len(run.steps), "step")
    verdict = {
        "succeeded": f"did not run to its end: {run.reason}" if run.reason else f"finished {steps} in {took}",
        "stopped": f"failed after {took}: {run.reason}",
        "gave_up": f"gave up after {took}: {run.reason}",
        "cancelled": f"was cancelled after {took}",
        "lost": "is lost: taorun was killed, or the machine restarted",
    }.get(run.outcome, f"is running, {took} in")
    sentences = [f"{subject(run)} {verdict}."]
    if any(step.changes_results for step in run.steps):
        sentences.append(_NOT_AS_TYPED)
    if run.outcome == "succeeded" and not run.steps:
        sentences.append(
            "It started no TAO command through PATH. If it starts one by a full path, in an image or on "
            "another machine, put taorun in front of that command there."
        )
    return plain(" ".join(sentences))


def _script_rows(run: Run, most_steps: int) -> Iterator[Row]:
    failed = next((step for step in run.steps if step.outcome not in ("succeeded", "running")), None)
    shown = [step for step in run.steps[:-most_steps] if step is failed] + list(run.steps[-most_steps:])
    yield from [("earlier", counted(len(run.steps) - len(shown), "step"))] * (len(shown) < len(run.steps))
    for step in shown:
        yield f"step {step_number(step.id)}", f"{step.network} {step.action} {step_news(step)}"
        yield from (("", f"changed {change_text(change)}") for change in step.changes)
        yield from (("", _wrapped(each)) for each in (effective_batch_note(step), *_warnings(step)) if each)
        if step is failed and step.attempts:
            yield from list(_attempt_rows(step.attempts[-1]))[1:]
    if failed:
        yield from _advice_rows(failed)
    yield from [("model", run.model)] if run.model else ()
    yield from _best_rows(run)
    if run.outcome != "running" and (run.outcome != "succeeded" or run.reason):
        yield from [("to go on", f"taorun resume {run.id}  # {step_title(failed)} alone")] if failed else ()
        if any(step.outcome == "succeeded" for step in run.steps):
            yield "the rest", rest_of_script(run)


def _verdict(run: Run) -> str:
    count, took = len(run.attempts), duration(seconds_taken(run))
    after = f"after {counted(count, 'attempt')}" if count else "before its start"
    during = f"on attempt {count}" if count else "before its start"
    verdict = {
        "succeeded": f"finished {during}, after {took}",
        "stopped": f"failed {after}: {run.reason}",
        "gave_up": f"gave up {after}: {run.reason}",
        "cancelled": f"was cancelled {during}",
        "lost": f"is lost: taorun was killed {during}, or the machine restarted",
    }.get(run.outcome, f"is running attempt {count}, {took} in")
    if run.waiting:
        verdict = f"is waiting for {run.waiting}"
    sentences = [f"{subject(run)} {verdict}."]
    if run.same_as:
        return plain(f"{subject(run)} was {step_news(run)}.")
    if run.outcome == "succeeded" and run.changes_results:
        sentences.append(_NOT_AS_TYPED)
    elif run.outcome == "succeeded" and run.trains and (count > 1 or run.changes):
        sentences.append("It trained as you asked.")
    return plain(" ".join([*sentences, *_warnings(run)]))


def _warnings(run: Run) -> Iterator[str]:
    is_unproven = run.outcome == "succeeded" and not run.verified and run.trains and run.attempts
    if is_unproven and not run.attempts[-1].assessment.note:
        yield "It exited 0, but showed no sign of its last epoch."
    if run.warning:
        yield f"WARNING: {run.warning}"
    if run.has_scored_zero and run.metric and run.metric.best:
        yield "WARNING: its score fell to zero; an earlier epoch did better."
    elif run.has_scored_zero:
        hint = "see what the checks found" if run.findings else "check the labels and the class mapping"
        yield f"WARNING: it scored zero; {hint}."


def _finding_rows(run: Run) -> Iterator[Row]:
    """Beside a good result, only what says that it may be worthless all the same."""
    went_wrong = run.outcome in ("stopped", "gave_up") or run.has_scored_zero
    advice = "".join(attempt.advice or "" for attempt in run.attempts[-1:])
    findings = [
        each
        for each in run.findings
        if (went_wrong or (each.status == "error" and each.check in ("data", "classes")))
        and str(each) not in advice
    ]
    for finding in sorted(findings, key=lambda each: each.status != "error")[:_MOST_FINDINGS]:
        yield "found", _wrapped(str(finding))


def _attempt_rows(attempt: Attempt) -> Iterator[Row]:
    epoch = attempt.nan_epoch or attempt.epoch
    where = f" in epoch {epoch}" if epoch and attempt.outcome != "succeeded" else ""
    told = {"failed": f"{attempt.cause}{where} ({attempt.kind})", "succeeded": "finished"}
    yield f"attempt {attempt.number}", told.get(attempt.outcome, attempt.outcome + where)
    for evidence in attempt.evidence[: None if attempt.kind == "unknown" else 2]:
        yield "", f"line {evidence.line}: {evidence.text}"


def _change_rows(attempt: Attempt) -> Iterator[Row]:
    yield from (("changed", change_text(change)) for change in attempt.changes)
    if attempt.setup.remedy == "step_back":
        yield "step back", "taorun's last choice of checkpoint died before the first step"
    if attempt.resumed_from:
        yield "resumed", f"from {attempt.resumed_from}"
    if attempt.setup.bends_schedule:
        yield "", "its schedule counts steps, so from here on the rate and the length differ from the plan"
    if attempt.weights_from:
        yield "restarted", f"at the first epoch, with the weights of {attempt.weights_from}"
    if attempt.setup.starts_over:
        yield "restarted", "at the first epoch: there is no checkpoint to resume from"
    if attempt.setup.is_fresh_folder:
        yield "moved", f"to the fresh folder {attempt.results_dir}, so that no checkpoint is overwritten"


def _diff_rows(before: Attempt | None, attempt: Attempt) -> Iterator[Row]:
    for name, lines in attempt_diffs(before, attempt).items() if before else ():
        shown = [f"{line[0]} {line[1:].expandtabs(4)}" for line in lines if not line.startswith("@@")]
        yield "env" if name == "environment" else name, "\n".join(shown)


def _extent(attempt: Attempt, *, trains: bool) -> str:
    """How far an attempt got."""
    epoch = f"epoch {attempt.epoch} of {attempt.epochs or '?'}" if attempt.epoch else "no epoch began"
    parts = [epoch] if trains else []
    if attempt.ended or attempt.outcome == "running":
        parts.append(duration(seconds_between(attempt.started, attempt.ended)))
    if attempt.outcome == "running" and attempt.expected_end:
        parts.append(f"about {duration(seconds_between(None, attempt.expected_end))} left")
    if attempt.exit_status is not None:
        parts.append(f"exit status {attempt.exit_status}")
    return ", ".join(parts)


def _advice_rows(run: Run) -> Iterator[Row]:
    last = run.attempts[-1] if run.attempts else Attempt()
    for remedy, reason in run.not_tried.items():
        yield "not tried", _wrapped(f"{remedy}: {reason}")
    # A fault that a retry got past can still point at the machine.
    advised = (
        [last] if run.outcome != "succeeded" else [a for a in run.attempts if a.kind == "cuda_fault"][-1:]
    )
    yield from (("advice", _wrapped(attempt.advice)) for attempt in advised if attempt.advice)
    yield from _finding_rows(run)


def _closing_rows(run: Run) -> Iterator[Row]:
    last = run.attempts[-1] if run.attempts else Attempt()
    if note := effective_batch_note(run):
        yield "batch", _wrapped(note)
    yield from _advice_rows(run)
    if run.model:
        yield "model", run.model
    elif run.outputs:
        yield "output", "\n".join(run.outputs)
    elif run.outcome == "succeeded" and run.results_dir:
        yield "results", run.results_dir
    if metric := run.metric:
        yield "score", f"{metric.name} = {score(metric.last)}"
    if unscored := unscored_model(run):
        yield "" if metric else "score", unscored
    yield from _best_rows(run)
    if run.next_time:
        yield "next time", run.next_time
    if run.outcome in ("cancelled", "lost") or last.kind == "interrupted" or last.outcome == "cancelled":
        yield "to go on", f"taorun resume {run.id}"


def _best_rows(run: Run) -> Iterator[Row]:
    if run.best_model and run.best_model_score:
        epoch = f"epoch {run.best_model_epoch}, " if run.best_model_epoch else ""
        file = ": the model above" if run.best_model == run.model else f"\n{run.best_model}"
        yield "best", f"{epoch}{score_name(run)} = {score(run.best_model_score)}{file}"
    if unsaved := unsaved_best(run):
        yield "" if run.best_model else "best", unsaved


def _gpu(gpu: GpuUse) -> str:
    others = [f"{each.name or 'process'} (pid {each.pid}, {each.peak_mib} MiB)" for each in gpu.others]
    shared = f"; also on it: {', '.join(others)}" if others else ""
    return f"GPU {gpu.index}: peak {spelled(gpu.peak_mib)} of {spelled(gpu.total_mib)} MiB{shared}"


def _wrapped(text: str) -> str:
    width = _WIDEST
    with suppress(OSError):  # of standard error, which is the terminal also beside a pipe
        width = min(max(os.get_terminal_size(2).columns or _WIDEST, _NARROWEST), _WIDEST)
    return textwrap.fill(text, width - _MARGIN, break_long_words=False, break_on_hyphens=False)


def lay_out(rows: list[Row]) -> Iterator[str]:
    for label, text in rows:
        lines = plain(text).replace("\n", "\n" + " " * _MARGIN)
        yield f"  {label:<{_MARGIN - 3}} {lines}".rstrip()
