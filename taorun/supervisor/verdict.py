"""A verdict rests on what this attempt did.

`diagnose` judges the output alone. `judge_attempt` adds `status.json`, the host's memory and how the job
ended. `require_training` then holds a success against the steps that it took and the files that it wrote.
action_verdict.py does the same for the other actions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from taorun.diagnose import Catalogue, Diagnosis, Scanner
from taorun.journal.state import Run
from taorun.retry.assess import Ending, Result
from taorun.retry.facts import Folders
from taorun.retry.start_point import checkpoints_in
from taorun.runtime.base import RuntimeInfo
from taorun.runtime.running import RunningJob
from taorun.supervisor.activity import Activity
from taorun.supervisor.output import Output
from taorun.tao.job import Job
from taorun.tao.networks import known_networks
from taorun.tao.site import is_unresolved
from taorun.tao.status import Status

_NO_END = "The command exited 0, but nothing shows that the job ran to its end."
_PARTWAY = "The command exited 0 with steps still to go, and gave no reason. Resume it."
_DETACHED = (
    "Docker's client left while the job still ran, as it does on its detach keys, so taorun ended the job. "
    "To leave a job running, give taorun --detach."
)
_KILLED = "The job was killed while the host had memory to spare, so someone or something ended it."
_KILLED_BY_KERNEL = (
    "The kernel killed one of the job's processes, because main memory ran out or reached its limit."
)
_OWN_EXIT = (
    "TAO ended itself as it started, and called that an interrupt. It does so for some mistakes in "
    "the spec; its last lines before that may name the setting."
)


def judge_attempt(
    catalogue: Catalogue,
    job: Job,
    ending: Ending,
    exit_status: int | None,
    activity: Activity,
    running: RunningJob,
) -> Diagnosis:
    """The verdict on an attempt: from its output, its exit status, `status.json` and how it ended."""
    if ending in ("cancel", "time"):
        return Diagnosis("unknown")
    if ending == "enough":
        return Diagnosis("succeeded")
    if ending == "fatal":
        return activity.output.diagnose(exit_status or 1)
    diagnosis = _of_output(activity, exit_status)
    if has_finished(activity, exit_status) and not (ending == "hang" and running.has_later_commands):
        return diagnosis
    if ending == "hang":  # even after its last step, since it has not saved that epoch
        return diagnosis if diagnosis.kind not in (None, "unknown") else failure(catalogue, "hang")
    if lost_sight := lost_container(catalogue, diagnosis, running):
        return lost_sight
    if diagnosis.outcome == "failed":
        return with_true_cause(catalogue, job, diagnosis, activity, running)
    if activity.status.was_interrupted:
        return failure(catalogue, "interrupted")
    if diagnosis.outcome == "unknown":
        last_lines = activity.output.diagnose(1)
        return last_lines if last_lines.kind != "unknown" else replace(last_lines, advice=_NO_END)
    if activity.progress.is_partway and not diagnosis.verified:
        return failure(catalogue, "interrupted", _PARTWAY)
    return diagnosis


def has_finished(activity: Activity, exit_status: int | None) -> bool:
    """Whether it has trained, and then said that it finished. A later hang or cancel does not undo that."""
    has_said_so = activity.output.scanner.has_succeeded or (activity.status.finished and activity.has_stepped)
    is_sound = (
        not activity.status.was_interrupted and _of_output(activity, exit_status).outcome == "succeeded"
    )
    return has_said_so and is_sound


def require_training(
    catalogue: Catalogue, run: Run, job: Job, result: Result, folders: Folders, finished_by: Run | None
) -> Result:
    """The result of a run's last attempt, less any success that no step of its own stands behind.

    `finished_by` is a run that has already finished the same job in this folder.
    """
    if result.diagnosis.outcome != "succeeded" or _took_a_step(run, job, result, folders):
        return result
    unverified = replace(result, diagnosis=replace(result.diagnosis, verified=False))
    if _had_reached_its_end(run, job):
        note = "the last attempt trained nothing, as the one before it had saved the last epoch."
        return replace(unverified, note=note)
    if finished_by:
        model = f"; its model is {finished_by.model}" if finished_by.model else ""
        note = f"nothing was trained: run {finished_by.id} had already finished this job here{model}."
        return replace(unverified, note=note)
    if _steps_would_show(run, job, result, folders):
        return replace(result, diagnosis=failure(catalogue, "nothing_trained"))
    return unverified


def require_kept_results(catalogue: Catalogue, job: Job, info: RuntimeInfo, result: Result) -> Result:
    """The result, as a failure if the model went with its container."""
    results, site = job.results or "", job.site
    may_be_kept = not site.in_container or info.keeps_container or info.has_later_commands or site.trouble
    if result.diagnosis.outcome != "succeeded" or may_be_kept or results[:1] != "/" or is_unresolved(results):
        return result
    below = [each for each in site.mounts or () if PurePosixPath(each.destination).is_relative_to(results)]
    return (
        result
        if below or site.mount_of(results)
        else replace(result, diagnosis=failure(catalogue, "model_lost"))
    )


def finished_unwatched(status: Status, *, has_stepped: bool) -> bool:
    """Whether an attempt that outlived its supervisor trained to its end."""
    # The end of a later run in the same folder is not this attempt's.
    return has_stepped and status.finished and not (status.was_restarted or status.was_interrupted)


def judge_other_command(output: Output, exit_status: int | None, *, asks_for_help: bool) -> Diagnosis:
    """The verdict on a command that runs once, unsupervised. With no sign of success, it has failed."""
    diagnosis = output.diagnose(exit_status)
    if diagnosis.outcome != "unknown":
        return diagnosis
    return Diagnosis("succeeded") if asks_for_help else output.diagnose(1)


def failure(catalogue: Catalogue, kind: str, advice: str | None = None) -> Diagnosis:
    known = catalogue.kinds[kind]
    return Diagnosis("failed", kind=kind, action=known.action, advice=advice or known.advice)


def _of_output(activity: Activity, exit_status: int | None) -> Diagnosis:
    """A record of success excuses an error only after steps: before them, it may be an earlier command's."""
    output, finished = activity.output, activity.status.finished
    diagnosis = output.diagnose(exit_status, finished=finished and activity.has_stepped)
    return output.diagnose(exit_status, finished=finished) if diagnosis.outcome == "unknown" else diagnosis


