"""The batch is cut only for a failure that may depend on it."""

import pytest

from taorun.journal.events import GpuUse
from taorun.plan import Plan
from taorun.tao.site import Site
from tests.jobs import job_of
from tests.retry.failures import after, climb, failed, told

GIB = 1 << 30
JOB = job_of("dino", "dataset: {batch_size: 64}")
RANKING, LAYER = "rank (tao/ranking.py, line 54)", "softmax (torch/nn/functional.py, line 9)"
ENGINE = "RuntimeError: GET was unable to find an engine to execute this computation"
NCCL = "[E ProcessGroupNCCL.cpp:1] watchdog thread terminated: an illegal memory access was encountered"


def oom(batch, requested=9, held=4, place=None, eval_batch=None, total=12, **assessed):
    """Sizes are in GiB."""
    sizes = {"requested_bytes": requested, "held_bytes": held, "total_bytes": total}
    details = {name: str(int(size * GIB)) for name, size in sizes.items() if size}
    details |= {"raised_in": place} if place else {}
    return failed(Plan(batch, eval_batch), "gpu_oom", details=details, **assessed)


def in_validation(eval_batch, **failure):
    return oom(64, eval_batch=eval_batch, phase="validation", **failure)


CUT = {
    "one failure": [oom(64, place=RANKING)],
    "a request that shrinks": [oom(64, 10), oom(32, 5, 8), oom(16, 4.5, 8)],
    "one halving, in no known place": [oom(64), oom(32)],
    "in a line that all layers share": [oom(64, place=LAYER), oom(32, place=LAYER)],
    "in another place": [oom(64, place="load (tao/data.py, line 3)"), oom(32, place=RANKING)],
    "in another phase": [oom(64, place=RANKING), oom(32, place=RANKING, phase="validation")],
    "a small request of a full card": [oom(each, 0.5, 11.8, RANKING) for each in (64, 32, 16, 8)],
    "the rest of the memory shrinks": [oom(64, held=11), oom(32, held=7), oom(16, held=5)],
    "a stranger was on the card": [oom(64, crowded=(0,)), oom(32), oom(16)],
    "the batch was the same": [oom(64, place=RANKING)] * 3,
    "a card of unknown size": [oom(each, total=None) for each in (64, 32, 16)],
    "cuDNN after a step": [failed(Plan(64), "conv_no_algorithm", line=ENGINE)],
    "cuDNN on a full card": [
        failed(Plan(64), "conv_no_algorithm", None, ENGINE, [GpuUse(0, "", 11, 12)], has_stepped=False)
    ],
    "cuDNN in TensorFlow": [failed(Plan(64), "conv_no_algorithm", None, "No algorithm", has_stepped=False)],
}


@pytest.mark.parametrize("attempts", CUT.values(), ids=CUT)
def test_the_batch_is_cut(attempts):
    assert after(JOB, *attempts).setup.plan.batch == attempts[-1].setup.plan.batch // 2


SAME = "gave_up: no remedy is left the allocation of 9.0 GiB that failed does not shrink"
KEPT = {
    "two halvings": ([oom(64), oom(32), oom(16)], SAME),
    "one, in the same place": ([oom(64, place=RANKING), oom(32, place=RANKING)], SAME),
    "of validation's batch": ([in_validation(each) for each in (16, 8, 4)], SAME),
    "validation at its floor": ([in_validation(1)], "stopped: it failed in validation"),
    "work of no batch": (
        [failed(Plan(64, 8), "gpu_oom", phase="validation", details={"batch_free": "1"})],
        "stopped: it failed in work that does not depend on the batch size",
    ),
    "cuDNN at once, with memory to spare": (
        [failed(Plan(64), "conv_no_algorithm", None, ENGINE, [GpuUse(0, "", 2, 12)], has_stepped=False)],
        "stopped: cuDNN failed before any step",
    ),
}


@pytest.mark.parametrize("attempts, reason", KEPT.values(), ids=KEPT)
def test_the_batch_is_kept(attempts, reason):
    assert told(after(JOB, *attempts)).startswith(reason)


def test_work_of_no_batch_still_gets_a_card_that_a_stranger_has_left():
    crowded = failed(JOB.plan, "gpu_oom", details={"batch_free": "1"}, crowded=(0,))
    assert after(JOB, crowded).setup.remedy == "room"


@pytest.mark.parametrize("kind", ["cuda_fault", "nccl_error"])
def test_a_fault_that_nccl_reports_goes_to_one_gpu_before_any_smaller_batch(kind):
    site = Site({}, None, (), shm_bytes=64 << 20)
    job = job_of("dino", "dataset: {batch_size: 8}\ntrain: {num_gpus: 2, gpu_ids: [0, 1]}", site=site)
    first, second, *_ = climb(job, kind, line=NCCL)
    assert first in ("again", "NCCL_P2P_DISABLE=1")
    assert {"train.num_gpus=1", "dataset.batch_size=16"} <= set(second.split())
