"""A run trains the spec that it began with, whatever becomes of the file."""

from contextlib import suppress
from pathlib import Path

from taorun.journal.events import Change
from taorun.journal.state import Run
from taorun.masking import Masker
from taorun.supervisor.context import Context
from taorun.tao.job import Job, differences
from taorun.tao.secrets import is_secret

_KEPT = "spec"  # in the record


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
    context.journal.keep(_KEPT, typed.spec.data)


def note_edit_at_start(context: Context) -> None:
    """An attempt with nothing changed reads the user's own file, at some moment before its first step."""
    typed, attempt = context.request.command.job, context.run.attempts[-1]
    text = f"warning: {typed.spec_path} changed while the job was starting, so it may train the new text"
    is_untold = attempt.setup.reads_users_spec and text not in context.run.notes
    if is_untold and typed.spec and typed.spec_on_disk() != typed.spec.data:
        context.note(text)


def _changes(run: Run, before: bytes, job: Job, masker: Masker) -> list[Change]:
    has_trained = any(attempt.assessment.has_stepped for attempt in run.attempts)
    after = masker.file(job.spec.data) if job.spec else b""
    return [
        Change("edit", setting, old, new, changes_results=has_trained)
        for setting, old, new in differences(before, after, Path(job.spec_path or "").name)
        if not is_secret(setting)
    ]
