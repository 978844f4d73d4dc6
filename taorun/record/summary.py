"""A run in words, for someone just awake: the verdict, the evidence, the changes, the next step."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from typing import Any

from taorun.masking import PLACEHOLDER
from taorun.record.run import Attempt, Run

_WIDTH = 100
_MARGIN = 13
_MOST_ATTEMPTS = 8
Row = tuple[str, str]


def summary(run: Run, *, is_recorded: bool = True) -> str:
    """What a run ends with."""
    attempts = run.attempts[-_MOST_ATTEMPTS:]
    rows = [("earlier", f"{attempts[0].number - 1} attempts")] if len(attempts) < len(run.attempts) else []
    for attempt in run.attempts:
        rows += _change_rows(attempt)
        if attempt in attempts and (len(run.attempts) > 1 or run.outcome != "succeeded"):
            rows += _attempt_rows(attempt)
    rows += _closing_rows(run)
    rows += [("more", f"taorun show {run.id}")] if is_recorded else []
    return "\n".join([_verdict(run), *_lay_out(rows)])


def story(run: Run) -> str:
    """What `taorun show` prints."""
    rows = [("run", run.id + (f" ({run.name})" if run.name else "")), ("command", shell_line(run.command))]
    rows += [("started", _local(run.started))]
    for attempt in run.attempts:
        rows += [("", ""), *_change_rows(attempt), *_attempt_rows(attempt)]
        rows += [("", _gpu(gpu)) for gpu in attempt.gpus]
        rows += [
            ("", f"{what}: {path}") for what, path in (("log", attempt.log), ("spec", attempt.spec)) if path
        ]
    rows += [("", ""), *(("note", _wrapped(note)) for note in run.notes), *_closing_rows(run)]
    return "\n".join([_verdict(run), *_lay_out(rows)]).rstrip()


def retry_notice(failed: Attempt, retry: Attempt) -> str:
    cause = f"failed: {failed.cause}" if failed.outcome == "failed" else f"was {failed.outcome}"
    first = f"attempt {failed.number} {cause}. Starting attempt {retry.number}."
    return "\n".join([first, *_lay_out(list(_change_rows(retry)))])


def explanation(verdict: str, evidence: list[tuple[int, str]], advice: str) -> str:
    """A diagnosis that belongs to no run."""
    rows = [(f"line {line}", text) for line, text in evidence] + (
        [("advice", _wrapped(advice))] if advice else []
    )
    return "\n".join([verdict, *_lay_out(rows)])


def change_text(change: Mapping[str, Any]) -> str:
    effect = "changes results" if change["changes_results"] else "keeps the experiment"
    return f"{change['setting']} {_value(change['old'])} -> {_value(change['new'])} ({effect})"


def shell_line(words: list[str], env: Mapping[str, str] | None = None) -> str:
    """Ready to paste: a masked secret becomes a variable, so `<KEY>` is "$KEY"."""

    def quote(word: str) -> str:
        parts = enumerate(PLACEHOLDER.split(word))
        return (
            "".join(f'"${part}"' if index % 2 else shlex.quote(part) for index, part in parts if part) or "''"
        )

    return " ".join([*(f"{name}={quote(value)}" for name, value in (env or {}).items()), *map(quote, words)])


def duration(seconds: float) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24} days"
    if hours:
        return f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if minutes >= 2 else f"{seconds:.0f} s"


def seconds_between(start: str | None, end: str | None) -> float:
    """An end of None is now."""
    return max(0.0, (_parse(end) - _parse(start)).total_seconds())


def plain(text: str) -> str:
    """Text from a log or a spec must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def _verdict(run: Run) -> str:
    count, took = len(run.attempts), duration(seconds_between(run.started, run.ended))
    attempts = f"{count} attempt{'s' * (count != 1)}"
    verdict = {
        "succeeded": f"finished on attempt {count}, after {took}",
        "stopped": f"stopped after {attempts}: {run.reason}",
        "gave_up": f"gave up after {attempts}: {run.reason}",
        "cancelled": f"was cancelled on attempt {count}",
        "lost": f"is lost: its supervisor died on attempt {count}",
    }.get(run.outcome, f"is running attempt {count}, {took} in")
    sentences = [f"{run.network} {verdict}."]
    if run.outcome == "succeeded" and count > 1:
        sentences.append(
            "The changes alter results." if run.changes_results else "The experiment is unchanged."
        )
    if run.outcome == "succeeded" and not run.verified:
        sentences.append("It exited 0, but showed no sign of its last epoch.")
    return plain(" ".join([*sentences, *([f"WARNING: {run.warning}"] if run.warning else [])]))


def _attempt_rows(attempt: Attempt) -> Iterator[Row]:
    where = f" in epoch {attempt.epoch}" if attempt.epoch and attempt.outcome != "succeeded" else ""
    told = {"failed": f"{attempt.cause}{where} ({attempt.kind})", "succeeded": "finished"}
    yield f"attempt {attempt.number}", told.get(attempt.outcome, attempt.outcome + where)
    for evidence in attempt.evidence[: None if attempt.kind == "unknown" else 2]:
        yield "", f"line {evidence['line']}: {evidence['text']}"


def _change_rows(attempt: Attempt) -> Iterator[Row]:
    yield from (("changed", change_text(change)) for change in attempt.changes)
    if attempt.resumed_from:
        yield "resumed", f"from {attempt.resumed_from}"
    if attempt.weights_from:
        yield "restarted", f"at the first epoch, with the weights of {attempt.weights_from}"
    if attempt.state.get("is_fresh_folder"):
        yield "moved", f"to the fresh folder {attempt.results_dir}, so that no checkpoint is overwritten"


def _closing_rows(run: Run) -> Iterator[Row]:
    last = run.attempts[-1] if run.attempts else Attempt()
    for remedy, reason in run.not_tried.items():
        yield "not tried", _wrapped(f"{remedy}: {reason}")
    # A fault that a retry got past can still point at the machine.
    advised = (
        [last] if run.outcome != "succeeded" else [a for a in run.attempts if a.kind == "cuda_fault"][-1:]
    )
    yield from (("advice", _wrapped(attempt.advice)) for attempt in advised if attempt.advice)
    if run.model:
        yield "model", run.model
    elif run.outcome == "succeeded" and run.results_dir:
        yield "results", run.results_dir
    if run.next_time:
        yield "next time", run.next_time
    if run.outcome in ("cancelled", "lost") or last.kind == "interrupted" or last.outcome == "cancelled":
        yield "to go on", f"taorun resume {run.id}"


def _gpu(gpu: Mapping[str, Any]) -> str:
    others = [
        f"{each['name'] or 'process'} (pid {each['pid']}, {each['peak_mib']} MiB)" for each in gpu["others"]
    ]
    shared = f"; also on it: {', '.join(others)}" if others else ""
    return f"GPU {gpu['index']}: peak {_value(gpu['peak_mib'])} of {_value(gpu['total_mib'])} MiB{shared}"


def _value(value: object) -> str:
    if value is None:
        return "(none)"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH - _MARGIN, break_long_words=False, break_on_hyphens=False)


def _lay_out(rows: list[Row]) -> Iterator[str]:
    for label, text in rows:
        lines = plain(text).replace("\n", "\n" + " " * _MARGIN)
        yield f"  {label:<{_MARGIN - 3}} {lines}".rstrip()


def _parse(time: str | None) -> datetime:
    return datetime.fromisoformat(time.replace("Z", "+00:00")) if time else datetime.now(timezone.utc)


def _local(time: str | None) -> str:
    return _parse(time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
