"""What an earlier attempt may have left: found by its marker and its container's id, never by a pid."""

import time
from collections.abc import Iterator
from pathlib import Path

from taorun.host.containers import Container
from taorun.host.processes import Family, in_container
from taorun.host.scratch import remove_scratch
from taorun.host.witness import Witness
from taorun.record.run import Run
from taorun.supervisor.context import Context
from taorun.tao import layers


def find_leftovers(run: Run) -> list[str]:
    """Of a run without a supervisor."""
    return list(_still_running(run)) if _may_have_leftovers(run) else []


def end_leftovers(run: Run) -> list[str]:
    """Returns what would not end."""
    if not _may_have_leftovers(run):
        return []
    state = run.attempts[-1].state
    Family(state["marker"]).end(lambda: False, time.sleep)
    if container := _container(run):
        container.end()
    if not (left := list(_still_running(run))) and state["scratch"]:
        remove_scratch(Path(state["scratch"]))
    return left


def make_way(context: Context) -> None:
    """Without --rm, the last attempt's container has stopped but still exists, and holds its name."""
    typed, last = context.job.command.layer(layers.Container), context.run.attempts[-1]
    if typed is None or typed.run.is_on("--rm") or not (container := _container(context.run)):
        return
    if last.results_dir:
        container.remove()
        return
    if name := typed.run.last("--name"):
        container.rename(f"{name}-{context.run.id}-{last.number}")
    context.note(f"container {container.id[:12]} is stopped but kept, since its results are on no mount")


def _may_have_leftovers(run: Run) -> bool:
    return bool(
        run.attempts and (run.attempts[-1].outcome == "lost" or run.attempts[-1].state.get("leftovers"))
    )


def _still_running(run: Run) -> Iterator[str]:
    if container := _container(run):
        running = container.is_running()
        if running or (running is None and in_container(container.id)):
            yield f"container {container.id[:12]}"
    yield from (f"process {process.pid}" for process in Family(run.attempts[-1].state["marker"]).members())


def _container(run: Run) -> Container | None:
    last = run.attempts[-1]
    # The id reaches the scratch folder a moment before it reaches the journal.
    scratch = last.state["scratch"]
    found = last.container or (Witness(Path(scratch)).container_id() if scratch else None)
    env = {name: value for name, value in run.state["env"].items() if name.startswith(("DOCKER_", "PATH"))}
    return Container(found, run.state["docker"], env) if found else None
