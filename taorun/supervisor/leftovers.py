"""What an earlier attempt may have left running: found by marker and container id, never by a pid."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from taorun.host.processes import ProcessTree, in_container
from taorun.host.scratch import remove_abandoned_scratch, remove_scratch
from taorun.journal.file import unmasked
from taorun.journal.state import Run
from taorun.masking import Masker
from taorun.runtime.containers import TIME_TO_SHOW_CONTAINER, Container, StateFiles
from taorun.supervisor.context import Context
from taorun.tao.secrets import variable_secrets


def find_leftovers(run: Run) -> list[str]:
    """The processes and the container that a run without a supervisor has left running."""
    return list(_still_running(run)) if _may_have_leftovers(run) else []


def end_leftovers(run: Run) -> list[str]:
    """Ends them, and returns those that would not end."""
    left = _end_last_attempt(run) if _may_have_leftovers(run) else []
    if run.outcome == "lost" and not left:
        remove_abandoned_scratch(run.supervisor.pid)
    return left


def clear_last_container(context: Context) -> None:
    """Deals with the last attempt's container, which has stopped but may still exist and hold its name."""
    last = context.run.attempts[-1]
    if container := _container(context.run):
        for runtime in context.request.command.runtimes:
            suffix = f"{context.run.id}-{last.number}"
            if note := runtime.clear_last_container(
                container, suffix, holds_results=last.results_dir is None
            ):
                context.note(note)


def _end_last_attempt(run: Run) -> list[str]:
    setup = run.attempts[-1].setup
    processes = ProcessTree(setup.marker)
    if setup.scratch:
        _wait_for_container_id(StateFiles(Path(setup.scratch)), processes)
    processes.end(lambda: False, time.sleep)
    if container := _container(run):
        container.end()
    if not (left := list(_still_running(run))) and setup.scratch:
        remove_scratch(Path(setup.scratch))
    return left


def _wait_for_container_id(state: StateFiles, processes: ProcessTree) -> None:
    """Gives a starting launcher a moment. Ended now, it would leave its container running, unnamed."""
    state.forbid_start()
    deadline = time.monotonic() + TIME_TO_SHOW_CONTAINER
    while state.awaits_container() and processes.members() and time.monotonic() < deadline:
        time.sleep(0.05)


def _may_have_leftovers(run: Run) -> bool:
    if run.outcome == "running" or not run.attempts:
        return False
    return run.attempts[-1].outcome == "lost" or bool(run.attempts[-1].assessment.leftovers)


def _still_running(run: Run) -> Iterator[str]:
    if container := _container(run):
        running = container.is_running()
        if running or (running is None and in_container(container.id)):
            yield f"container {container.id[:12]}"
    yield from (f"process {process.pid}" for process in ProcessTree(run.attempts[-1].setup.marker).members())


def _container(run: Run) -> Container | None:
    last = run.attempts[-1]
    # The id reaches the scratch folder a moment before it reaches the journal.
    found = (
        StateFiles(Path(last.setup.scratch)).container_id() if last.setup.scratch else None
    ) or last.container
    origin = unmasked(run.origin, Masker(variable_secrets(os.environ.items())))
    env = {name: value for name, value in origin.env.items() if name.startswith(("DOCKER_", "PATH"))}
    return Container(found, origin.engine, env) if found else None