def lost_container(catalogue: Catalogue, diagnosis: Diagnosis, running: RunningJob) -> Diagnosis | None:
    """The failure of a client that ended before its container did. Its exit status is not the job's."""
    state, status = running.container_at_exit, running.exit_status() or 0
    was_signalled = 128 < status < 160
    # Any other kind may come from the client's own traceback. One that is retried is the job's.
    if state not in ("running", "unreachable") or (diagnosis.action == "retry" and not was_signalled):
        return None
    if state == "running" and (not status or was_signalled):
        return failure(catalogue, "interrupted", None if was_signalled else _DETACHED)
    return failure(catalogue, "engine_lost")


def with_true_cause(
    catalogue: Catalogue, job: Job, diagnosis: Diagnosis, activity: Activity, running: RunningJob
) -> Diagnosis:
    """Corrects the kind of a failure by what its output cannot tell."""

    def instead(kind: str, advice: str | None = None) -> Diagnosis:
        return replace(failure(catalogue, kind, advice), evidence=diagnosis.evidence, phase=diagnosis.phase)

    if diagnosis.is_guess:
        error, scanner = activity.status.error or "", Scanner(catalogue)
        scanner.feed(error.encode(errors="replace"))
        if (named := scanner.diagnose(1).kind or "unknown") != "unknown":
            return instead(named, f"TAO's reason: {error} {catalogue.kinds[named].advice}")
        return diagnosis if _loads_a_tlt(job) else instead("spec_error", _OWN_EXIT)
    if (
        diagnosis.kind == "nccl_error"
        and len(job.plan.gpus) == 1
        and _evidence_has(diagnosis, ("cuda error",))
    ):
        return instead("cuda_fault")  # NCCL's watchdog only happened to meet it first
    if diagnosis.kind == "unknown" and _kernel_killed_it(job, activity, running):
        return instead("host_oom", f"{_KILLED_BY_KERNEL} {catalogue.kinds['host_oom'].advice}")
    if diagnosis.kind == "host_oom" and not _evidence_has(diagnosis, ("memory", "alloc", "oom")):
        memory = activity.memory
        if not memory.was_tight() and memory.has_killed(in_own_group=False) is False:
            is_death_alone = _evidence_has(diagnosis, ("unexpectedly",)) and not _evidence_has(
                diagnosis, ("kill",)
            )
            return instead("unknown") if is_death_alone else instead("interrupted", _KILLED)
    return diagnosis


