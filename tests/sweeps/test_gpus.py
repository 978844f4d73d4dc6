"""Trials share the GPUs, through the real pynvml binding."""

import os
import signal

import pytest

from tests.rig.nvml import Card, Nvml
from tests.sweeps.sweeping import sweep, wait_until, write_sweep


@pytest.fixture
def rig(user_with, tmp_path):
    """Three cards, and jobs that run until they are ended."""
    nvml = Nvml(tmp_path / "nvml", [Card(), Card(), Card()])
    user = user_with("container", gpus=3, cards_folder=str(nvml.folder), freezes=True)
    user.env |= nvml.env
    return user, nvml


def started(user, process, count):
    """The GPUs of the trials that run at once, if `count` is as many as there will be."""
    wait_until(lambda: len(user.settings("gpus")) >= count)
    process.send_signal(signal.SIGTERM)
    ended = user.finish(process)
    assert (ended.returncode, ended.stderr.count(" starts: ")) == (143, count), ended.stderr
    return sorted(user.settings("gpus"))


def test_a_card_that_a_stranger_holds_is_used_once_it_is_free(rig):
    user, nvml = rig
    nvml.hold(1, os.getpid(), mib=9000)
    process = user.start("sweep", write_sweep(user, "[grid]\nbatch_size = [1, 2, 3, 4]"))
    wait_until(lambda: len(user.settings("gpus")) == 2)
    assert sorted(user.settings("gpus")) == [[0], [2]]
    nvml.release(1, os.getpid())
    assert started(user, process, 3) == [[0], [1], [2]]


CASES = {
    "a pool": (["--gpu-pool", "2"], "batch_size = [1, 2]", [[2]]),
    "two on a card when asked": (["--gpu-pool", "1", "--per-gpu", "2"], "batch_size = [1, 2, 3]", [[1], [1]]),
    "trials of several GPUs": ([], "gpus = [2, 1, 3]", [[0, 1], [2]]),
}


@pytest.mark.parametrize("options, grid, expected", CASES.values(), ids=CASES)
def test_placement(rig, options, grid, expected):
    user, _ = rig
    process = user.start("sweep", *options, write_sweep(user, f"[grid]\n{grid}"))
    assert started(user, process, len(expected)) == expected


def test_only_the_allotted_cards_are_used(rig):
    user, _ = rig
    user.env["CUDA_VISIBLE_DEVICES"] = "1"
    assert started(user, user.start("sweep", write_sweep(user, "[grid]\nbatch_size = [1, 2]")), 1) == [[1]]


def test_a_trial_that_no_cards_could_hold_is_refused(rig):
    user, _ = rig
    ended = user.run("sweep", write_sweep(user, "[grid]\ngpus = [1, 4]"))
    assert (ended.returncode, user.stage.calls()) == (2, [])
    assert "needs 4 GPUs" in ended.stderr


def test_a_pool_needs_no_nvml(user_with):
    user = user_with("container", gpus=2)
    ended, _ = sweep(user, "--gpu-pool", "0,1", write_sweep(user, "[grid]\nbatch_size = [4, 8]"))
    assert (ended.returncode, sorted(user.settings("gpus"))) == (0, [[0], [1]])
