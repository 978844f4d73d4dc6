"""Trials share the GPUs, through the real pynvml binding."""

import os
import shutil
import signal

import psutil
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


def test_two_sweeps_keep_off_each_others_cards(user_with):
    user = user_with("container", gpus=2, freezes=True)
    path = write_sweep(user, "[grid]\nbatch_size = [1, 2]")
    first = user.start("sweep", "--gpu-pool", "0", path)
    wait_until(user.stage.calls)
    second = user.start("sweep", "--gpu-pool", "0,1", shutil.copy(path, path.with_name("other.toml")))
    try:
        wait_until(lambda: len(user.settings("gpus")) >= 2)
    finally:
        ended = [process.terminate() or user.finish(process) for process in (second, first)]
    assert [each.stderr.count(" starts: ") for each in ended] == [1, 1]
    assert user.settings("gpus") == [[0], [1]]


@pytest.mark.parametrize("is_dropped", [False, True], ids=["as the sweep goes on", "since dropped from it"])
def test_a_trial_whose_supervisor_was_killed_leaves_its_card(user_with, is_dropped):
    user = user_with(freezes=True)
    process = user.start("sweep", write_sweep(user, "[grid]\nbatch_size = [4, 8]"))
    wait_until(user.stage.calls)
    [container], [supervisor] = user.stage.running_containers(), psutil.Process(process.pid).children()
    if is_dropped:
        process.send_signal(signal.SIGSTOP)
    supervisor.kill()
    if is_dropped:
        process.kill()
        user.finish(process)
        process = user.start("sweep", write_sweep(user, "[grid]\nbatch_size = [8]"))

    wait_until(lambda: 8 in user.settings("batch"))
    running = user.stage.running_containers()
    process.terminate()
    user.finish(process)

    assert container not in running


def test_a_trial_that_no_cards_could_hold_is_refused(rig):
    user, _ = rig
    ended = user.run("sweep", write_sweep(user, "[grid]\ngpus = [1, 4]"))
    assert (ended.returncode, user.stage.calls()) == (2, [])
    assert "needs 4 GPUs" in ended.stderr


def test_a_pool_needs_no_nvml(user_with):
    user = user_with("container", gpus=2)
    ended, _ = sweep(user, "--gpu-pool", "0,1", write_sweep(user, "[grid]\nbatch_size = [4, 8]"))
    assert (ended.returncode, sorted(user.settings("gpus"))) == (0, [[0], [1]])
