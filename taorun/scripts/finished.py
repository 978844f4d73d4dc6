"""For --skip-finished: which jobs have finished, and whether their files are still as they left them."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from taorun.errors import UsageError
from taorun.files import replace_file, working_folder
from taorun.journal.events import Earlier, RunEnded, RunEvent
from taorun.journal.state import Run
from taorun.journal.store import Store
from taorun.journal.writer import Journal, Listener
from taorun.masking import check_value
from taorun.runtime.actions import OTHER_ACTIONS
from taorun.scripts.models import named_paths
from taorun.supervisor.request import RunRequest
from taorun.tao.job import Job
from taorun.tao.secrets import MODEL_KEY

_PIECES, _PIECE = 16, 64 << 10


class FinishedJob:
    """The note of the last run that finished a typed command with its spec.

    Its methods take the request as it runs, which may name another model than the typed one.
    """

    def __init__(self, typed: RunRequest) -> None:
        self._path = _entry_for(typed)

    def listener(self, request: RunRequest) -> Listener:
        """Notes the run, if it finishes."""

        def listen(event: RunEvent, journal: Journal) -> None:
            run = journal.state
            # An action whose output taorun does not know cannot be told to be unchanged.
            if (
                isinstance(event, RunEnded)
                and run.outcome == "succeeded"
                and (_outputs(run) or _is_score(run))
            ):
                content = {"run": run.id, "inputs": _inputs(request.job), "outputs": _stamps(_outputs(run))}
                with suppress(OSError):
                    replace_file(self._path, json.dumps(content).encode())

        return listen

    def earlier_run(self, request: RunRequest) -> Run | None:
        """That run, unless its outputs or a file that it read have changed."""
        try:
            content = json.loads(self._path.read_bytes())
            run, inputs, outputs = Store().read(content["run"]), content["inputs"], content["outputs"]
        except (OSError, ValueError, LookupError, TypeError, UsageError):
            return None
        is_same = _stamps(map(Path, outputs)) == outputs and inputs.items() <= _inputs(request.job).items()
        # A script may well repeat a command of its own.
        return run if is_same and not run.id.startswith(f"{request.script_id}.") else None


def skipped(done: Run) -> RunEnded:
    """The end of a step that this run stands in for."""
    scores = [each for attempt in done.lineage for each in attempt.scores if done.went_into_model(each.epoch)]
    return RunEnded(
        "succeeded",
        exit_status=0,
        verified=done.verified,
        model=done.model,
        model_epoch=done.model_epoch,
        best_model=done.best_model,
        best_model_epoch=done.best_model_epoch,
        best_model_score=done.best_model_score,
        model_files=done.model_files,
        warning=done.warning,
        outputs=done.outputs,
        same_as=done.id,
        earlier=Earlier(done.results_dir, done.changes, tuple(scores), tuple(done.history)),
    )


def _entry_for(request: RunRequest) -> Path:
    """Its name holds no more of the key than the record does."""
    command, masker, store = request.command, request.masker, Store()
    # What a resume sets belongs to that run's attempts, and not to what the script asks for.
    typed = (
        store.read(request.id).origin.options.get("set", ()) if request.is_resumed else request.options.set
    )
    job = (
        masker.words(command.argv),
        working_folder(),
        repr(command.site.mounts),
        list(typed),
        os.fsdecode(masker.file(command.job.spec.data)) if command.job.spec else None,
        [check_value(text, "") for text, name in command.secrets() if name == MODEL_KEY][:1],
    )
    return store.home / "finished" / hashlib.sha256(json.dumps(job).encode()).hexdigest()[:32]


def _inputs(job: Job) -> dict[str, str | None]:
    """The files that it names, by their content: a script may copy or download the same model again."""
    others = tuple(f"{action}." for action in OTHER_ACTIONS if action != job.action)  # in one YAML spec
    named = (each.on_host for each in named_paths(job) if not (each.setting or "").startswith(others))
    ignored = (job.spec_path, job.to_host(job.text("--log_file")))
    return {str(path): _digest(path) for path in filter(os.path.isfile, named) if path not in ignored}


def _digest(path: Path) -> str | None:
    """Of a large file, only evenly spaced pieces count. A training changes its weights throughout."""
    with suppress(OSError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        pieces = (os.pread(file.fileno(), _PIECE, at) for at in range(0, size, max(_PIECE, size // _PIECES)))
        return f"{size}-{hashlib.sha256(b''.join(pieces)).hexdigest()[:16]}"
    return _stamp(path)


def _outputs(run: Run) -> list[Path]:
    return [Path(each) for each in (run.model, *run.outputs) if each]


def _is_score(run: Run) -> bool:
    return not run.trains and run.metric is not None


def _stamps(paths: Iterable[Path]) -> dict[str, str | None]:
    return {str(path): _stamp(path) for path in paths}


def _stamp(path: Path) -> str | None:
    """Changes with a file, or with any file in a folder. Every later action appends to `status.json`."""
    try:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        facts = [(str(each), each.stat()) for each in files if not each.is_dir()]
    except OSError:
        return None
    listed = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in facts if "status.json" not in name]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()[:16]
