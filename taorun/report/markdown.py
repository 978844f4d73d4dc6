"""A support request for NVIDIA's forum, in Markdown, with home folders taken out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from taorun.journal.state import Attempt, Run
from taorun.journal.steps import main_step
from taorun.journal.sweep import RankedTrial, Ranking
from taorun.report.answers import Answer, comparison_answers, run_answers, sweep_answers
from taorun.report.comparison import CHANGED_NOTE, Comparison
from taorun.report.excerpts import attempt_diffs, log_tail, spec_lines
from taorun.report.script_summary import status_line
from taorun.report.wording import (
    how_it_ended,
    machine_facts,
    outcome,
    plain,
    score,
    shell_line,
    short_change,
    spelled,
)
from taorun.version import __version__

_MOST_FAILURES = 5
_ANY_HOME = re.compile(r"(?<=/home/)[\w@-]+(?:\.[\w@-]+)*")


def run_post(run: Run) -> str:
    """Of a script's steps, it details the one that failed, or else the last training."""
    job = next((step for step in run.steps if step.outcome != "succeeded"), main_step(run.steps) or run)
    facts = [*machine_facts(run), ("Network", run.network), ("Supervised by", f"taorun {__version__}")]
    return document(
        [
            "\n".join(f"- **{name}:** {code(str(value)) if value else 'unknown'}" for name, value in facts),
            *map(_answer, run_answers(run)),
            "### Command",
            fenced([shell_line(run.command)], "sh"),
            *(["### Steps", fenced(list(map(status_line, run.steps)), "text")] if run.steps else ()),
            *_failures([attempt for attempt in job.attempts if attempt.outcome == "failed"]),
            *(_spec_and_changes(job) if job.attempts else ()),
            *_end_of_log(job),
        ]
    )


def sweep_post(sweep: Ranking) -> str:
    head = ["rank", "trial", *sweep.keys, sweep.metric or "metric", "outcome", "changed", "run"]
    return document(
        [
            *map(_answer, sweep_answers(sweep)),
            "### Command",
            fenced([shell_line(sweep.command)], "sh"),
            "### Ranking",
            table(head, (_trial_row(trial, sweep.keys) for trial in sweep.trials)),
        ]
    )


def comparison_post(comparison: Comparison) -> str:
    rows = comparison.result_rows() | comparison.setting_rows()
    return document(
        [
            *map(_answer, comparison_answers(comparison)),
            table(["", *comparison.labels], ([name, *values] for name, values in rows.items())),
            *[prose(CHANGED_NOTE)] * comparison.has_changed_values,
        ]
    )


def _answer(answer: Answer) -> str:
    details = (f"- {prose(detail)}" for detail in answer.details)
    return "\n".join([f"**{answer.question}** {prose(answer.headline)}.", *details])


def _failures(failed: list[Attempt]) -> Iterator[str]:
    for attempt in failed[-_MOST_FAILURES:]:
        yield f"### Attempt {attempt.number}: {prose(how_it_ended(attempt))}"
        if attempt.evidence:
            yield fenced(f"line {each.line}: {each.text}" for each in attempt.evidence)
        for gpu in attempt.gpus:
            peak = f"{spelled(gpu.peak_mib)} of {spelled(gpu.total_mib)} MiB"
            yield f"GPU {gpu.index} peaked at {peak}{', shared with others' if gpu.others else ''}."


def _spec_and_changes(run: Run) -> Iterator[str]:
    first, last = run.attempts[0], run.attempts[-1]
    if spec := spec_lines(first.spec):
        yield from ("### Training spec" if run.trains else "### Spec", fenced(spec))
    for part, diff in attempt_diffs(first, last).items():
        yield from (f"### Changes to the {part} by attempt {last.number}", fenced(diff, "diff"))


def _end_of_log(run: Run) -> Iterator[str]:
    """The end of the last failure's log, which a request is about, or else of the last attempt's."""
    for attempt in ([each for each in run.attempts if each.outcome == "failed"] or list(run.attempts))[-1:]:
        if tail := log_tail(attempt.log):
            yield from (f"### End of attempt {attempt.number}'s log", fenced(tail))


def _trial_row(trial: RankedTrial, keys: Sequence[str]) -> list[str]:
    return [
        str(trial.rank or ""),
        str(trial.number),
        *(spelled(trial.values.get(key)) for key in keys),
        "" if trial.metric is None else score(trial.metric),
        outcome(trial.outcome) + (f" ({trial.kind})" if trial.kind else ""),
        ", ".join(map(short_change, trial.changes)),
        trial.run or "",
    ]


def code(text: str) -> str:
    text = " ".join(text.split())
    ticks = _longer_run_of_backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def prose(text: str) -> str:
    """A sentence as Markdown. It may quote a path or a setting."""
    return re.sub(r"[\\`*\[\]<>&$|~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(without_homes(text).split()))


def fenced(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(lines)
    fence = _longer_run_of_backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(code(cell).replace("|", r"\|") if cell else "" for cell in cells) + " |"

    return "\n".join([row(head), "|" + " --- |" * len(head), *map(row, rows)])


def document(blocks: Iterable[str]) -> str:
    return without_homes(plain("\n\n".join(blocks))) + "\n"


def without_homes(text: str) -> str:
    home = Path("~").expanduser()
    for path in sorted({str(home), str(home.resolve())} - {"/"}, key=len, reverse=True):
        # A home of one part, like /root, may as well be the end of another path.
        start = r"(?<![\w.])" if path.count("/") == 1 else ""
        text = re.sub(rf"{start}{re.escape(path)}(?![\w-]|\.\w)", "~", text)
    return _ANY_HOME.sub("USER", text)


def _longer_run_of_backticks(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
