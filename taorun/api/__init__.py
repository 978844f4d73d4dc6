"""taorun from Python. Safe in threads and notebooks: the supervising is done in another process."""

import io
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from taorun.api.caller import OnEvent, call_in_worker
from taorun.api.records import load, load_sweep, runs
from taorun.api.results import Attempt, Change, Event, Explanation, Run, RunRow, Sweep, Trial
from taorun.config import Given, load_catalogue, read_keywords, resolve_options
from taorun.diagnose import LogError, explain_stream
from taorun.errors import UsageError
from taorun.host.worker import CrashError, Send
from taorun.journal.events import RunEnded, RunEvent
from taorun.journal.file import masked
from taorun.journal.writer import Journal
from taorun.options import Options
from taorun.report.summary import summary
from taorun.report.tables import ranking_table
from taorun.scripts.channel import enclosing_script
from taorun.scripts.detach import supervise_detached
from taorun.scripts.dispatch import dispatch, new_request
from taorun.supervisor.explanation import with_spec
from taorun.supervisor.notifier import notification_for
from taorun.supervisor.request import RunRequest
from taorun.sweeps.definition import Definition, define, read_definition
from taorun.sweeps.detach import run_sweep_detached
from taorun.sweeps.start import Placement, run_sweep

__all__ = [
    "Attempt",
    "Change",
    "Event",
    "Explanation",
    "Run",
    "RunRow",
    "Sweep",
    "Trial",
    "explain",
    "load",
    "load_sweep",
    "run",
    "runs",
    "sweep",
]
Word = str | int | os.PathLike[str]


def run(argv: str | Sequence[Word], *, on_event: OnEvent | str | None = None, **options: object) -> Run:
    """Supervises one job or script to its end, and returns the run whether or not it succeeded.

    `argv` is what would follow `taorun`, and `options` are its options, such as `max_attempts=3`.
    Raises UsageError where no job was started. A KeyboardInterrupt ends the job before it goes on up.
    With `detach=True` it returns as soon as the job is starting, and the job outlives the caller.
    """
    try:
        words = shlex.split(argv) if isinstance(argv, str) else [str(word) for word in argv]
    except ValueError as error:
        raise UsageError(f"cannot split the command: {error}") from None
    if not words:
        raise UsageError('give a command, as in taorun.run("ssd train -e SPEC -r RESULTS")')
    given, callback = _read(options, on_event)
    request = RunRequest(tuple(words), resolve_options(given))
    if request.options.dry_run:
        raise UsageError("taorun.run starts a real run; dry_run is for the command line")
    if request.options.detach:
        return load(_detached(partial(_detach_run, request, given), callback))
    answer: Run | None = call_in_worker(partial(_supervise, request, given), callback)
    return answer or load(request.id)  # its supervisor may have been killed


def explain(
    text: str | bytes,
    *,
    config: str | Path | None = None,
    spec: str | os.PathLike[str] | None = None,
    network: str | None = None,
) -> Explanation:
    """Names the cause of a failure in the text of a log or of a status.json.

    With the path of the job's `spec`, the advice is as exact as a supervised run's. `network` names that
    spec's network, where neither it nor the log tells.
    """
    if not isinstance(text, str | bytes):
        raise UsageError("taorun.explain takes the text of a log; for a file, give Path(FILE).read_bytes()")
    if not isinstance(spec, str | os.PathLike | None) or not isinstance(network, str | None):
        raise UsageError("taorun.explain takes the path of a file as spec, and a name as network")
    options = resolve_options(read_keywords({"config": config}))
    catalogue = load_catalogue(options)
    data = text.encode(errors="replace") if isinstance(text, str) else text
    try:
        diagnosis = explain_stream(io.BytesIO(data), catalogue)
    except LogError as error:
        raise UsageError(f"cannot read the log: {error}") from None
    diagnosis, masker = with_spec(
        diagnosis, None if spec is None else Path(spec), network, catalogue, options
    )
    return Explanation(masked(diagnosis.described(), masker))


def sweep(
    definition: str | os.PathLike[str] | Mapping[str, Any],
    *,
    slurm: bool = False,
    per_gpu: int = 1,
    retry_failed: bool = False,
    on_event: OnEvent | str | None = None,
    **options: object,
) -> Sweep:
    """Runs a sweep file, or a mapping of the same shape, and returns the ranked trials.

    `options` are for each trial. Called again, it skips the trials that have finished or failed for
    good. With `detach=True` it returns as soon as the sweep has started.
    """
    if type(per_gpu) is not int or per_gpu < 1:
        raise UsageError(f"per_gpu is {per_gpu!r}; give a whole number, 1 or more")
    defined = define(definition) if isinstance(definition, Mapping) else read_definition(Path(definition))
    given, callback = _read(options, on_event)
    resolved, placement = resolve_options(given), Placement(slurm, per_gpu, retry_failed)
    if resolved.detach and not resolved.dry_run:
        return load_sweep(_detached(partial(_detach_sweep, defined, resolved, placement), callback))
    work = partial(_run_sweep, defined, resolved, placement)
    answer: Sweep | None = call_in_worker(work, callback)
    if answer is None:
        raise CrashError("the sweep's process was killed; the same call goes on with it")
    return answer


def _read(options: Mapping[str, object], on_event: OnEvent | str | None) -> tuple[Given, OnEvent | None]:
    """The options and the callback. As text, `on_event` is the option of that name: a command."""
    if isinstance(on_event, str):
        return read_keywords({**options, "on_event": on_event}), None
    if on_event is not None and not callable(on_event):
        raise UsageError(f"on_event is {on_event!r}; give a function that takes an event, or a command")
    return read_keywords(options), on_event


def _detached(start: Callable[[Send], None], callback: OnEvent | None) -> str:
    """Starts it from a worker that then ends, so that no kernel can find it among its children."""
    if callback:
        raise UsageError(
            "a detached job cannot call back into Python; give on_event a command, or use notify"
        )
    started: str | None = call_in_worker(start, None)
    if started is None:
        raise CrashError("the process that starts it was killed; taorun.runs() tells whether it runs")
    return started


def _detach_run(asked: RunRequest, given: Given, send: Send) -> None:
    for note in supervise_detached(request := _request(asked, given)):
        print(f"taorun: {note}")
    send(request.id)


def _detach_sweep(definition: Definition, options: Options, placement: Placement, send: Send) -> None:
    enclosing_script()
    send(run_sweep_detached(definition, options, placement))


def _request(asked: RunRequest, given: Given) -> RunRequest:
    request = replace(new_request(asked.words, given), id=asked.id)
    if not (request.runs_script or request.command.is_job):
        raise UsageError("taorun.run is for TAO's jobs and for scripts; give NET ACTION ...")
    return request


def _supervise(asked: RunRequest, given: Given, send: Send) -> None:
    def listen(event: RunEvent, journal: Journal) -> None:
        if notification := notification_for(event, journal.recorded):
            send(Event(notification))
        if isinstance(event, RunEnded):
            send(Run(journal.recorded.to_json(), summary(journal.recorded, is_recorded=journal.is_on_disk)))

    dispatch(_request(asked, given), [listen])


def _run_sweep(definition: Definition, options: Options, placement: Placement, send: Send) -> None:
    enclosing_script()  # its trials are no steps
    ranking = run_sweep(definition, options, placement, lambda event: send(Event(event)))
    send(Sweep(ranking.to_json(), ranking_table(ranking)))
