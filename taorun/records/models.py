"""A recorded run's model files: whether they are still its own, and what a job calls them."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from taorun.journal.state import Run
from taorun.masking import PLACEHOLDER
from taorun.tao.disk import stamp_of


def is_gone(path: str) -> bool:
    """False too where taorun may not look, or has masked a part of the path."""
    try:
        os.stat(path)  # noqa: PTH116 - a list asks this of thousands
    except (FileNotFoundError, NotADirectoryError):
        return not PLACEHOLDER.search(path)
    except (OSError, ValueError):
        pass
    return False


def is_overwritten(path: str, stamps: Collection[str]) -> bool:
    """Whether the file now has none of these stamps. Without any, nobody can tell."""
    return bool(stamps) and stamp_of(path) not in (None, *stamps)


def trouble_with(run: Run, path: str) -> str | None:
    if is_gone(path):
        return f"{path} is no longer there."
    if is_overwritten(path, run.written):
        return f"{path} has been written again since, and may no longer be this run's model."
    return None


def with_model_checked(run: Run) -> Run:
    """A run, with a warning if its model or its best checkpoint has been written again."""
    paths = filter(None, dict.fromkeys([run.model, run.best_model]))
    troubles = [trouble_with(run, path) for path in paths if is_overwritten(path, run.written)]
    return replace(run, warning=" Also, ".join(filter(None, [*troubles, run.warning])) or None)


def path_in_job(run: Run, path: str) -> str | None:
    """One of the run's models as TAO's next command must be given it: in a container, by its mounts."""
    if known := next((each.in_job for each in run.model_files if each.path == path), None):
        return known
    # Older records tell only both names of each results folder.
    for attempt in reversed(run.attempts):
        inside, outside = attempt.setup.start_point.results, attempt.results_dir
        if inside and outside and Path(path).is_relative_to(outside):
            return str(PurePosixPath(inside, Path(path).relative_to(outside)))
    return None
