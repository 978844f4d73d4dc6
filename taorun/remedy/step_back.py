"""What follows when a resume or warm start that taorun chose dies before its first step."""

from collections.abc import Sequence
from typing import NamedTuple

from taorun.diagnose import Diagnosis
from taorun.tao.plan import Checkpoint, Footing

_MOST_FAILED_STARTS = 4
# Cut short, an encrypted checkpoint looks like a wrong key, of which TAO may only say "interrupted".
_DAMAGE = ("corrupt_checkpoint", "wrong_key", "interrupted")
# The other kinds blame the machine or the data, and an earlier start would only lose work.
_ANY_CAUSE = ("unknown", "spec_error", "missing_file", "corrupt_data", "label_mismatch")


class FailedStart(NamedTuple):
    footing: Footing
    kind: str | None


def kind_of_failed_start(diagnosis: Diagnosis, exit_status: int | None) -> str | None:
    """None where no checkpoint can have caused such a failure."""
    if diagnosis.kind == "interrupted" and not _exited_by_itself(diagnosis, exit_status):
        return None
    if diagnosis.kind in _DAMAGE:
        return "corrupt_checkpoint"
    has_run = diagnosis.evidence or exit_status
    return "resume_failed" if diagnosis.kind in _ANY_CAUSE and has_run else None


def _exited_by_itself(diagnosis: Diagnosis, exit_status: int | None) -> bool:
    """TensorFlow 1's scripts swallow their own `sys.exit`. A signal leaves more of a trace."""
    return not exit_status and all("Training was interrupted" in each.text for each in diagnosis.evidence)


def step_back(
    failed: Sequence[FailedStart], saved: Sequence[Checkpoint], results: str | None, *, can_warm_start: bool
) -> Footing:
    """The checkpoint before, then weights alone, then a fresh start. `saved` is newest first."""
    damaged = [each.footing.checkpoint for each in failed if each.kind == "corrupt_checkpoint"]
    intact = [each for each in saved if each.path not in {bad.path for bad in damaged if bad}]
    ways = [Footing(results, failed[0].footing.start, checkpoint) for checkpoint in intact[:2]]
    ways += [Footing(results, "weights", checkpoint) for checkpoint in intact[:1]]
    tried = {_source(each.footing) for each in failed}
    for way in ways if len(failed) < _MOST_FAILED_STARTS else ():
        is_possible = way.start == "resume" or (can_warm_start and way.checkpoint and way.checkpoint.weights)
        if is_possible and _source(way) not in tried:
            return way
    return Footing(results)


def _source(footing: Footing) -> tuple[str, str | None]:
    return footing.start, footing.checkpoint and footing.checkpoint.path
