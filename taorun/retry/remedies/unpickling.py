"""Lets PyTorch load a checkpoint that holds more than weights, which from 2.6 on it refuses by default.

Such a file can run code, and the variable covers every file that the job loads. So it is set only for a
start at which all of them are the run's own, and is never remembered for another run.
"""

from collections.abc import Iterator, Mapping

from taorun.journal.state import Run
from taorun.plan import Plan, StartPoint
from taorun.retry.remedy import NO_HOPE, Failure, Switch
from taorun.tao.job import Job
from taorun.tao.settings import Edit

# Among a failure's details: PyTorch refused a file, and the job is one of several commands of a script.
WEIGHTS_ONLY, SHARES_SCRIPT = "weights_only", "shares_script"

_VARIABLE, _OPPOSITE = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_WEIGHTS_ONLY_LOAD"
_TRUE = ("1", "y", "yes", "true")  # as PyTorch reads them


class FullUnpickling(Switch):
    """Sets `TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1`, where PyTorch refuses a checkpoint that this run wrote.

    That lets a file run code, so it is not done for a job that names any other weights. Same results.
    """

    name = "unpickle"
    title = "loading the run's own checkpoint with weights_only off"

    def is_needed(self, job: Job) -> bool:
        return not _is_set(job, _VARIABLE)

    def switch(self, job: Job) -> Iterator[Edit]:
        yield job.env_edit(_VARIABLE, "1")

    def obstacle(self, job: Job) -> str | None:
        return f"the job sets {_OPPOSITE}" if _is_set(job, _OPPOSITE) else job.site.trouble

    def futility(self, failure: Failure) -> str | None:
        if WEIGHTS_ONLY not in failure.assessment.details:
            return NO_HOPE
        reason = reason_to_distrust(failure.run, failure.job, failure.attempt.setup.start_point)
        return reason and f"{_VARIABLE}=1 lets a file run code, and {reason}"

    def demands(self, job: Job, plan: Plan) -> Mapping[str, float]:
        return {}


def reason_to_distrust(run: Run, job: Job, start: StartPoint) -> str | None:
    """Why a start may load a file that the run did not write, or None where it loads only its own."""
    loaded = [each for each in (start.checkpoint, start.warm_start) if each]
    if not loaded or any(each.stamp not in run.written for each in loaded):
        return "this run did not write the checkpoint"
    if job.spec is None:
        return "taorun cannot read the spec, which may name other weights"
    if any(SHARES_SCRIPT in each.assessment.details for each in run.attempts):
        return "the script's other commands would get it too"
    own = {path for each in loaded for path in (each.path, each.weights_path)}
    foreign = next((path for path in job.weight_files if path not in own), None)
    return foreign and f"the job also names {foreign}, which this run did not write"


def _is_set(job: Job, variable: str) -> bool:
    return job.site.env.get(variable, "").lower() in _TRUE
