"""A started job, and the promise that nothing of it outlives the attempt."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from taorun.host.child import Child
from taorun.host.console import Console
from taorun.host.containers import Container
from taorun.host.doorstop import doorstop
from taorun.host.processes import MARKER, Family
from taorun.host.relay import Relay
from taorun.host.witness import TIME_TO_SHOW_CONTAINER, Witness
from taorun.tao import layers
from taorun.tao.command import Command
from taorun.tao.invocation import Invocation

_TIME_TO_SAVE = 10.0  # on Ctrl-C, PyTorch networks write a checkpoint


class Launch(NamedTuple):
    command: Command
    invocation: Invocation
    scratch: Path | None
    marker: str


def id_file_for(command: Command, scratch: Path | None, *, keep_users: bool = True) -> Path | None:
    """The --cidfile to give `docker run`. None where the user's own is to stay; taorun then reads that."""
    if scratch is None:
        return None
    witness, typed = Witness(scratch), command.layer(layers.Container)
    if keep_users and typed and (users := typed.run.last("--cidfile")):
        # One that is there already names somebody else's container.
        if not os.path.lexists(users):
            witness.id_file.symlink_to(Path(users).absolute())
        return None
    return witness.id_file


class RunningJob:
    """Leaving the `with` block ends its processes and its container. `leftovers` names any that stayed."""

    def __init__(self, launch: Launch, console: Console, listen: Callable[[int, bytes], None]) -> None:
        self._command, self._console = launch.command, console
        self._witness = Witness(launch.scratch) if launch.scratch else None
        self.leftovers: list[str] = []
        self.child = Child(
            launch.invocation.argv,
            self._environment(launch),
            console.size(),
            split=console.keeps_streams_apart,
            echo=console.keyboard.is_terminal,
        )
        self.family = Family(launch.marker, self.child.pid)
        self._guards = ExitStack()
        launcher = launch.command.layer(layers.Launcher)
        if self._witness and launcher and launcher.uses_docker:
            with suppress(OSError):
                self._witness.expect_container()
                self._guards.enter_context(doorstop(self.child, self._witness.id_file, launch.marker))
        self.relay = Relay(
            self.child,
            console,
            listen,
            pass_signals=launch.command.is_free_form,
            # Docker would take a waiting Ctrl-D for a key, and show it.
            pass_end_of_input=not launch.command.site.in_container,
        )

    def __enter__(self) -> "RunningJob":
        try:
            import_module("psutil")
        except BaseException:  # a broken install: without psutil, only a job this young can still be ended
            self._guards.close()
            self.child.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        ended_by_itself = self.has_exited()
        self._guards.close()
        self.relay.drain()
        survivors = self.family.end(lambda: self._console.signals.is_urgent, self.relay.run)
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
            survivors = self.family.end(lambda: True, time.sleep)
        self.leftovers += [f"process {pid}" for pid in survivors]

    def has_exited(self) -> bool:
        return self.child.exit_status() is not None

    def exit_status(self) -> int | None:
        """The job's own; None while it runs, and where the launcher hid it or ran nothing."""
        outer = self.child.exit_status()
        if not self._command.hides_exit_status:
            # After `|` or `;`, a script's 0 is that of its last command.
            return (outer or None) if self._command.sequel - {"&&"} else outer
        inner = self._witness.exit_status() if self._witness else None
        return inner if inner is not None else outer or None

    def container(self) -> Container | None:
        found = self._witness.container_id() if self._witness else None
        return Container(found, self._command.docker_client) if found else None

    def hasten_stop(self) -> None:
        """Spares the launcher its 10 s wait for an idle container, whose bash ignores the request to stop."""
        # Killed before that request, the container would be removed, and the launcher would crash on it.
        if (container := self._idle_container()) and container.was_asked_to_stop():
            container.end(at_once=True)

    def _idle_container(self) -> Container | None:
        """The launcher's, once its command has returned and has left no process there."""
        has_returned = self._witness and self._witness.exec_has_returned()
        container = self.container() if has_returned else None
        return container if container and container.process_count() == 1 else None

    def interrupt(self) -> None:
        """Lets the job stop by itself, as on Ctrl-C."""
        if self._witness and self._witness.awaits_container():
            # Interrupted while it starts its container, the launcher would leave it running, unnamed.
            self._witness.forbid_start()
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
        if self._witness and self._command.hides_exit_status:
            inner = self._command.inner
            program = inner[2] if inner[1:2] == ("run",) and len(inner) > 2 else inner[0]
            try:
                env["PATH"] = self._witness.install({"docker", program}, env.get("PATH", os.defpath))
            except OSError as error:
                self._console.say(
                    f"cannot write to {launch.scratch} ({error.strerror}); the launcher may hide a failure"
                )
        return env
