"""The beginning of a run, new or resumed: its locks, its first events and its warnings."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from msgspec import structs

from taorun.config import options_to_record
from taorun.doctor.checks import quick_findings
from taorun.errors import UsageError
from taorun.files import working_folder
from taorun.findings import Finding
from taorun.host.console import Console
from taorun.host.gpus import Gpu, Nvml
from taorun.host.signals import Signals
from taorun.journal.events import MachineSeen, Origin, RunResumed, RunStarted, Supervisor
from taorun.journal.store import Store
from taorun.journal.writer import Journal, Listener
from taorun.retry.remedies import REMEDIES
from taorun.supervisor.context import Context
from taorun.supervisor.kept_spec import keep_spec
from taorun.supervisor.leftovers import find_leftovers
from taorun.supervisor.lost_attempt import settle_last_attempt
from taorun.supervisor.notifier import Notifier
from taorun.supervisor.other_runs import warning_of_others
from taorun.supervisor.remembered_limits import tell_of_limits
from taorun.supervisor.request import RunRequest
from taorun.supervisor.resume import runtime_variables, take_over
from taorun.supervisor.start_checks import ContentChecks, refuse_on_errors, start_content_checks
from taorun.tao.job import Job
from taorun.version import __version__


@contextmanager
def open_run(request: RunRequest, listeners: Sequence[Listener]) -> Iterator[Context]:
    """Holds the run's signals, terminal, journal and results folder for the length of the block."""
    job, store, notifier = request.job, Store(), Notifier(request.options)
    request.catalogue  # noqa: B018 - a bad signature is refused before anything is recorded
    with (
        _checks_of(request) as (checks, found),
        Signals() as signals,
        closing(Console(signals, request.masker.text)) as console,
    ):
        journal = Journal(
            store.folder(request.id), request.masker, console.say, [*listeners, notifier.notify]
        )
        context = Context(request, journal, console, Nvml(enabled=request.watches_gpus), checks=checks)
        with closing(journal):
            if request.is_resumed:
                take_over(journal)
            vet = partial(_refuse_if_running, store)
            # Another action leaves the checkpoints alone, so it may run beside a training.
            claimed = job.to_host(job.results) if job.trains else None
            with store.claim(claimed, request.id, vet) as context.holders:
                (_record_resumed if request.is_resumed else _record_started)(context)
                keep_spec(context)
                gpus = context.nvml.read()
                if not context.run.attempts:
                    journal.record(MachineSeen(_describe_machine(context)))
                _warn(context, gpus, found)
                if job.trains and not context.run.attempts:
                    tell_of_limits(context)
                yield context
        notifier.finish(console)


def describe_trouble(job: Job) -> str | None:
    """Why taorun cannot read the job's spec, and which remedies that costs."""
    if job.trouble is None:
        return None
    lost = ", ".join(
        dict.fromkeys(each.family for each in REMEDIES.values() if each.obstacle(job) == job.trouble)
    )
    return f"{job.trouble}. The job runs as typed" + (f", without these remedies: {lost}" if lost else "")


@contextmanager
def _checks_of(request: RunRequest) -> Iterator[tuple[ContentChecks | None, list[Finding]]]:
    """The checks under way, and what they have found so far. --strict waits for their end."""
    checks, found = start_content_checks(request), []
    with closing(checks) if checks else nullcontext():
        if request.options.strict:
            found = checks.wait() if checks else []
            refuse_on_errors(request, found)
        yield checks, found


def _record_started(context: Context) -> None:
    request = context.request
    origin = structs.replace(origin_of(request), engine=request.command.info.engine)
    name, job = request.options.name, context.job
    context.journal.record(
        RunStarted(request.id, name, job.network.name, request.command.argv, origin, job.action)
    )


def _record_resumed(context: Context) -> None:
    settle_last_attempt(context)
    # An attempt that finished stays in view, so that the run only has to be closed.
    earlier = sum(attempt.outcome != "succeeded" for attempt in context.run.attempts)
    context.journal.record(RunResumed(Supervisor(**this_supervisor(context.request), resumed_after=earlier)))


def origin_of(request: RunRequest) -> Origin:
    checks = request.masker.checks(request.id)
    return Origin(**this_supervisor(request), cwd=working_folder(), env=runtime_variables(), checks=checks)


def this_supervisor(request: RunRequest) -> dict[str, Any]:
    options = options_to_record(request.options)
    return {"pid": os.getpid(), "host": os.uname().nodename, "version": __version__, "options": options}


def _warn(context: Context, gpus: Sequence[Gpu] | None, found: list[Finding]) -> None:
    if trouble := describe_trouble(context.job):
        context.note(trouble)
    context.note_nvml_troubles()
    for note in (each for runtime in context.request.command.runtimes for each in runtime.notes()):
        context.note(note)
    if warning := warning_of_others(context):
        context.note(f"warning: {warning}")
    quick = quick_findings(context.request.command, context.job, gpus, context.nvml.driver)
    context.note_findings([*quick, *found], is_last=context.checks is None)


def _describe_machine(context: Context) -> dict[str, Any]:
    """What a request for support must say of the machine."""
    info, system = context.request.command.info, f"Linux {platform.release()}"
    with suppress(OSError, ValueError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return {
        "gpus": [gpu.name for gpu in context.nvml.latest if gpu.name],
        "driver": context.nvml.driver,
        "launcher": info.launcher_release,
        "image": next(iter(info.images), None),
        "os": f"{system}, {platform.machine()}",
    }


def _refuse_if_running(store: Store, run_id: str) -> None:
    """Refuses a folder that a lost run's job still writes to. Its killed supervisor holds no lock."""
    try:
        leftovers = find_leftovers(store.read(run_id))
    except UsageError:
        return
    if leftovers:
        raise UsageError(
            f"run {run_id} was lost, and its {leftovers[0]} still uses this results folder; "
            f"taorun resume {run_id} continues it, and taorun cancel {run_id} ends it"
        )
