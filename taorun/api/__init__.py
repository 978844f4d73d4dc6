"""taorun from Python. Safe in threads and notebooks: the supervising is done in another process."""

import io
import os
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from taorun.api import work
from taorun.api.attend import OnEvent, attend
from taorun.api.results import Attempt, Change, Event, Explanation, Run, Sweep, Trial
from taorun.diagnose.explain import explain_stream
from taorun.diagnose.logfile import LogError
from taorun.errors import UsageError
from taorun.masking import Masker
from taorun.options import Given, read_keywords, resolve_options
from taorun.record.store import Store
from taorun.supervisor.apart import CrashError
from taorun.supervisor.preparing import catalogue_for
from taorun.supervisor.start import new_run_id
from taorun.sweeps.definition import define, read_definition
from taorun.sweeps.start import Placement

__all__ = ["Attempt", "Change", "Event", "Explanation", "Run", "Sweep", "Trial", "explain", "run", "sweep"]
Word = str | int | os.PathLike[str]


def run(argv: str | Sequence[Word], *, on_event: OnEvent | str | None = None, **options: object) -> Run:
    """Supervises one training to its end, and returns the run whether or not it succeeded.

    `argv` is what would follow `taorun`, and `options` are its options, such as `max_attempts=3`.
    Raises UsageError where no job was started. A KeyboardInterrupt ends the job before it goes on up.
    """
    try:
        words = shlex.split(argv) if isinstance(argv, str) else [str(word) for word in argv]
    except ValueError as error:
        raise UsageError(f"cannot split the command: {error}") from None
    if not words:
        raise UsageError('give a command, as in taorun.run("ssd train -e SPEC -r RESULTS")')
    run_id, (given, callback) = new_run_id(), _read(options, on_event)
    answer: Run | None = attend(partial(work.train, words, given, run_id), callback)
    return answer or work.result_of(Store().read(run_id))  # its supervisor was killed


def explain(text: str | bytes, *, config: str | Path | None = None) -> Explanation:
    """Names the cause of a failure in the text of a log."""
    if not isinstance(text, str | bytes):
        raise UsageError("taorun.explain takes the text of a log; for a file, give Path(FILE).read_bytes()")
    catalogue = catalogue_for(resolve_options(read_keywords({"config": config}), os.environ))
    data = text.encode(errors="replace") if isinstance(text, str) else text
    try:
        diagnosis = explain_stream(io.BytesIO(data), catalogue)
    except LogError as error:
        raise UsageError(f"cannot read the log: {error}") from None
    return Explanation(Masker().value(diagnosis.described()))


def sweep(
    definition: str | os.PathLike[str] | Mapping[str, Any],
    *,
    slurm: bool = False,
    per_gpu: int = 1,
    on_event: OnEvent | str | None = None,
    **options: object,
) -> Sweep:
    """Runs a sweep file, or a mapping of the same shape, and returns the ranked trials.

    `options` are for each trial. Called again, it skips the trials that have finished.
    """
    if type(per_gpu) is not int or per_gpu < 1:
        raise UsageError(f"per_gpu is {per_gpu!r}; give a whole number, 1 or more")
    defined = define(definition) if isinstance(definition, Mapping) else read_definition(Path(definition))
    given, callback = _read(options, on_event)
    answer: Sweep | None = attend(partial(work.sweep, defined, given, Placement(slurm, per_gpu)), callback)
    if answer is None:
        raise CrashError("the sweep's process was killed; the same call goes on with it")
    return answer


def _read(options: Mapping[str, object], on_event: OnEvent | str | None) -> tuple[Given, OnEvent | None]:
    """As text, `on_event` is the option of that name: a command."""
    if isinstance(on_event, str):
        return read_keywords({**options, "on_event": on_event}), None
    if on_event is not None and not callable(on_event):
        raise UsageError(f"on_event is {on_event!r}; give a function that takes an event, or a command")
    return read_keywords(options), on_event
