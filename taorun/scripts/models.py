"""Leads a step to an earlier step's finished model, where a retry has left that somewhere else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from taorun.journal.state import Run
from taorun.journal.steps import step_number
from taorun.journal.store import Store
from taorun.supervisor.request import RunRequest
from taorun.tao.assignments import assignment
from taorun.tao.disk import stamp_of
from taorun.tao.job import Job

# A smaller batch takes more steps to the same epoch.
_STEP_IN_NAME = re.compile(r"(?<=step[-_])\d+")


@dataclass(frozen=True)
class NamedPath:
    text: str
    on_host: Path
    setting: str | None  # in the spec; None on the command line


def named_paths(job: Job) -> Iterator[NamedPath]:
    """Each of the job's values that could be a path."""
    values: list[tuple[str | None, object]] = [(leaf.path, leaf.value) for leaf in job.leaves]
    values += [(None, word.partition("=")[2].strip("'\"") or word) for word in job.arguments.words]
    for setting, value in values:
        if isinstance(value, str) and (on_host := job.to_host(value)):
            yield NamedPath(value, on_host, setting)


def with_finished_models(request: RunRequest, earlier: Sequence[Run]) -> tuple[RunRequest, list[str]]:
    """The request with each such path corrected, and a note on each.

    Mostly there is none, as the model is copied to its typed place. That fails where another run's
    file is there, and does not help where its name has changed.
    """
    job, words, assignments, notes = request.command.job, request.words, request.options.set, []
    trainings = [(step, Store().as_trained(step)) for step in reversed(earlier) if step.trains and step.model]
    for named in named_paths(job):
        step, run = next((each for each in trainings if _is_meant(each[1], named.on_host)), (None, None))
        if not (step and run) or stamp_of(str(named.on_host)) in run.written:
            continue
        if (model := job.site.from_host(Path(run.model or ""))) is None:
            continue
        if named.setting:
            assignments += (assignment(f"+{named.setting}", model),)
        else:
            words = tuple(word.replace(named.text, model) for word in words)
        notes.append(f"using {model}, the model of step {step_number(step.id)}, in place of {named.text}")
    options = structs.replace(request.options, set=assignments)
    return replace(request, words=words, options=options) if notes else request, list(dict.fromkeys(notes))


def _is_meant(training: Run, path: Path) -> bool:
    """Whether the model would have had this path, had the first attempt finished."""
    if len(training.attempts) < 2 or not training.model:
        return False
    model, typed, last = Path(training.model), training.attempts[0].results_dir, training.results_dir
    if not (typed and last and model.is_relative_to(last)):
        return False
    expected = Path(typed, model.relative_to(last))
    is_alike = _STEP_IN_NAME.sub("", path.name) == _STEP_IN_NAME.sub("", expected.name)
    return is_alike and path.parent == expected.parent and path != model
