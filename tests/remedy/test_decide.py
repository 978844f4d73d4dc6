from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taorun.diagnose import Catalogue
from taorun.options import REMEDIES, Options
from taorun.remedy.decide import decide, ladders
from taorun.remedy.steps import STEPS
from taorun.remedy.values import Facts, Start, Stop, Tried, Wait
from taorun.tao.plan import Plan

GIB = 1 << 30
FULL = Plan(16, 8, None, (0, 1, 2, 3), True, True, 8, 64 << 20, memory_growth=False, amp=True)
FACTS = Facts(FULL, in_container=True)
NO_REMEDY = Stop("gave_up", "no remedy is left", skipped=ANY)


def climb(kind, facts=FACTS, options=None, **failure):
    """The attempts of a run that fails in the same way each time, and how it ends."""
    history = []
    while isinstance(decision := decide(history, facts, options or Options(max_attempts=50)), Start):
        history.append(Tried(decision.plan, "failed", kind, decision.step, **failure))
    return history, decision


LADDERS = {
    "gpu_oom": "batch batch batch batch",
    "gpu_lib_init": "growth batch batch batch batch",
    "conv_no_algorithm": "growth batch batch batch batch",
    "dali_oom": "batch dali batch batch batch",
    "dali_error": "dali",
    "xla": "xla gpus gpus",
    "shared_memory": "shm workers workers workers",
    "host_oom": "workers workers workers batch batch gpus gpus batch batch",
    "nccl_error": "shm nccl gpus gpus",
    "collective_stall": "again nccl gpus gpus",
    "gpu_count": "existing_gpus existing_gpus",
    "cuda_fault": "again batch batch gpus gpus batch batch",
    "nan_loss": "lr lr amp lr lr",
    "gpu_lost_in_container": "new_container new_container new_container",
    "hang": "again nccl gpus gpus again",
}


@pytest.mark.parametrize("kind, steps", LADDERS.items())
def test_each_ladder_from_top_to_bottom(kind, steps):
    history, end = climb(kind)
    assert (" ".join(tried.step for tried in history[1:]), end) == (steps, NO_REMEDY)


@pytest.mark.parametrize(
    "kind",
    [kind for kind in Catalogue().kinds.values() if kind.name not in LADDERS],
    ids=lambda k: k.name,
)
def test_every_other_kind_gets_one_attempt(kind):
    # taorun's own terminal prevents no_tty, and resume_failed follows only its own choice of checkpoint.
    assert kind.action == "stop" or kind.name in ("no_tty", "resume_failed"), (
        "add its ladder to LADDERS, above"
    )
    history, end = climb(kind.name)
    assert (len(history), end.outcome) == (1, "stopped")


def test_ladders_name_only_known_kinds_and_steps():
    assert set(ladders()) <= set(Catalogue().kinds)
    assert {step for ladder in ladders().values() for step, _ in ladder} == set(STEPS)
    assert {step.remedy for step in STEPS.values()} == {None, *REMEDIES}


def oom(plan, **failure):
    return Tried(plan, "failed", "gpu_oom", **failure)


def figures(requested, held=0, total=None):
    sizes = {"requested_bytes": requested, "held_bytes": held, "total_bytes": total}
    return {name: str(size * GIB) for name, size in sizes.items() if size}


