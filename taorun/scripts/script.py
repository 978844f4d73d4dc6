"""`supervise_script`: a script's record, from its first event to its summary."""

import signal
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import structs

from taorun.config import read_environment
from taorun.errors import UsageError, reason_of
from taorun.files import working_folder
from taorun.host.child import StartError
from taorun.host.console import Console
from taorun.host.processes import new_marker
from taorun.host.scratch import scratch_folder
from taorun.host.signals import Signals
from taorun.journal.events import Origin, RunEnded, RunStarted
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.writer import Journal, Listener
from taorun.masking import Masker
from taorun.report.script_summary import step_title
from taorun.report.summary import summary
from taorun.runtime.host_script import script_argv, script_text
from taorun.scripts.channel import Parent
from taorun.scripts.leftovers import end_steps
from taorun.scripts.secrets import script_secrets
from taorun.scripts.watch import ScriptWatch
from taorun.supervisor.notifier import Notifier
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start import this_supervisor


def supervise_script(request: RunRequest, listeners: Sequence[Listener] = ()) -> Run:
    """Runs a script once, and returns its record. Raises UsageError only before it has started."""
    argv, store, notifier = script_argv(request.words), Store(), Notifier(request.options)
    masker = Masker(script_secrets(request))
    request.catalogue  # noqa: B018 - a bad signature is refused here, and not by each step
    with (
        Signals() as signals,
        closing(Console(signals, masker.text)) as console,
        scratch_folder() as scratch,
        closing(
            Journal(store.folder(request.id), masker, console.say, [*listeners, notifier.notify])
        ) as journal,
    ):
        if scratch is None:
            raise UsageError("a script needs a temporary folder, and none is writable; set TMPDIR")
        origin = Origin(
            **this_supervisor(request), cwd=working_folder(), marker=new_marker(), scratch=str(scratch)
        )
        journal.record(RunStarted(request.id, request.options.name, None, request.words, origin, action=None))
        # The summary rests on the steps' records, so they are kept somewhere in any case.
        store = store if journal.is_on_disk else Store(scratch / "records")
        watch = ScriptWatch(_as_parent(request, origin.marker, scratch, store, console), journal, console)
        try:
            status = watch.run(argv, script_text(request.words))
        except (StartError, OSError) as error:
            console.say(
                reason_of(error) if isinstance(error, StartError) else f"cannot run the script: {error}"
            )
            status = 126
        for leftover in end_steps(store, request.id):
            console.say(f"warning: {leftover} may still be running")
        journal.see_steps(store.steps(request.id))
        journal.record(_ending(journal.recorded, status, watch, signals))
        console.say(summary(journal.recorded, is_recorded=journal.is_on_disk))
        notifier.finish(console)
        return journal.recorded


def _as_parent(request: RunRequest, marker: str, scratch: Path, store: Store, console: Console) -> Parent:
    options = structs.replace(request.options, notify=(), on_event=None)
    variables = {key: value for key, value in read_environment().items() if key not in ("notify", "on_event")}
    return Parent(request.id, marker, scratch, store.home, options, variables, console.keyboard.is_terminal)


def _ending(run: Run, status: int | None, watch: ScriptWatch, signals: Signals) -> RunEnded:
    if watch.was_cut_short and signals.cancelled_by:
        return RunEnded("cancelled", 128 + (signals.cancelled_by or signal.SIGTERM))
    if watch.was_cut_short:
        return RunEnded("gave_up", 3, "--max-time ran out")
    if failed := next((step for step in run.steps if step.outcome != "succeeded"), None):
        outcome = "gave_up" if failed.outcome == "gave_up" else "stopped"
        return RunEnded(outcome, status or 1, f"{step_title(failed)} did not finish")
    if status or watch.has_failed_step:
        return RunEnded("stopped", status or 1, f"it exited {status}" if status else "a TAO command failed")
    return RunEnded("succeeded", 0)
