"""Commands, times, values and untrusted text, as people are shown them."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from unicodedata import combining, east_asian_width

from msgspec import structs

from taorun.journal.events import Brief, Change
from taorun.journal.file import moment
from taorun.journal.state import Attempt, Run
from taorun.masking import PLACEHOLDER

_OUTCOMES = {
    "succeeded": "finished",
    "stopped": "failed",
    "gave_up": "gave up",
    "does_not_fit": "does not fit",
}
# For a table. Any other kind's own name says enough.
_SHORT_CAUSES = {
    "gpu_oom": "GPU out of memory",
    "dali_oom": "DALI out of memory",
    "host_oom": "host out of memory",
    "nan_loss": "NaN loss",
    "conv_no_algorithm": "cuDNN error",
    "gpu_lib_init": "cuDNN did not start",
    "gpu_lost_in_container": "GPU lost",
    "gpu_arch": "unsupported GPU",
    "gpu_count": "too few GPUs",
    "cpu_no_avx": "CPU without AVX",
    "collective_stall": "GPUs stalled",
    "ddp_unused_parameters": "unused parameters",
    "checkpoint_mismatch": "wrong checkpoint",
    "driver": "unfit driver",
    "docker": "Docker error",
    "engine_lost": "Docker lost",
    "xla": "XLA error",
    "unknown": "cause unknown",
}
_ACRONYMS = ("gpu", "dali", "cuda", "nccl", "tty")
_SHORT_METRICS = {
    "mean average precision": "mAP",
    "validation_accuracy": "val_acc",
    "val_accuracy": "val_acc",
}
_LONGEST_METRIC, _LONGEST_CAUSE = 14, 24


def shell_line(words: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    """A command that is ready to paste. A masked secret becomes a variable, so `<KEY>` is "$KEY"."""

    def quote(word: str) -> str:
        parts = enumerate(PLACEHOLDER.split(word))
        return (
            "".join(f'"${part}"' if index % 2 else shlex.quote(part) for index, part in parts if part) or "''"
        )

    return " ".join([*(f"{name}={quote(value)}" for name, value in (env or {}).items()), *map(quote, words)])


def duration(seconds: float, *, rough: bool = False) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24} days"
    if hours:
        return f"{hours} h" if rough else f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if minutes >= 2 else f"{seconds:.0f} s"


def seconds_between(start: str | None, end: str | None) -> float:
    """The seconds between two of the journal's times. None is now."""
    return max(0.0, (moment(end) - moment(start)).total_seconds())


def plain(text: str) -> str:
    """Text without control characters, so that a log or a spec cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def one_line(text: str) -> str:
    return text if text.isprintable() else re.sub(r"[\n\t]", " ", plain(text))


def width_of(text: str) -> int:
    """How many columns of a terminal it takes."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(each) in "WF" else not combining(each) for each in text)


def fitted(text: str, width: int) -> str:
    """A text padded or cut to a width. Names in a series differ at their ends, so the middle goes."""
    kept, fit = width - 1, text
    while width_of(fit) > width:
        fit, kept = f"{text[: (kept + 1) // 2]}~{text[len(text) - kept // 2 :]}", kept - 1
    return fit + " " * (width - width_of(fit))


def local_time(time: str | None) -> str:
    return moment(time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def outcome(name: str) -> str:
    return _OUTCOMES.get(name, name)


def outcome_of(brief: Brief) -> str:
    """A script that finished with a reason has had one step resumed, and its later commands have not run."""
    is_partly_run = brief.script and brief.outcome == "succeeded" and brief.cause
    return "partly run" if is_partly_run else outcome(brief.outcome)


def short_cause(kind: str | None, reason: str | None) -> str:
    if kind is None:
        first_part = (reason or "cause unknown").partition(";")[0]
        return textwrap.shorten(first_part, _LONGEST_CAUSE, placeholder="...")
    words = (word.upper() if word in _ACRONYMS else word for word in kind.split("_"))
    return _SHORT_CAUSES.get(kind) or " ".join(words)


def short_metric(name: str) -> str:
    name = _SHORT_METRICS.get(name, name)
    return name if len(name) <= _LONGEST_METRIC else "score"


def spelled(value: object) -> str:
    """A setting's value, as a spec would have it."""
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def score(value: float) -> str:
    """With four digits always, so that a score of 1 does not read as a part of its name."""
    return f"{value:#.4g}".removesuffix(".")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def effect(changes_results: bool) -> str:
    return "changes results" if changes_results else "same results"


def net_changes(run: Run) -> list[Change]:
    """Each changed setting once, from its first value to its last."""
    net: dict[str, Change] = {}
    for change in run.changes:
        first = net.get(change.setting, change)
        alters = first.changes_results or change.changes_results
        net[change.setting] = structs.replace(change, old=first.old, changes_results=alters)
    return list(net.values())


def change_in_words(change: Change, *, is_short: bool = False) -> str:
    setting = change.setting.rpartition(".")[2] if is_short else change.setting
    if change.old is None:
        return f"{setting} set to {spelled(change.new)}"
    if change.new is None:
        return f"{setting} removed"
    return f"{setting} {spelled(change.old)} -> {spelled(change.new)}"


def short_change(change: Change) -> str:
    return f"{change.setting.rpartition('.')[2]} {spelled(change.old)} → {spelled(change.new)}"


def how_it_ended(attempt: Attempt) -> str:
    """How an attempt ended, and how far it had got."""
    what = attempt.cause if attempt.outcome == "failed" and attempt.cause else outcome(attempt.outcome)
    if not attempt.epoch:
        return what
    epoch = f"epoch {attempt.nan_epoch or attempt.epoch}" + (
        f" of {attempt.epochs}" if attempt.epochs else ""
    )
    return f"{what} {'at' if attempt.outcome == 'succeeded' else 'in'} {epoch}"


def machine_facts(run: Run) -> Iterator[tuple[str, str | None]]:
    """The machine's facts, with labels. None is one that is not on record."""
    gpus = run.machine.get("gpus") or []
    names = [f"{gpus.count(name)} x {name}" for name in dict.fromkeys(gpus) if name]
    yield "Hardware", ", ".join(names) or None
    for label, key in (("Driver", "driver"), ("System", "os"), ("TAO launcher", "launcher")):
        yield label, run.machine.get(key)
    yield "TAO container", run.machine.get("image")