CASES = {
    "halves": (oom(Plan(16)), {}, {}, Plan(8)),
    "keeps the floor": (oom(Plan(4)), {}, {"min_batch": 4}, None),
    "keeps whole units": (oom(Plan(12)), {"batch_unit": 4}, {}, Plan(4)),
    "a near miss skips nothing": (oom(Plan(64), details=figures(1, 7, 8)), {}, {}, Plan(32)),
    "skips what cannot fit": (oom(Plan(64), details=figures(30, 6, 8)), {}, {}, Plan(8)),
    "takes the card's size from NVML": (
        oom(Plan(64), details=figures(20)),
        {"card_bytes": 8 * GIB},
        {},
        Plan(16),
    ),
    "validation": (oom(Plan(16, 8), phase="validation"), {}, {"same_results": True}, Plan(16, 4)),
    "validation at its floor": (oom(Plan(16, 1), phase="validation"), {}, {}, Plan(8, 1)),
    "accumulates": (oom(Plan(9, accumulation=2)), {}, {"same_results": True}, Plan(3, accumulation=6)),
    "scales the rate": (oom(Plan(16)), {}, {"scale_lr": True}, Plan(8, rate_scale=0.5)),
    "out of reach": (oom(Plan(16)), {"out_of_reach": {"batch": "why"}}, {}, None),
    "the other has left": (oom(Plan(16), crowded=(0,)), {}, {}, Plan(16)),
    "the other stays": (oom(Plan(16), crowded=(0,)), {"crowded": (0,), "waited": 1800}, {}, Plan(8)),
    "moves within the pool": (
        oom(Plan(16), crowded=(0,)),
        {"crowded": (0, 1), "gpus": (0, 1, 2, 3)},
        {"gpu_pool": (0, 1, 3)},
        Plan(16, gpus=(3,)),
    ),
    "the GPUs that exist": (
        Tried(Plan(gpus=(0, 1, 2, 3)), "failed", "gpu_count"),
        {"gpus": (0, 1, 2)},
        {},
        Plan(gpus=(0, 1, 2)),
    ),
    "TAO scales by GPUs itself": (
        Tried(Plan(gpus=(0, 1)), "failed", "xla"),
        {"rate_follows_gpus": True},
        {"scale_lr": True},
        Plan(),
    ),
    "TAO scales by the batch itself": (
        oom(Plan(16)),
        {"rate_follows_batch": True},
        {"scale_lr": True},
        Plan(8),
    ),
    "keeps the network's own floor": (oom(Plan(2)), {"smallest_batch": 2}, {}, None),
    "our own choice of checkpoint": (
        Tried(Plan(), "failed", "corrupt_checkpoint", start_failed=True),
        {},
        {},
        Plan(),
    ),
}


@pytest.mark.parametrize("last, facts, options, plan", CASES.values(), ids=CASES)
def test_after_one_failure(last, facts, options, plan):
    decision = decide([last], Facts(last.plan, **facts), Options(**options))
    assert decision.plan == plan if plan else decision == NO_REMEDY


def test_a_crowded_card_is_waited_for():
    assert decide([oom(Plan(16), crowded=(0,))], Facts(Plan(), crowded=(0,), waited=100), Options()) == Wait(
        (0,), 1700
    )


def test_a_crash_loop_backs_off_and_ends():
    crashes = [Tried(FULL, "failed", "gpu_lost_in_container", "new_container")] * 3
    assert [decide(crashes[:count], FACTS, Options()).delay for count in (1, 2, 3)] == [5, 10, 20]
    history, end = climb("host_oom", options=Options())
    assert (len(history), end) == (8, Stop("gave_up", "8 attempts made no progress"))


def test_progress_renews_the_budget_but_not_the_hard_cap():
    hiccups = [Tried(FULL, "failed", "cuda_fault", "again", progressed=True)] * 20
    assert decide(hiccups, FACTS, Options()) == Start(FULL, "again", 5)
    assert decide(hiccups, FACTS, Options(max_attempts=20)).outcome == "gave_up"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(list(LADDERS)), min_size=30, max_size=30),
    st.sets(st.sampled_from(REMEDIES)),
    st.booleans(),
)
def test_any_run_keeps_the_users_limits_and_repeats_no_plan(failures, denied, same_results):
    options = Options(max_attempts=30, min_batch=3, min_gpus=2, deny=tuple(denied), same_results=same_results)
    history = []
    while isinstance(decision := decide(history, FACTS, options), Start):
        plan, remedy = decision.plan, decision.step and STEPS[decision.step].remedy
        assert remedy not in denied
        assert remedy is None or plan not in {tried.plan for tried in history}
        assert plan.batch >= 3
        assert len(plan.gpus) >= 2
        if history:  # changes accumulate
            assert plan.batch <= history[-1].plan.batch
            assert plan.dali <= history[-1].plan.dali
        if same_results:
            assert (
                FULL._replace(
                    batch=plan.batch,
                    gpus=plan.gpus,
                    dali=plan.dali,
                    rate_scale=plan.rate_scale,
                    amp=plan.amp,
                )
                == FULL
            )
        history.append(Tried(plan, "failed", failures[len(history)], decision.step))
