from math import inf, nan

import pytest
from msgspec import structs

from taorun.plan import Checkpoint, Plan, StartPoint
from taorun.retry.divergence import last_sound_epoch, last_sound_step
from taorun.retry.facts import Facts
from taorun.retry.start_point import next_start_point
from taorun.tao.checkpoints import Listing
from tests.jobs import attempt, job_of, run_of

START, ONE, TWO = (
    Checkpoint("/r", f"epoch-{epoch}", epoch, weights="weights", stamp="own") for epoch in range(3)
)
CUT_TWO = structs.replace(TWO, complete=False)
OLD_TWO = structs.replace(TWO, stamp="other")  # from before the run
SAME, HALF, ONE_GPU = Plan(8, gpus=(0, 1)), Plan(4, gpus=(0, 1)), Plan(8)
CASES = {
    "nothing there": ("detectnet_v2", HALF, [], StartPoint("/r")),
    "resumes in place": ("ssd", HALF, [ONE, TWO], StartPoint("/r", "resume", TWO)),
    "steps round a broken one": ("ssd", HALF, [ONE, CUT_TWO], StartPoint("/fresh", "resume", ONE)),
    "steps round an earlier run's": ("ssd", HALF, [OLD_TWO], StartPoint("/fresh")),
    "unchanged, it resumes by itself": ("unet", SAME, [START, ONE], StartPoint("/r", "resume", ONE)),
    "unchanged, before any training": ("unet", SAME, [START], StartPoint("/r")),
    "a new batch would rewind": ("unet", HALF, [ONE], StartPoint("/fresh", "weights", ONE)),
    "so would fewer GPUs": ("unet", ONE_GPU, [ONE], StartPoint("/fresh", "weights", ONE)),
    "untrained weights are no start": ("unet", HALF, [START], StartPoint("/fresh")),
    "faster_rcnn minds the batch": ("faster_rcnn", HALF, [ONE], StartPoint("/fresh", "weights", ONE)),
    "but not the GPUs": ("faster_rcnn", ONE_GPU, [ONE], StartPoint("/r", "resume", ONE)),
    "a folder that the host cannot see": ("unet", HALF, None, StartPoint("/fresh")),
}


def choose(network, last, plan, present, **facts):
    job = job_of(network, "training_config {} model_config {}", "-r /r -d /r")
    folders = {"/r": None if present is None else Listing(tuple(present)), "/second": Listing()}
    return next_start_point(
        run_of(last), job, Facts(folders=folders, fresh_folder="/fresh", **facts), plan, "batch"
    )


def failed(plan=SAME, start=None, **fields):
    return attempt(plan, "gpu_oom", start=start or StartPoint("/r"), wrote=["own"], **fields)


@pytest.mark.parametrize("network, plan, present, expected", CASES.values(), ids=CASES)
def test_after_the_first_attempt(network, plan, present, expected):
    assert choose(network, failed(), plan, present) == expected


def test_an_unseen_folder_that_may_hold_checkpoints_is_left_alone():
    assert choose("ssd", failed(epoch=2), SAME, None) == StartPoint("/fresh")


def test_weights_of_another_batch_are_never_resumed_from():
    start = StartPoint("/second", "weights", TWO)
    assert choose("faster_rcnn", failed(HALF, start), HALF, [TWO]) == start


def test_a_checkpoint_that_cannot_be_copied_to_a_fresh_folder_gives_only_its_weights():
    assert choose("unet", failed(), SAME, [ONE, CUT_TWO]) == StartPoint("/fresh", "resume", ONE)
    assert choose("unet", failed(), SAME, [ONE, CUT_TWO], uncopyable={ONE.path}) == StartPoint(
        "/fresh", "weights", ONE
    )


@pytest.mark.parametrize(
    "losses, sound",
    [
        ([5, 4, 3, nan], 3),
        ([5, 2, 2.2, 9, 80, inf], 3),
        ([nan], 0),
        ([5, nan, nan], 1),
        ([-1, -2, 7, nan], 2),
    ],
)
def test_the_last_epoch_before_the_divergence(losses, sound):
    assert last_sound_epoch(dict(enumerate(losses, 1)), len(losses)) == sound


@pytest.mark.parametrize(
    "losses, finite_steps, sound",
    [
        ({1: 5, 2: 4, 3: nan}, {1: 100, 2: 190, 3: 210}, 210),
        ({1: 5, 2: 90, 3: nan}, {1: 100, 2: 200, 3: 210}, 100),
        ({}, {1: 450}, 450),  # a trainer that knows no epochs
        ({1: nan}, {}, 0),
    ],
)
def test_the_last_step_before_the_divergence(losses, finite_steps, sound):
    assert last_sound_step(losses, finite_steps, max(losses, default=None)) == sound
