"""`taorun report --tensorboard DIR` and `--mlflow URI`."""

import argparse
import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from taorun.cli.common import say
from taorun.errors import UsageError, require_extra
from taorun.export import to_mlflow, to_tensorboard
from taorun.export.entries import Entry, entry_of
from taorun.export.mlflow_store import MlflowStore, store_at
from taorun.journal.state import Run
from taorun.journal.sweep import Ranking
from taorun.report.wording import counted, one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tensorboard", metavar="DIR", help="write settings and curves for TensorBoard")
    parser.add_argument(
        "--mlflow", metavar="URI", help="write them to MLflow: a server's URL, sqlite:///FILE or a folder"
    )


def write(arguments: argparse.Namespace, subjects: Sequence[Run | Ranking]) -> bool:
    """Writes to the tools that were named. Returns whether that was all that the user asked for."""
    if arguments.tensorboard is None and arguments.mlflow is None:
        return False
    logdir, store = _logdir(arguments.tensorboard), _store(arguments.mlflow)
    entries = _entries(subjects)
    prints_report = (arguments.output or ("-" if arguments.markdown else None)) == "-"
    tell = say if prints_report else print
    if logdir:
        _to_tensorboard(entries, logdir, tell, dry_run=arguments.dry_run)
    if store:
        _to_mlflow(entries, store, tell, dry_run=arguments.dry_run)
    return not (arguments.output or arguments.markdown)


def _logdir(typed: str | None) -> Path | None:
    if typed is None:
        return None
    if not typed or "://" in typed:
        raise UsageError("--tensorboard needs a folder on this machine")
    require_extra("--tensorboard", "tensorboard", "tensorboard")
    return Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 - never raises


def _store(typed: str | None) -> MlflowStore | None:
    if typed is None:
        return None
    require_extra("--mlflow", "mlflow", "mlflow")
    return store_at(typed)


def _entries(subjects: Sequence[Run | Ranking]) -> list[Entry]:
    entries = [entry_of(subject) for subject in subjects]
    empty = [f"{one_line(each.name)} ({each.id})" for each in entries if each.members == ()]
    complaint = (
        f"nothing to write of {', '.join(empty)}: no trial has begun, or no step has a curve or a score"
    )
    if len(empty) == len(entries):
        raise UsageError(complaint)
    if empty:
        say(complaint)
    return [each for each in entries if each.members != ()]


def _to_tensorboard(
    entries: list[Entry], logdir: Path, tell: Callable[[str], None], *, dry_run: bool
) -> None:
    if dry_run:
        for entry in entries:
            say(f"would write {to_tensorboard.folder_of(entry, logdir)}")
        return
    for entry in entries:
        tell(str(to_tensorboard.write(entry, logdir)))
    say(f"to view: tensorboard --logdir {shlex.quote(str(logdir))}")


def _to_mlflow(
    entries: list[Entry], store: MlflowStore, tell: Callable[[str], None], *, dry_run: bool
) -> None:
    experiment = f'experiment "{one_line(to_mlflow.experiment_name())}"'
    if dry_run:
        ids = {each.id for entry in entries for each in (entry, *(entry.members or ()))}
        say(f"would write {counted(len(ids), 'run')} to {experiment} at {store.shown}")
        return
    to_mlflow.write(entries, store)
    tell(store.shown)
    say(f"to view {experiment}: {store.how_to_view}")
