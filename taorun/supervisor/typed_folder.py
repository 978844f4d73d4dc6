"""After a retry in a fresh folder, puts the finished model where the user's next command looks."""

from pathlib import Path, PurePosixPath

from taorun.journal.events import FilesWritten
from taorun.retry.ownership import Model
from taorun.supervisor.context import Context
from taorun.tao.checkpoints import Listing
from taorun.tao.disk import Entry
from taorun.tao.folders import new_subfolder


def bring_model_back(context: Context, model: Model) -> str | None:
    """Copies the model, and moves aside what this run left in its way. Returns a warning where that fails."""
    job, folders = context.job, context.list_folders()
    typed, fresh = (Path(context.host_path(each) or "") for each in (job.results, model.folder))
    before, finished = folders.get(job.results) or Listing(), folders.get(model.folder) or Listing()
    names = _names_to_copy(model, finished, context.run.written)
    stale = _stale_files(before, finished, names)
    aside = context.host_path(new_subfolder(job, "set-aside", 1, before.subfolders)) or ""
    troubles = []
    for entry in stale:
        if entry.stamp in context.run.written and context.disk.move(
            typed / entry.name, Path(aside, entry.name)
        ):
            context.note(f"moved {typed / entry.name}, which a failed attempt left, to {aside}")
        else:
            troubles.append(f"{typed / entry.name} is not from the finished training")
    for name in (each for each in names if not troubles or each == model.name):
        if context.disk.copy(fresh / name, typed / name):
            context.note(f"copied {'the model' if name == model.name else name} to {typed / name}")
        else:
            troubles.append(f"{name} cannot be copied to {typed}")
    after = context.list_folders().get(job.results) or Listing()
    context.journal.record(FilesWritten(tuple(sorted(after.stamps - before.stamps))))
    return f"{troubles[0]}; the model is {fresh / model.name}." if troubles else None


def _names_to_copy(model: Model, finished: Listing, written: frozenset[str]) -> list[str]:
    """The model, and the files with fixed names beside it: a link to the latest, or the best weights."""
    fixed = [each for each in finished.models if each.stamp in written]
    linked = [str(PurePosixPath(each.name).parent / each.link) for each in fixed if each.link]
    present = {each.name for each in finished.files}
    return list(
        dict.fromkeys([model.name, *filter(present.__contains__, linked), *(each.name for each in fixed)])
    )


def _stale_files(typed: Listing, finished: Listing, names: list[str]) -> list[Entry]:
    """Those that have the name of a finished file, or would pass for a later checkpoint."""
    copied = [each.order for each in finished.checkpoints if each.name in names]
    later = {each.name for each in typed.checkpoints if copied and each.order > max(copied)}
    return [each for each in typed.files if each.name in names or each.name in later]
