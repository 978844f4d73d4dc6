"""Whether a job succeeded: a watched attempt, one that outlived its supervisor, or any other command.

`diagnose` judges the output alone. This adds `status.json`, the host's memory and how the job ended.
"""

from dataclasses import replace

from taorun.diagnose import Catalogue, Diagnosis
from taorun.retry.assess import Ending
from taorun.supervisor.activity import Activity
from taorun.supervisor.output import Output
from taorun.tao.status import Status


def judge_attempt(
    catalogue: Catalogue, ending: Ending, exit_status: int | None, activity: Activity
) -> Diagnosis:
    """The verdict on an attempt: from its output, its exit status, `status.json` and how it ended."""
    output, status = activity.output, activity.status
    if ending in ("cancel", "time"):
        return Diagnosis("unknown")
    if ending == "fatal":
        return output.diagnose(exit_status or 1)
    diagnosis = output.diagnose(exit_status, finished=status.finished)
    # The last step is no end for a job that then hangs: it has not saved that epoch.
    if ending == "hang" and not (
        diagnosis.outcome == "succeeded" and (status.finished or output.scanner.has_trained)
    ):
        # Other ranks may have printed a step after the line that explains it.
        return diagnosis if diagnosis.kind not in (None, "unknown") else failure(catalogue, "hang")
    if diagnosis.outcome != "failed" and status.was_interrupted:
        return failure(catalogue, "interrupted")
    if diagnosis.outcome == "unknown":
        last_lines = output.diagnose(1)
        advice = "The command exited 0, but nothing shows that the job ran to its end."
        return last_lines if last_lines.kind != "unknown" else replace(last_lines, advice=advice)
    if diagnosis.kind == "host_oom" and _was_only_killed(diagnosis) and activity.memory.ran_out() is False:
        advice = "The job was killed while the host had memory to spare, so someone or something ended it."
        return replace(failure(catalogue, "interrupted", advice), evidence=diagnosis.evidence)
    return diagnosis


def finished_unwatched(status: Status) -> bool:
    """Whether an attempt that outlived its supervisor trained to its end."""
    # A later run in the same folder would have started anew, and its end is not this attempt's.
    return status.finished and status.starts <= 1 and not status.was_interrupted


def judge_other_command(output: Output, exit_status: int | None, *, asks_for_help: bool) -> Diagnosis:
    """The verdict on a command that is no training. With no sign of success, it has failed."""
    diagnosis = output.diagnose(exit_status)
    if diagnosis.outcome != "unknown":
        return diagnosis
    return Diagnosis("succeeded") if asks_for_help else output.diagnose(1)


def failure(catalogue: Catalogue, kind: str, advice: str | None = None) -> Diagnosis:
    known = catalogue.kinds[kind]
    return Diagnosis("failed", kind=kind, action=known.action, advice=advice or known.advice)


def _was_only_killed(diagnosis: Diagnosis) -> bool:
    """Whether the only evidence is a SIGKILL, which looks the same from any sender."""
    return not any(
        word in each.text.lower() for each in diagnosis.evidence for word in ("memory", "alloc", "oom")
    )
