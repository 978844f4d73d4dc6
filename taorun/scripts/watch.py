"""Runs a script once, relays and logs its output, and ends it in good order if it is cancelled."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import psutil

from taorun.host.console import Console
from taorun.host.processes import ProcessTree
from taorun.host.relay import Relay
from taorun.host.script_child import ScriptChild
from taorun.journal.events import Noted, StepRetried
from taorun.journal.store import SCRIPT_LOG, Store
from taorun.journal.writer import Journal
from taorun.masking import Secret
from taorun.report.script_summary import status_line
from taorun.runtime.shell import SHELLS
from taorun.scripts.channel import Began, Ended, Inbox, Learned, Parent, Retried, forbid_steps
from taorun.scripts.processes import ScriptProcesses, unsupervised_trainings
from taorun.scripts.secrets import traced_secrets
from taorun.scripts.shims import programs_to_shim, write_shims

_TICK = 0.25
_FIRST_LOOK, _LONGEST_LOOK = 0.5, 20.0  # for trainings that got past the shims
_TIME_FOR_SUBSHELLS = 10.0
_TIME_FOR_TRAPS = 15.0
_TIME_FOR_STEPS = 180.0


class ScriptWatch:
    """One start of a script. `run` returns once none of its own processes is left."""

    def __init__(self, parent: Parent, journal: Journal, console: Console) -> None:
        self._parent, self._journal, self._console = parent, journal, console
        self._marker, self._store = parent.marker, Store(parent.records)
        self._processes = ScriptProcesses(self._marker)
        self._began = self._stirred_at = self._looked_at = self._shown_at = time.monotonic()
        self.has_failed_step = False  # also one that is not on record
        self.was_cut_short = False  # by a cancel or --max-time

    def run(self, argv: Sequence[str], text: str) -> int | None:
        """Returns the script's exit status. Raises StartError where it cannot be started."""
        console, self._log = self._console, self._journal.open_log(SCRIPT_LOG)
        console.is_quiet = self._parent.options.quiet
        write_shims(self._parent.shims, programs_to_shim(text))
        env = self._parent.environment()
        with closing(Inbox(self._parent)) as self._inbox, closing(self._log) if self._log else nullcontext():
            child = ScriptChild(argv, env, console.size())
            console.keyboard.is_at_end |= child.shares_input
            is_shell = Path(argv[0]).name in SHELLS and all(word.startswith("-") for word in argv[1:])
            self._relay = Relay(
                child, console, self._hear, pass_signals=is_shell, pass_end_of_input=not child.shares_input
            )
            try:
                self._follow(child)
                if self.was_cut_short:
                    self._cancel(child)
                return child.exit_status()
            finally:
                self._end_the_rest()
                child.close()
                console.keyboard.release()

    def _follow(self, child: ScriptChild) -> None:
        deadline = self._began + (self._parent.options.max_time or math.inf)
        while child.exit_status() is None or self._has_work_in_background():
            if self._console.signals.cancelled_by or time.monotonic() > deadline:
                self.was_cut_short = True
                return
            self._tick()
            if child.exit_status() is None:
                self._stirred_at = time.monotonic()
                self._warn_of_unsupervised(child)

    def _has_work_in_background(self) -> bool:
        self._read_messages()
        processes = self._processes
        if processes.steps or processes.may_start_steps or processes.has_taorun():
            self._stirred_at = time.monotonic()
            return True
        # A subshell may be about to start a step, or may be a loop that logs nvidia-smi for ever.
        return time.monotonic() - self._stirred_at < _TIME_FOR_SUBSHELLS and processes.has_shell()

    def _cancel(self, child: ScriptChild) -> None:
        """Lets the steps save first. They then hold still, so that the script runs no further command."""
        signals, processes = self._console.signals, self._processes
        why = "cancelled (a second Ctrl-C ends it at once)" if signals.cancelled_by else "--max-time ran out"
        self._note(f"{why}; ending the script")
        forbid_steps(self._parent.folder)
        self._read_messages()
        for is_over in (lambda: not processes.steps or signals.is_urgent, lambda: not processes.steps):
            for step in processes.steps:
                with suppress(psutil.Error):
                    step.terminate()
            self._relay_until(is_over, _TIME_FOR_STEPS)
        child.interrupt_container()
        processes.interrupt()
        self._relay_until(lambda: child.exit_status() is not None or signals.is_urgent, _TIME_FOR_TRAPS)
        self._relay_until(lambda: not processes.has_taorun() or signals.is_urgent, _TIME_FOR_STEPS)

    def _end_the_rest(self) -> None:
        self._relay.drain()
        self._read_messages()
        if not self.was_cut_short and (names := _names_of(self._processes.members())):
            self._note(f"ending what the script has left running: {', '.join(names)}")
        survivors = ProcessTree(self._marker).end(lambda: self._console.signals.is_urgent, self._relay.run)
        self._relay.drain()
        for pid in survivors:
            self._note(f"warning: process {pid} may still be running")

    def _relay_until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._tick()

    def _tick(self) -> None:
        self._relay.run(_TICK)
        self._read_messages()
        if self._console.is_quiet and time.monotonic() - self._shown_at > 1:
            self._shown_at = time.monotonic()
            self._console.show_status(status_line(self._store.last_step(self._parent.id)))

    def _hear(self, _: int, data: bytes) -> None:
        self._read_messages()  # a step tells its keys before its job prints anything
        for secret in traced_secrets(data):
            self._learn(secret)
        if self._log:
            self._log.write(data)

    def _learn(self, secret: Secret) -> None:
        if self._journal.learn(secret) and self._log:
            self._log.mask_again()

    def _read_messages(self) -> None:
        for message in self._inbox.take():
            match message:
                case Began(pid):
                    self._processes.step_began(pid)
                case Ended(pid, has_failed):
                    self._processes.step_ended(pid)
                    self.has_failed_step |= has_failed
                case Learned(secret):
                    self._learn(secret)
                case Retried(step, attempt):
                    self._journal.see_steps(self._store.steps(self._parent.id))
                    self._journal.record(StepRetried(step, attempt))

    def _warn_of_unsupervised(self, child: ScriptChild) -> None:
        now = time.monotonic()
        if now - self._looked_at < min(_FIRST_LOOK + (now - self._began) / 10, _LONGEST_LOOK):
            return
        self._looked_at = now
        for training in unsupervised_trainings(child.pid):
            warning = (
                f"warning: the script has started `{training}` unsupervised, as a full path, sudo or a "
                "changed PATH does; put taorun in front of that command in the script"
            )
            if warning not in self._journal.state.notes:
                self._note(warning)

    def _note(self, text: str) -> None:
        self._console.say(text)
        self._journal.record(Noted(text))


def _names_of(processes: set[psutil.Process]) -> list[str]:
    names = set()
    for process in processes:
        with suppress(psutil.Error):
            names.add(process.name())
    return sorted(names)
