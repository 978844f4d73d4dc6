"""Going on with a recorded run: its surroundings, its secrets, its options, and its last attempt."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from taorun.config import Given, read_environment, resolve_options
from taorun.errors import UsageError
from taorun.journal.events import Assessment, AttemptEnded, AttemptProgressed
from taorun.journal.file import unmasked
from taorun.journal.state import Run
from taorun.journal.store import records_home
from taorun.journal.writer import Journal
from taorun.masking import PLACEHOLDER, Masker, Secret, check_value
from taorun.options import Options
from taorun.retry.divergence import has_diverged, last_sound_epoch, last_sound_step
from taorun.runtime.base import runtimes
from taorun.supervisor.context import Context
from taorun.supervisor.leftovers import end_leftovers
from taorun.supervisor.output import Output
from taorun.supervisor.request import RunRequest
from taorun.supervisor.verdict import finished_unwatched
from taorun.tao.secrets import MODEL_KEY, variable_secrets
from taorun.tao.status import Status, StatusReader

# The beginnings of the variables that TAO and its libraries read.
_JOB_VARIABLES = ("PATH", "TAO_", "CUDA_", "NVIDIA_", "NCCL_", "TF_", "XLA_")


def resume_request(run: Run, given: Given, ask_secret: Callable[[str], str]) -> RunRequest:
    """The request that goes on with a run. Takes this process to the run's folder and environment."""
    _refuse_unless_resumable(run)
    given = {**read_environment(), **given}
    if "config" in given:
        given["config"] = str(Path(given["config"]).absolute())
    secrets = tuple(_ask_secrets(run, ask_secret))
    command, origin = unmasked((run.command, run.origin), Masker(secrets))
    os.environ["TAORUN_HOME"] = str(records_home())  # it may be relative
    try:
        os.chdir(origin.cwd)
    except OSError as error:
        raise UsageError(
            f"cannot enter {run.origin.cwd}, where run {run.id} began: {error.strerror}"
        ) from None
    _restore_variables(origin.env)
    request = RunRequest(command, Options(), run.id, is_resumed=True, secrets=secrets)
    return replace(request, options=resolve_options(given, unmasked(run.supervisor.options, request.masker)))


def runtime_variables() -> dict[str, str]:
    """The variables that a resumed run needs as they were."""
    secret = {name for _, name in variable_secrets(os.environ.items())}
    prefixes = (*_JOB_VARIABLES, *(name for runtime in runtimes().values() for name in runtime.variables))
    names = (name for name in os.environ if name.startswith(prefixes) and name not in secret)
    return {name: os.environ[name] for name in names}


def take_over(journal: Journal) -> None:
    """Becomes a run's supervisor, and ends whatever the last one left running."""
    journal.take_over()
    _refuse_unless_resumable(journal.state)
    if left := end_leftovers(journal.state):
        raise UsageError(f"could not end {', '.join(left)}, which run {journal.state.id} left running")


def settle_lost_attempt(context: Context) -> None:
    """Records how a job fared that outlived its supervisor, lest a finished one be trained again.

    It goes by `status.json`, since what the job printed after its supervisor died is lost.
    """
    last = context.run.attempts[-1] if context.run.attempts else None
    if last is None or last.outcome != "lost":
        return
    status = Status(
        StatusReader(context.job.to_host(last.setup.start_point.results), last.setup.status_sizes)
    )
    status.update()
    logged = Output(context.request.catalogue, context.note)  # only the log tells steps
    with suppress(OSError):
        logged.add(last.log, Path(last.log).read_bytes() if last.log else b"")
    logged.finish()
    losses = status.losses or logged.scanner.epoch_losses  # unet's records name no epoch
    if has_diverged(losses):  # Keras networks save that epoch too, and report success
        epoch, step = (
            last_sound_epoch(losses, None),
            last_sound_step(losses, logged.scanner.finite_steps, None),
        )
        context.journal.record(AttemptProgressed(assessment=Assessment(sound_epoch=epoch, sound_step=step)))
    elif finished_unwatched(status):
        context.journal.record(AttemptEnded("succeeded", assessment=Assessment(verified=True)))
        context.note(f"attempt {last.number} finished after its supervisor was gone, as status.json shows")


def _refuse_unless_resumable(run: Run) -> None:
    if run.outcome in ("running", "succeeded"):
        raise UsageError(f"run {run.id} {'is still running' if run.outcome == 'running' else 'has finished'}")


def _ask_secrets(run: Run, ask_secret: Callable[[str], str]) -> Iterator[Secret]:
    """Each secret that the record masks in the run's command, variables and folder."""
    recorded = " ".join([*run.command, *run.origin.env.values(), run.origin.cwd])
    for name in dict.fromkeys(PLACEHOLDER.findall(recorded)):
        secret = ask_secret(name)
        # A token may have been renewed, but another key would lock the model away.
        if name == MODEL_KEY and check_value(secret, run.id) != run.origin.checks.get(name):
            raise UsageError(f"that is not the key that run {run.id} began with; set KEY or TAORUN_KEY to it")
        yield secret, name


def _restore_variables(recorded: Mapping[str, str]) -> None:
    """Sets them as they were. GPUs assigned now win: a scheduler may have given the old ones away."""
    current = runtime_variables()
    assigned = {name: value for name, value in current.items() if name.endswith("_VISIBLE_DEVICES")}
    for name in current:
        del os.environ[name]
    os.environ.update({**recorded, **assigned})
