"""What an earlier attempt may have left: found by its marker and its container's id, never by a pid."""

import time
from collections.abc import Iterator
from pathlib import Path

from taorun.host.containers import Container
from taorun.host.processes import Family, in_container
from taorun.host.scratch import remove_abandoned_scratch, remove_scratch
from taorun.host.witness import TIME_TO_SHOW_CONTAINER, Witness
from taorun.record.run import Run
from taorun.supervisor.context import Context
from taorun.tao import layers


def find_leftovers(run: Run) -> list[str]:
    """Of a run without a supervisor."""
    return list(_still_running(run)) if _may_have_leftovers(run) else []


def end_leftovers(run: Run) -> list[str]:
    """Returns what would not end."""
    left = _end_last_attempt(run) if _may_have_leftovers(run) else []
    if run.outcome == "lost" and not left:
        remove_abandoned_scratch(run.state["pid"])
    return left


def make_way(context: Context) -> None:
    """The last attempt's container has stopped, but may still exist and hold its name."""
    typed, last = context.job.command.layer(layers.Container), context.run.attempts[-1]
    if typed is None or not (container := _container(context.run)):
        return
    # --rm takes a while, and never comes to a container that was created but not started.
    if last.results_dir or typed.run.is_on("--rm"):
        container.remove()
        return
    if name := typed.run.last("--name"):
        container.rename(f"{name}-{context.run.id}-{last.number}")
    context.note(f"container {container.id[:12]} is stopped but kept, since its results are on no mount")


def _end_last_attempt(run: Run) -> list[str]:
    state = run.attempts[-1].state
    family, scratch = Family(state["marker"]), state["scratch"] and Path(state["scratch"])
    if scratch:
        _let_container_show(Witness(scratch), family)
    family.end(lambda: False, time.sleep)
    if container := _container(run):
        container.end()
    if not (left := list(_still_running(run))) and scratch:
        remove_scratch(scratch)
    return left


def _let_container_show(witness: Witness, family: Family) -> None:
    """Ended while it starts its container, the launcher would leave it running, unnamed."""
    witness.forbid_start()
    deadline = time.monotonic() + TIME_TO_SHOW_CONTAINER
    while witness.awaits_container() and family.members() and time.monotonic() < deadline:
        time.sleep(0.05)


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
    found = (Witness(Path(scratch)).container_id() if scratch else None) or last.container
    env = {name: value for name, value in run.state["env"].items() if name.startswith(("DOCKER_", "PATH"))}
    return Container(found, run.state["docker"], env) if found else None
