"""The verdict on an action other than a training. As in verdict.py, it rests on what this attempt did.

`judge_action` goes by the log, `status.json` and how the job ended. `require_output` then holds a success
against what it was to write.
"""

from dataclasses import replace

from taorun.diagnose import Catalogue, Diagnosis
from taorun.retry.assess import Ending, Result
from taorun.runtime.running import RunningJob
from taorun.supervisor.activity import Activity
from taorun.supervisor.verdict import failure, lost_container, with_true_cause
from taorun.tao.job import Job
from taorun.tao.outputs import Outputs

_NO_RECORDS = (
    "The conversion wrote no record, so it found no image with a label. Check the folders and the "
    "image extension that it was given, as the container sees them."
)


def judge_action(
    catalogue: Catalogue,
    job: Job,
    ending: Ending,
    exit_status: int | None,
    activity: Activity,
    running: RunningJob,
) -> Diagnosis:
    """The verdict by all but its files. A success is verified where TAO said that the action finished."""
    output, status = activity.output, activity.status
    if ending in ("cancel", "time"):
        return Diagnosis("unknown")
    if ending == "fatal":
        return output.diagnose(exit_status or 1)
    diagnosis = output.diagnose(exit_status, finished=status.finished)
    if ending == "hang" and not diagnosis.verified:
        return diagnosis if diagnosis.kind not in (None, "unknown") else failure(catalogue, "hang")
    if lost_sight := ending == "exit" and lost_container(catalogue, diagnosis, running):
        return lost_sight
    if diagnosis.outcome == "unknown":  # the exit status is hidden, and nothing says that it finished
        return output.diagnose(1)
    if _could_not_decrypt(job, diagnosis):
        return replace(failure(catalogue, "wrong_key"), evidence=diagnosis.evidence)
    if diagnosis.outcome == "failed":
        return with_true_cause(catalogue, job, diagnosis, activity, running)
    if status.was_interrupted and not diagnosis.verified and not activity.has_scored:
        return failure(catalogue, "interrupted")
    return diagnosis


def require_output(catalogue: Catalogue, job: Job, result: Result, before: Outputs, after: Outputs) -> Result:
    """The result, less any success that no output of its own stands behind."""
    diagnosis, proof, written = result.diagnosis, job.profile.proof, after.written_since(before)
    if diagnosis.outcome != "succeeded":
        return result

    def succeeded(*, verified: bool) -> Result:
        return replace(result, diagnosis=replace(diagnosis, verified=verified))

    def failed(what: str) -> Result:
        advice = f"{what} {catalogue.kinds['no_output'].advice}"
        return replace(result, diagnosis=failure(catalogue, "no_output", advice))

    if proof in ("none", "score"):
        is_proven = diagnosis.verified or result.has_scored
        if is_proven or proof == "none" or result.is_unheard:
            return succeeded(verified=is_proven)
        return failed("It gave no score.")
    if any(entry.size for entry in written.values()):
        return succeeded(verified=True)
    if before.unseen or after.unseen or not after.places or job.trouble:  # its spec may name other places
        return succeeded(verified=False)
    if proof == "records":
        return replace(result, diagnosis=failure(catalogue, "empty_dataset", _NO_RECORDS))
    if stale := next(iter(after.found.keys() - written.keys()), None):
        return failed(f"{stale} was not changed by the job.")
    return failed(f"It wrote nothing to {job.to_host(after.places[0]) or after.places[0]}.")


def _could_not_decrypt(job: Job, diagnosis: Diagnosis) -> bool:
    """With a wrong key a .tlt decrypts to noise, of which HDF5 says that it lacks its signature."""
    is_noise = any("signature not found" in each.text for each in diagnosis.evidence)
    return is_noise and any(str(job.value(each)).endswith(".tlt") for each in job.profile.inputs)
