import pytest

from taorun.options import Options
from taorun.plan import Plan
from taorun.retry.reuse import learn_limits, plan_within
from tests.jobs import attempt, job_of


def job(batch, network="dino"):
    return job_of(
        network,
        f"train: {{seed: 1}}\ndataset: {{batch_size: {batch}}}",
        accumulation=None if network == "dino" else "train.accum",
    )


RECOVERY = [attempt(Plan(16), "gpu_oom"), attempt(Plan(8), step="batch")]
CASES = {
    "a larger batch goes all the way down": (job(64), Options(), (8, None)),
    "an untried one gets its chance": (job(12), Options(), (12, None)),
    "accumulation makes up": (job(16, "mae"), Options(), (8, 2)),
    "--min-batch": (job(64), Options(min_batch=32), (32, None)),
    "--deny": (job(16), Options(deny=("batch",)), (16, None)),
    "--same-results": (job(16), Options(same_results=True), (16, None)),
}


@pytest.mark.parametrize("typed, options, expected", CASES.values(), ids=CASES)
def test_reuse_keeps_within_the_users_options(typed, options, expected):
    plan = plan_within({"batch": 16}, typed, options)
    assert (plan.batch, plan.accumulation) == expected


def test_a_limit_is_forgotten_once_a_run_works_beyond_it():
    limits = learn_limits({}, RECOVERY, job(16))
    assert learn_limits(limits, [attempt(Plan(8))], job(8)) == limits == {"batch": 16}
    assert learn_limits(limits, [attempt(Plan(16))], job(16)) == {}


def test_a_failure_beside_a_stranger_sets_no_limit():
    assert learn_limits({}, [attempt(Plan(16), "gpu_oom", crowded=(0,)), RECOVERY[1]], job(16)) == {}