def _kernel_killed_it(job: Job, activity: Activity, running: RunningJob) -> bool:
    """Most entry points say no more of such a death than FAIL."""
    container = running.container()
    if container and container.ran_out_of_memory():
        return True
    # The count may be of a stranger's death, so an error of the job's own is the better explanation.
    has_killed = activity.memory.has_killed(in_own_group=not job.site.in_container)
    return bool(has_killed) and not activity.output.scanner.has_raised


def _took_a_step(run: Run, job: Job, result: Result, folders: Folders) -> bool:
    # Resumed at its end, detectnet_v2 still takes one step past it.
    if (result.progress.first_epoch or 0) > (job.epochs or math.inf):
        return False
    # An earlier command of a script may have copied a checkpoint there.
    return result.has_stepped or (_saved_a_later_checkpoint(run, folders) and not result.has_earlier_commands)


def _steps_would_show(run: Run, job: Job, result: Result, folders: Folders) -> bool:
    """False where taorun does not know what this network prints and saves, or could see neither."""
    start = run.attempts[-1].setup.start_point
    is_known = start.checkpoint is not None or (
        job.network.name in known_networks() and job.network.checkpoint
    )
    saved_nothing = folders.get(start.results) is not None and not _saved_a_later_checkpoint(run, folders)
    return bool(is_known) and (saved_nothing or not result.is_unheard)


def _saved_a_later_checkpoint(run: Run, folders: Folders) -> bool:
    last = run.attempts[-1]
    start = last.setup.start_point
    begun_at = start.checkpoint.order if start.checkpoint and start.start == "resume" else (0, 0)
    present = checkpoints_in(folders, start.results)
    return any(each.stamp in (last.wrote or ()) and each.order > begun_at for each in present)


def _had_reached_its_end(run: Run, job: Job) -> bool:
    """Whether the last attempt resumed from a checkpoint of the last epoch that this run saved."""
    *earlier, last = run.attempts
    start = last.setup.start_point
    if start.start != "resume" or start.checkpoint is None or start.checkpoint.stamp not in run.written:
        return False
    # A checkpoint that is named by its step is of the epoch in which its attempt ended, at the latest.
    writer = next((each for each in earlier[::-1] if start.checkpoint.stamp in (each.wrote or ())), last)
    epochs = job.epochs or writer.epochs
    return epochs is not None and (start.checkpoint.epoch or writer.epoch or 0) >= epochs


def _loads_a_tlt(job: Job) -> bool:
    values = [*job.arguments.words, *(leaf.value for leaf in job.leaves)]
    return job.spec is None or any(str(value).endswith(".tlt") for value in values)


def _evidence_has(diagnosis: Diagnosis, words: Sequence[str]) -> bool:
    return any(word in each.text.lower() for each in diagnosis.evidence for word in words)
