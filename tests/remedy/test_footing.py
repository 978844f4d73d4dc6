from math import inf, nan

import pytest

from taorun.remedy.divergence import last_sound_epoch, last_sound_step
from taorun.remedy.footing import Ground, choose_footing
from taorun.tao.networks import find_network
from taorun.tao.plan import Checkpoint, Footing, Plan

START, ONE, TWO = (Checkpoint("/r", f"epoch-{epoch}", epoch, weights="weights") for epoch in range(3))
SAME, HALF, ONE_GPU = Plan(8, gpus=(0, 1)), Plan(4, gpus=(0, 1)), Plan(8)
CASES = {
    "nothing there": ("detectnet_v2", HALF, [], [], Footing("/r")),
    "resumes in place": ("ssd", HALF, [ONE, TWO], [ONE, TWO], Footing("/r", "resume", TWO)),
    "steps round a broken one": ("ssd", HALF, [ONE, TWO], [ONE], Footing("/fresh", "resume", ONE)),
    "steps round an earlier run's": ("ssd", HALF, [ONE, TWO], [], Footing("/fresh")),
    "unchanged, it resumes by itself": (
        "unet",
        SAME,
        [START, ONE],
        [START, ONE],
        Footing("/r", "resume", ONE),
    ),
    "unchanged, before any training": ("unet", SAME, [START], [START], Footing("/r")),
    "a new batch would rewind": ("unet", HALF, [ONE], [ONE], Footing("/fresh", "weights", ONE)),
    "so would fewer GPUs": ("unet", ONE_GPU, [ONE], [ONE], Footing("/fresh", "weights", ONE)),
    "untrained weights are no start": ("unet", HALF, [START], [START], Footing("/fresh")),
    "faster_rcnn minds the batch": ("faster_rcnn", HALF, [ONE], [ONE], Footing("/fresh", "weights", ONE)),
    "but not the GPUs": ("faster_rcnn", ONE_GPU, [ONE], [ONE], Footing("/r", "resume", ONE)),
    "a folder that the host cannot see": ("unet", HALF, None, [], Footing("/fresh")),
}


@pytest.mark.parametrize("name, plan, present, usable, footing", CASES.values(), ids=CASES)
def test_after_the_first_attempt(name, plan, present, usable, footing):
    network, ground = find_network(name, yaml_spec=False), Ground(Footing("/r"), SAME, present, usable)
    chosen = choose_footing(
        ground, plan, network, "/fresh", can_name=bool(network.resume), can_warm_start=True
    )
    assert chosen == footing


def test_an_unseen_folder_that_may_hold_checkpoints_is_left_alone():
    ground, network = (
        Ground(Footing("/r"), SAME, None, [], has_trained=True),
        find_network("ssd", yaml_spec=False),
    )
    assert choose_footing(ground, SAME, network, "/fresh", can_name=True, can_warm_start=False) == Footing(
        "/fresh"
    )


def test_weights_of_another_batch_are_never_resumed_from():
    ground = Ground(Footing("/second", "weights", TWO), HALF, [], [TWO])
    network = find_network("faster_rcnn", yaml_spec=False)
    assert (
        choose_footing(ground, HALF, network, "/third", can_name=True, can_warm_start=True) == ground.footing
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
