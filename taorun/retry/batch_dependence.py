"""Which batch a failure depends on, if on any.

A wrong "none" gives up on a job that one more halving would have saved, so it takes good evidence.
"""

import re
from itertools import takewhile

from taorun.findings import size_text
from taorun.journal.state import Attempt
from taorun.retry.remedy import Failure

# A full card refuses any small request, so those recur at every batch until one fits.
_LARGE_SHARE = 1 / 3  # of the card
_SAME_SHARE = 0.02
_NEARLY_FULL = 0.75
_SHARED_LINE = re.compile(r"forward|backward|call|\b(torch|timm|tensorflow\w*|keras)/")


def is_of_eval_batch(failure: Failure) -> bool:
    """Whether it happened in work that has a batch of its own, apart from the training's."""
    is_evaluating = failure.assessment.phase == "validation" or not failure.job.trains
    return is_evaluating and failure.plan.eval_batch is not None


def why_batch_is_innocent(failure: Failure) -> str | None:
    """Why no smaller batch can cure a failure, or None where one may."""
    if failure.figure("batch_free"):
        return "it failed in work that does not depend on the batch size"
    if _does_not_shrink(failure):
        request = size_text(failure.figure("requested_bytes"))
        return f"the allocation of {request} that failed does not shrink with the batch"
    if failure.job.trains and is_of_eval_batch(failure) and failure.plan.eval_batch == 1:
        return "it failed in validation, whose own batch is already 1"
    # cuDNN says this both where no workspace fits and where its libraries do not suit PyTorch or the card.
    if failure.quotes("unable to find an engine") and not _may_lack_memory(failure):
        return "cuDNN failed before any step, and nothing shows that the GPU was short of memory"
    return None


def _does_not_shrink(failure: Failure) -> bool:
    """Whether smaller batches have met the same large request, with as much memory in use.

    After one halving it may be a later layer's, of twice the size. So that takes the same place too.
    """
    capacity = failure.figure("total_bytes") or failure.facts.gpu_bytes
    if not capacity or failure.figure("requested_bytes") < capacity * _LARGE_SHARE:
        return False

    def is_alike(attempt: Attempt) -> bool:
        then, now = attempt.assessment, failure.assessment
        held = int(then.details.get("held_bytes", 0))
        return (
            (attempt.kind, then.phase) == (failure.kind, now.phase)
            and not then.crowded
            and then.details.get("requested_bytes") == now.details["requested_bytes"]
            and held - failure.figure("held_bytes") <= capacity * _SAME_SHARE
        )

    alike = list(takewhile(is_alike, reversed(failure.run.current_attempts)))
    plans = [each.setup.plan for each in alike]
    sizes = {plan.eval_batch if is_of_eval_batch(failure) else plan.batch for plan in plans}
    places = {_place(each) for each in alike}
    return len(sizes) > 2 or (len(sizes) == 2 and len(places) == 1 and None not in places)


def _place(attempt: Attempt) -> str | None:
    """The line that asked for the memory, unless it is one that many layers share."""
    place = attempt.assessment.details.get("raised_in")
    return None if place is None or _SHARED_LINE.search(place) else place


def _may_lack_memory(failure: Failure) -> bool:
    """Whether a card was nearly full, or a step has shown that the libraries work."""
    cards = failure.attempt.gpus
    was_full = any((each.peak_mib or 0) >= each.total_mib * _NEARLY_FULL for each in cards if each.total_mib)
    return was_full or any(each.assessment.has_stepped for each in failure.run.attempts)
