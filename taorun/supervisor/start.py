"""From a parsed command to a supervised run, new or resumed."""

import os
import time
from collections.abc import Callable
from contextlib import closing

from taorun import __version__
from taorun.diagnose import Catalogue
from taorun.doctor import cheap_warnings
from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.nvml import Nvml
from taorun.host.signals import Signals
from taorun.host.surroundings import working_folder
from taorun.masking import Masker
from taorun.notify import Notifier
from taorun.options import Options
from taorun.record.journal import Journal
from taorun.record.run import FORMAT, Run
from taorun.record.store import Store
from taorun.supervisor.context import Context
from taorun.supervisor.footing import newest_ns
from taorun.supervisor.leftovers import find_leftovers
from taorun.supervisor.loop import supervise
from taorun.supervisor.memory import Memory
from taorun.supervisor.steering import steering_variables
from taorun.supervisor.unwatched import settle_unwatched_attempt
from taorun.tao.job import Job
from taorun.tao.secrets import job_secrets, variable_secrets
from taorun.tao.settings import Settings, read_settings

# They may hold tokens, or are about this one start.
_UNRECORDED_OPTIONS = ("notify", "on_event", "detach", "dry_run", "signatures")


def new_run_id() -> str:
    return os.urandom(4).hex()


def masker_for(job: Job, options: Options) -> Masker:
    urls = ((url, "NOTIFY_URL") for url in options.notify)
    return Masker([*job_secrets(job), *variable_secrets(os.environ.items()), *urls])


def start_run(
    job: Job,
    options: Options,
    catalogue: Catalogue,
    *,
    resumed: Run | None = None,
    run_id: str | None = None,
    watch_gpus: bool = True,
    on_recorded: Callable[[Journal], None] = lambda _: None,
) -> int:
    """Returns taorun's exit status. Raises UsageError only before a job has started."""
    store, masker = Store(), masker_for(job, options)
    run = resumed or Run(run_id or new_run_id())
    settings = read_settings(job, options.raw_data)
    notifier = Notifier(options)
    with Signals() as signals, closing(Console(signals, masker.text)) as console:
        with (
            store.claim(job.to_host(job.results), run.id, lambda holder: _refuse_if_running(store, holder)),
            closing(Journal(run, store.folder(run.id), masker)) as journal,
        ):
            journal.on_trouble = console.say
            nvml = Nvml(enabled=watch_gpus)
            context = Context(settings, options, catalogue, masker, journal, console, nvml, time.monotonic())
            journal.listeners.append(notifier.hear)
            _record_beginning(context, is_resumed=resumed is not None)
            on_recorded(journal)
            if trouble := describe_trouble(settings):
                context.note(trouble)
            for warning in cheap_warnings(settings, context.read_cards(), nvml.driver):
                context.note(f"warning: {warning}")
            # The demo's GPUs are not this machine's, so it has nothing to teach or to learn.
            memory = Memory(context) if watch_gpus else None
            exit_status = supervise(context, memory.recall() if memory else None)
            if memory:
                memory.learn()
        notifier.finish(console)
    return exit_status


def describe_trouble(settings: Settings) -> str | None:
    trouble = settings.job.trouble
    lost = [remedy for remedy, reason in settings.out_of_reach.items() if reason == trouble]
    return trouble and f"{trouble}. The job runs as typed" + (
        f", without these remedies: {', '.join(lost)}" if lost else ""
    )


def _record_beginning(context: Context, *, is_resumed: bool) -> None:
    job, options = context.job, context.options._asdict()
    state = {
        "pid": os.getpid(),
        "host": os.uname().nodename,
        "version": __version__,
        "options": {name: value for name, value in options.items() if name not in _UNRECORDED_OPTIONS},
    }
    if is_resumed:
        context.journal.take_over()
        settle_unwatched_attempt(context)
        # An attempt that finished stays in view, so that the run only has to be closed.
        earlier = sum(attempt.outcome != "succeeded" for attempt in context.run.attempts)
        context.journal.write("run_resumed", state={**state, "resumed_after": earlier})
        return
    state |= {
        "cwd": working_folder(),
        "env": steering_variables(),
        "checks": context.masker.checks(context.run.id),
        "docker": job.command.docker_client,
        "newest_checkpoint_ns": newest_ns(job),
    }
    context.journal.write(
        "run_started",
        format=FORMAT,
        id=context.run.id,
        name=context.options.name,
        network=job.network.name,
        command=job.command.argv,
        state=state,
    )


def _refuse_if_running(store: Store, run_id: str) -> None:
    """A supervisor that was killed holds no lock, but its job may still be writing."""
    try:
        leftovers = find_leftovers(store.read(run_id))
    except UsageError:
        return
    if leftovers:
        raise UsageError(
            f"run {run_id} was lost, and its {leftovers[0]} still uses this results folder; "
            f"taorun resume {run_id} goes on with it, and taorun cancel {run_id} ends it"
        )
