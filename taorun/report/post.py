"""What NVIDIA's forum asks of a support request, ready to paste."""

from collections.abc import Iterator, Mapping
from typing import Any

from taorun import __version__
from taorun.record.diffs import attempt_diffs
from taorun.record.run import Attempt, Run
from taorun.record.wording import shell_line
from taorun.report.answers import Answer, run_answers
from taorun.report.excerpts import log_tail, spec_lines
from taorun.report.markdown import code, document, fenced, prose, table
from taorun.report.sweep_answers import Sweep, sweep_answers
from taorun.report.wording import fate, machine_facts, outcome, score, short_change, spelled

_MOST_FAILURES = 5


def run_post(run: Run) -> str:
    facts = [*machine_facts(run), ("Network", run.network), ("Supervised by", f"taorun {__version__}")]
    return document(
        [
            "\n".join(f"- **{name}:** {code(str(value)) if value else 'unknown'}" for name, value in facts),
            *map(_answer, run_answers(run)),
            "### Command",
            fenced([shell_line(run.command)], "sh"),
            *_failures([attempt for attempt in run.attempts if attempt.outcome == "failed"]),
            *(_spec_and_changes(run.attempts[0], run.attempts[-1]) if run.attempts else ()),
            *_end_of_log(run),
        ]
    )


def sweep_post(sweep: Sweep) -> str:
    head = ["rank", "trial", *sweep["keys"], sweep["metric"] or "metric", "outcome", "changed", "run"]
    return document(
        [
            *map(_answer, sweep_answers(sweep)),
            "### Command",
            fenced([shell_line(sweep["command"])], "sh"),
            "### Ranking",
            table(head, (_trial_row(trial, sweep["keys"]) for trial in sweep["trials"])),
        ]
    )


def _answer(answer: Answer) -> str:
    details = (f"- {prose(detail)}" for detail in answer.details)
    return "\n".join([f"**{answer.question}** {prose(answer.headline)}.", *details])


def _failures(failed: list[Attempt]) -> Iterator[str]:
    for attempt in failed[-_MOST_FAILURES:]:
        yield f"### Attempt {attempt.number}: {prose(fate(attempt))}"
        if attempt.evidence:
            yield fenced(f"line {each['line']}: {each['text']}" for each in attempt.evidence)
        for gpu in attempt.gpus:
            peak = f"{spelled(gpu['peak_mib'])} of {spelled(gpu['total_mib'])} MiB"
            yield f"GPU {gpu['index']} peaked at {peak}{', shared with others' if gpu['others'] else ''}."


def _spec_and_changes(first: Attempt, last: Attempt) -> Iterator[str]:
    if spec := spec_lines(first.spec):
        yield from ("### Training spec", fenced(spec))
    for part, diff in attempt_diffs(first, last).items():
        yield from (f"### Changes to the {part} by attempt {last.number}", fenced(diff, "diff"))


def _end_of_log(run: Run) -> Iterator[str]:
    """Of the last failure, since that is what a request is about, or else of the last attempt."""
    for attempt in ([each for each in run.attempts if each.outcome == "failed"] or run.attempts)[-1:]:
        if tail := log_tail(attempt.log):
            yield from (f"### End of attempt {attempt.number}'s log", fenced(tail))


def _trial_row(trial: Mapping[str, Any], keys: list[str]) -> list[str]:
    return [
        str(trial["rank"] or ""),
        str(trial["number"]),
        *(spelled(trial["values"].get(key)) for key in keys),
        "" if trial["metric"] is None else score(trial["metric"]),
        outcome(trial["outcome"]) + (f" ({trial['kind']})" if trial["kind"] else ""),
        ", ".join(map(short_change, trial["changes"])),
        trial["run"] or "",
    ]
