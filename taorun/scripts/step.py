"""One TAO command of a script, supervised in the process that the script has started for it."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from msgspec import structs

from taorun.config import Given, read_environment, resolve_options
from taorun.errors import UsageError
from taorun.files import make_private_folder
from taorun.journal.events import AttemptStarted, Noted, RunEnded, RunEvent, RunStarted
from taorun.journal.state import Run
from taorun.journal.steps import step_id, step_number
from taorun.journal.store import Store
from taorun.journal.writer import Journal, Listener
from taorun.options import Options
from taorun.report.summary import summary
from taorun.runtime.command import read_layers, this_host
from taorun.scripts.channel import Learned, Parent, Retried
from taorun.scripts.finished import FinishedJob, skipped
from taorun.scripts.membership import as_part_of
from taorun.scripts.models import with_finished_models
from taorun.supervisor.loop import supervise
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start import origin_of

# These are about the script as a whole.
_NOT_INHERITED: Given = {
    **dict.fromkeys(("name", "max_time", "on_event")),
    "notify": (),
    "quiet": False,
    "detach": False,
}
_FOR_TRAININGS: Given = {"set": (), "reuse": False, "raw_data": None}


def step_options(parent: Parent, given: Given, *, trains: bool) -> Options:
    """A step's own options, then those that the script has exported, then the script's."""
    defaults = structs.asdict(Options())
    inherited = {
        key: value for key, value in structs.asdict(parent.options).items() if value != defaults[key]
    }
    signatures = inherited.pop("signatures", ())
    exported = {
        key: value for key, value in read_environment().items() if value != parent.from_variables.get(key)
    }
    options = resolve_options(
        {**inherited, **exported, **_NOT_INHERITED, **({} if trains else _FOR_TRAININGS), **given}
    )
    return structs.replace(options, signatures=options.signatures or signatures)


def supervise_step(parent: Parent, request: RunRequest, listeners: Sequence[Listener] = ()) -> Run:
    """Supervises a whole command line as the script's next step. A refusal is recorded, and raised."""
    os.environ["TAORUN_HOME"] = str(parent.records)  # the script may have changed its folder, or HOME
    store = Store()
    with as_part_of(parent) as member:
        earlier, request = (
            store.steps(parent.id),
            replace(request, id=_new_id(store, parent), is_complete=True),
        )

        def listen(event: RunEvent, _: Journal) -> None:
            if isinstance(event, AttemptStarted):
                member.has_started = True
                if event.number > 1:
                    parent.tell(Retried(step_number(request.id), event.number))

        try:
            run = _supervise(parent, request, earlier, [*listeners, listen])
        except UsageError as error:
            _record_unstarted(request, RunEnded("stopped", 2, str(error)))
            raise
        member.has_succeeded = run.outcome == "succeeded"
    return run


def _supervise(
    parent: Parent, request: RunRequest, earlier: Sequence[Run], listeners: Sequence[Listener]
) -> Run:
    for secret in request.masker.secrets:
        parent.tell(Learned(secret))
    entry = FinishedJob(request)
    request, notes = with_finished_models(request, earlier)
    if request.options.skip_finished and (done := entry.earlier_run(request)):
        run = _record_unstarted(request, skipped(done), listeners)
        _repeat_output(done)
        print(f"taorun: {summary(run)}", file=sys.stderr)
        return run

    def tell_of_models(event: RunEvent, journal: Journal) -> None:
        for note in notes if isinstance(event, RunStarted) else ():
            print(f"taorun: {request.masker.text(note)}", file=sys.stderr)
            journal.record(Noted(note))

    return supervise(request, [*listeners, tell_of_models, entry.listener(request)])


def _new_id(store: Store, parent: Parent) -> str:
    """Takes the next number. Steps in the background may ask at the same moment."""
    for number in count(1):
        folder = store.folder(step_id(parent.id, number))
        try:
            make_private_folder(folder.parent)
            folder.mkdir(0o700)
        except FileExistsError:
            continue
        except OSError:  # its journal will say so
            pass
        break
    return folder.name


def _record_unstarted(request: RunRequest, ending: RunEnded, listeners: Sequence[Listener] = ()) -> Run:
    command, masker = read_layers(request.words, this_host()), request.masker
    with closing(Journal(Store().folder(request.id), masker, listeners=listeners)) as journal:
        name, origin = request.options.name, origin_of(request)
        journal.record(RunStarted(request.id, name, command.network, command.argv, origin, command.action))
        journal.record(ending)
        return journal.recorded


def _repeat_output(done: Run) -> None:
    """The script may read a score from it, as in `$(tao ... evaluate | grep mAP)`."""
    if not done.trains and (log := done.attempts[-1].log):
        with suppress(OSError):
            sys.stdout.buffer.write(Path(log).read_bytes())
            sys.stdout.buffer.flush()
