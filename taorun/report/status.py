"""`taorun status`: the GPUs, what runs and what waits. The fields are those of its JSON."""

import textwrap
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from taorun.findings import size_text
from taorun.report.wording import counted, duration, local_time, plain, score, seconds_between, short_metric

_DAY = 86400
_NARROWEST = 30  # that the last column may get before it takes lines of its own


class Process(Struct, frozen=True):
    """A process on a GPU that is part of none of these runs."""

    pid: int
    name: str | None
    user: str | None
    mib: int | None


class GpuStatus(Struct, frozen=True):
    index: int | str  # text for one that only its UUID names
    name: str | None
    total_mib: int | None
    used_mib: int | None
    utilisation: int | None
    free: bool  # the queue would give it out
    runs: tuple[str, ...]
    lost_runs: tuple[str, ...]  # their supervisors are gone, and their jobs are not
    reserved_for: str | None  # a script between its steps, or a sweep between its trials
    others: tuple[Process, ...]


class Score(Struct, frozen=True):
    name: str
    last: float
    best: float


class JobStatus(Struct, frozen=True, kw_only=True):
    """A run, one step of a script, or a sweep that waits for cards."""

    id: str  # for a step, its script's
    name: str | None = None
    network: str | None = None
    action: str | None = None
    step: str | None = None  # the step's own id
    sweep: str | None = None
    host: str | None = None  # only where that is another machine
    since: str | None = None  # when its wait or its attempt began
    waiting: str | None = None
    gpus: tuple[int | str, ...] = ()
    attempt: int | None = None
    epoch: int | None = None
    epochs: int | None = None
    loss: float | None = None
    metric: Score | None = None
    last_step: str | None = None
    expected_end: str | None = None


class SweepStatus(Struct, frozen=True):
    id: str
    name: str
    trials: int
    ended: int
    running: int


class Status(Struct, frozen=True):
    gpus: tuple[GpuStatus, ...]
    running: tuple[JobStatus, ...]
    waiting: tuple[JobStatus, ...]  # in their order
    sweeps: tuple[SweepStatus, ...]
    note: str | None = None  # why the GPUs cannot be seen


def status_text(status: Status, width: int) -> str:
    tables = {
        "running": [_running_row(job) for job in status.running],
        "waiting": [_waiting_row(job) for job in status.waiting],
        "sweeps": [_sweep_row(sweep) for sweep in status.sweeps],
    }
    sections = [
        [*_aligned([_gpu_row(gpu) for gpu in status.gpus], width), *filter(None, [status.note])],
        *([heading, *_aligned(rows, width, "  ")] for heading, rows in tables.items() if rows),
        [] if any(tables.values()) else ["No taorun job runs or waits."],
    ]
    return plain("\n\n".join("\n".join(lines) for lines in sections if lines))


def _gpu_row(gpu: GpuStatus) -> list[str]:
    memory = ""
    if gpu.used_mib is not None and gpu.total_mib:
        memory = f"{gpu.used_mib / 1024:4.1f}/{gpu.total_mib / 1024:.0f} GiB"
    load = "" if gpu.utilisation is None else f"{gpu.utilisation:3}%"
    return [
        f"GPU {gpu.index}",
        (gpu.name or "").removeprefix("NVIDIA "),
        memory,
        load,
        ", ".join(_holders(gpu)),
    ]


def _holders(gpu: GpuStatus) -> Iterator[str]:
    if gpu.free:
        yield "free"
    yield from gpu.runs
    yield from (f"lost run {each} (taorun cancel {each})" for each in gpu.lost_runs)
    if gpu.reserved_for:
        yield f"kept for {gpu.reserved_for}"
    for process in gpu.others:
        details = [process.user, process.name, size_text(process.mib << 20) if process.mib else None]
        told = " ".join(filter(None, details))
        yield f"pid {process.pid}" + (f" ({told})" if told else "")
    if not (gpu.free or gpu.runs or gpu.lost_runs or gpu.reserved_for or gpu.others):
        yield "busy"


def _running_row(job: JobStatus) -> list[str]:
    where = f"on {job.host}" if job.host else f"GPU {','.join(map(str, job.gpus))}" if job.gpus else ""
    return [job.step or job.id, _title(job), where, ", ".join(_progress(job))]


def _progress(job: JobStatus) -> Iterator[str]:
    if job.action is None:
        yield "between its steps"
        return
    if job.attempt and job.attempt > 1:
        yield f"attempt {job.attempt}"
    if job.epoch:
        yield f"epoch {job.epoch}" + (f"/{job.epochs}" if job.epochs else "")
    if job.loss is not None:
        yield f"loss {job.loss:.4g}"
    if job.metric:
        yield f"{short_metric(job.metric.name)} {score(job.metric.last)}"
    if job.last_step:
        yield f"last step {duration(seconds_between(job.last_step, None))} ago"
    else:
        yield f"no step yet after {duration(seconds_between(job.since, None))}"
    if job.expected_end:
        yield f"ends about {_clock(job.expected_end)}"


def _waiting_row(job: JobStatus) -> list[str]:
    where = f" on {job.host}" if job.host else ""
    return [job.step or job.id, _title(job), f"since {_clock(job.since)}", f"for {job.waiting}{where}"]


def _sweep_row(sweep: SweepStatus) -> list[str]:
    return [
        sweep.id,
        sweep.name,
        f"{sweep.ended} of {counted(sweep.trials, 'trial')} ended, {sweep.running} running",
    ]


def _title(job: JobStatus) -> str:
    action = None if job.action == "train" else job.action
    kind = "sweep" if job.sweep == job.id else "script"
    names = [job.name, job.network] if job.step else [job.name or job.network]
    return " ".join(filter(None, [*names, action])) or kind


def _clock(time: str | None) -> str:
    """The time of day, and the weekday too unless it is within a day from now."""
    moment = datetime.fromisoformat(local_time(time)[:19])
    return (
        f"{moment:%H:%M}" if abs((moment - datetime.now()).total_seconds()) < _DAY else f"{moment:%a %H:%M}"
    )


def _aligned(rows: list[list[str]], width: int, indent: str = "") -> Iterator[str]:
    """The rows as a table without its empty columns. The last column wraps."""
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        lead = indent + "".join(f"{cell:<{size}}  " for cell, size in zip(cells, sizes, strict=False) if size)
        margin = " " * (len(lead) if width - len(lead) >= _NARROWEST else len(indent) + 2)
        yield from textwrap.wrap(
            last, width, initial_indent=lead, subsequent_indent=margin, break_long_words=False
        )
