"""A started job. Nothing of it outlives the attempt."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from taorun.host.child import Child
from taorun.host.console import Console
from taorun.host.processes import MARKER, ProcessTree, new_marker
from taorun.host.relay import Relay
from taorun.runtime.base import Invocation
from taorun.runtime.command import Command
from taorun.runtime.containers import TIME_TO_SHOW_CONTAINER, Container, StateFiles
from taorun.tao.job import Job

_TIME_TO_SAVE = 10.0  # on Ctrl-C, PyTorch networks write a checkpoint


@dataclass(frozen=True)
class Launch:
    """All that it takes to start a job, and to find it again."""

    command: Command
    invocation: Invocation
    state: StateFiles | None  # None where no scratch folder can be made
    marker: str


def prepare_launch(
    command: Command, job: Job, scratch: Path | None, run_id: str, *, is_rerun: bool = False
) -> Launch:
    """The launch of this version of a command's job, with its derived files in a scratch folder."""
    state = StateFiles(scratch) if scratch else None
    layout = command.layout(scratch or Path("/nowhere"), run_id)
    invocation = command.invoke(job, layout, is_rerun=is_rerun, id_file=state.id_file if state else None)
    return Launch(command, invocation, state, new_marker())


class RunningJob:
    """Starts a job. Leaving the `with` block ends its processes and its container."""

    def __init__(self, launch: Launch, console: Console, listen: Callable[[int, bytes], None]) -> None:
        self._command, self._state, self._console = launch.command, launch.state, console
        self.leftovers: list[str] = []  # what would not end
        self.child = Child(
            launch.invocation.argv,
            self._environment(launch),
            console.size(),
            split=console.keeps_streams_apart,
            echo=console.keyboard.is_terminal,
        )
        self.processes = ProcessTree(launch.marker, self.child.pid)
        self._guards = ExitStack()
        if launch.state:
            with suppress(OSError):
                for runtime in launch.command.runtimes:
                    self._guards.enter_context(runtime.guard(self.child, launch.state, launch.marker))
        self.relay = Relay(
            self.child,
            console,
            listen,
            pass_signals=launch.command.is_free_form,
            # Docker would take a waiting Ctrl-D for a key, and show it.
            pass_end_of_input=not launch.command.site.in_container,
        )

    def __enter__(self) -> "RunningJob":
        return self

    def __exit__(self, *_: object) -> None:
        ended_by_itself = self.has_exited()
        self._guards.close()
        self.relay.drain()
        survivors = self.processes.end(lambda: self._console.signals.is_urgent, self.relay.run)
        if container := self.container():
            stopped = container.end(at_once=self._console.signals.is_urgent or bool(self._idle_container()))
            # A client that ran to its end has seen its container stop.
            if stopped is False or (
                stopped is None and not (ended_by_itself and self.exit_status() is not None)
            ):
                self.leftovers.append(f"container {container.id[:12]}")
        self.relay.drain()
        self.child.close()
        self._console.keyboard.release()
        if survivors:  # root's, behind sudo, go with their container or their terminal
            survivors = self.processes.end(lambda: True, time.sleep)
        self.leftovers += [f"process {pid}" for pid in survivors]

    def has_exited(self) -> bool:
        return self.child.exit_status() is not None

    def exit_status(self) -> int | None:
        """The job's own exit status: None while it runs, and where a runtime hid it or ran nothing."""
        outer = self.child.exit_status()
        if not self._command.info.hides_exit_status:
            return (outer or None) if self._command.info.overrides_exit_status else outer
        inner = self._state.exit_status() if self._state else None
        return inner if inner is not None else outer or None

    def container(self) -> Container | None:
        found = self._state.container_id() if self._state else None
        return Container(found, self._command.info.engine) if found else None

    def kill_idle_container(self) -> None:
        """Spares the launcher its 10 s wait for an idle container, whose bash ignores the request to stop."""
        # Killed before that request, the container would be removed, and the launcher would crash on it.
        if (container := self._idle_container()) and container.was_asked_to_stop():
            container.end(at_once=True)

    def _idle_container(self) -> Container | None:
        """The container, once its command has returned and has left no process there."""
        has_returned = self._state and self._state.exec_has_returned()
        container = self.container() if has_returned else None
        return container if container and container.process_count() == 1 else None

    def interrupt(self) -> None:
        """Lets the job stop by itself, as on Ctrl-C."""
        if self._state and self._state.awaits_container():
            # Interrupted while it starts its container, the launcher would leave it running, unnamed.
            self._state.forbid_start()
            self._relay_until(lambda: self.container() is not None, TIME_TO_SHOW_CONTAINER)
            if not (self.container() or self.has_exited()):
                self._console.say("the launcher has named no container yet; check docker ps for an idle one")
        if self.exit_status() is None:
            self.child.interrupt()
        self._relay_until(lambda: self.exit_status() is not None, _TIME_TO_SAVE)

    def _relay_until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not (condition() or self.has_exited() or self._console.signals.is_urgent):
            if time.monotonic() > deadline:
                return
            self.relay.run(0.05)

    def _environment(self, launch: Launch) -> dict[str, str]:
        env = {**os.environ, **launch.invocation.env, MARKER: launch.marker}
        if launch.state:
            try:
                for runtime in launch.command.runtimes:
                    env |= runtime.prepare(launch.invocation, launch.state)
            except OSError as error:
                folder = launch.state.folder
                self._console.say(
                    f"cannot write to {folder} ({error.strerror}); the launcher may hide a failure"
                )
        return env
