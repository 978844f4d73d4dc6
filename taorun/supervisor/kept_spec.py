"""A run trains the spec that it began with, whatever becomes of the file."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from taorun.errors import UsageError
from taorun.journal.events import AttemptProgressed, Change
from taorun.journal.state import Run
from taorun.masking import Masker, check_value
from taorun.supervisor.context import Context
from taorun.tao.job import Job, differences
from taorun.tao.secrets import is_secret

_KEPT, _CHECK = "spec", "spec.check"  # in the record


def kept_spec(run: Run) -> bytes | None:
    """The spec that a run goes by, masked. Older records have none."""
    with suppress(OSError):
        return (run.folder / _KEPT).read_bytes()
    return None


def heeds_edits(run: Run) -> bool:
    """Whether a resume takes the file as it is now. After a failure, an edit is most likely its fix."""
    last = run.attempts[-1] if run.attempts else None
    return last is None or (last.outcome == "failed" and last.kind != "interrupted")


def keep_spec(context: Context) -> None:
    """Puts the spec on record, and tells of any edit that a resumed run takes or leaves."""
    typed, masker, before = context.request.command.job, context.request.masker, kept_spec(context.run)
    if typed.spec is None:
        return
    if typed.spec.data != typed.spec_on_disk():
        context.note(
            f"{typed.spec_path} has changed since the run began, and the run goes on with its own copy; "
            "taorun resume --set KEY=VALUE changes a setting"
        )
    elif before is not None and before != masker.file(typed.spec.data):
        context.edits_by_user = tuple(_changes(context.run, before, typed, masker))
    _keep(context, typed.spec.data)


def is_kept_spec(run: Run, data: bytes) -> bool:
    """Whether this is the run's spec, with each secret as it was."""
    with suppress(OSError):
        return (run.folder / _CHECK).read_bytes() == _check_of(run, data)
    return True


def watch_spec_at_start(context: Context) -> None:
    """An attempt with nothing changed reads the user's own file, at some moment before its first step."""
    typed, attempt = context.request.command.job, context.run.attempts[-1]
    if (
        not (typed.spec and attempt.setup.reads_users_spec)
        or (text := typed.spec_on_disk()) == typed.spec.data
    ):
        return
    is_by_script = context.request.command.info.has_earlier_commands and attempt.number == 1
    warning = f"warning: {typed.spec_path} changed while the job was starting, so it may train the new text"
    if not (is_by_script and text and _adopt(context, text)) and warning not in context.run.notes:
        context.note(warning)


def _adopt(context: Context, text: bytes) -> bool:
    """Makes what the job's script has written the run's spec. False where that cannot be done."""
    request, setup = replace(context.request, kept_spec=text), context.run.attempts[-1].setup
    try:
        job = request.job
    except UsageError:
        return False
    if job.spec is None or job.results != context.job.results or setup.plan != setup.typed:
        return False
    context.request = request
    context.journal.record(AttemptProgressed(setup=structs.replace(setup, plan=job.plan, typed=job.plan)))
    _keep(context, text)
    return True


def _keep(context: Context, data: bytes) -> None:
    context.journal.keep(_KEPT, context.request.masker.file(data))
    context.journal.keep(_CHECK, _check_of(context.run, data))


def _check_of(run: Run, data: bytes) -> bytes:
    return check_value(os.fsdecode(data), run.id).encode()


def _changes(run: Run, before: bytes, job: Job, masker: Masker) -> list[Change]:
    has_stepped = any(attempt.assessment.has_stepped for attempt in run.attempts)
    after = masker.file(job.spec.data) if job.spec else b""
    return [
        Change("edit", setting, old, new, changes_results=has_stepped)
        for setting, old, new in differences(before, after, Path(job.spec_path or "").name)
        if not is_secret(setting)
    ]
