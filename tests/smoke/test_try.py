"""`taorun try`, on the stand-in."""

import json
import signal

import pytest

from tests.rig.nvml import Card, Nvml
from tests.rig.terminal import wait_until
from tests.user import files_under


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def tried(user, *words, status=0):
    done = user.run("try", "--json", *words)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def assert_nothing_is_left(user, scratch, files):
    assert (user.stage.running_containers(), user.stage.running_jobs()) == ([], [])
    assert list(scratch.glob("taorun-*")) == []
    assert files_under(user.stage.workspace) == files
    assert not any(user.records.glob("runs/*"))


@pytest.mark.parametrize(
    "way_in, network",
    [
        ("launcher", "ssd"),
        ("docker", "detectnet_v2"),
        ("container", "unet"),
        ("launcher", "mask_rcnn"),
        ("container", "faster_rcnn"),
    ],
)
def test_one_epoch_runs_and_nothing_is_left(scratch, user_with, way_in, network):
    user = user_with(way_in)
    words = user.stage.write_experiment(network, epochs=50).words
    files = files_under(user.stage.workspace)
    answer = tried(user, *(user.stage.docker_run() if way_in == "docker" else ()), *words)
    assert (answer["ok"], answer["kind"], answer["batch"]) == (True, None, 16)
    assert answer["starts"] == [{"batch": 16, "fits": True, "kind": None}]
    (settings,) = user.settings("epochs")
    assert settings <= 5
    assert_nothing_is_left(user, scratch, files)


def test_a_long_epoch_is_cut_off_and_the_whole_is_estimated(user_with):
    user = user_with("container")
    user.write_program(
        "ssd",
        """
        say("Epoch 1/1\\n")
        for number in range(1, 100001):
            time.sleep(0.02)
            say(f"{number}/100000 [=>....] - ETA: 1s - loss: 1.0\\n")
        """,
    )
    answer = tried(user, *user.stage.write_experiment("ssd", epochs=10).words)
    assert answer["ok"] and not answer["validated"]
    assert answer["expected_seconds"] >= 10 * 100000 * 0.02 * 0.5  # a busy machine may add any amount


def test_a_failure_is_named_and_not_retried(user_with):
    user = user_with(max_batch=8)
    done = user.run("try", *user.stage.write_experiment("ssd").words)
    assert (done.returncode, len(user.stage.calls())) == (1, 1)
    assert b"ssd does not train" in done.stdout and b"--find-batch finds" in done.stdout


@pytest.mark.parametrize("limit, recommended", [(11, 9), (40, 36)])
def test_find_batch_and_reuse(user_with, limit, recommended):
    user = user_with("container", max_batch=limit, images=256)
    words = user.stage.write_experiment("ssd").words
    answer = tried(user, "--find-batch", *words)
    assert (answer["batch"], answer["recommended"]) == (limit, recommended)
    assert [each["batch"] for each in answer["starts"]] == user.settings("batch") and len(
        answer["starts"]
    ) <= 7
    assert all(each["kind"] == (None if each["batch"] <= limit else "gpu_oom") for each in answer["starts"])

    done = user.run("--reuse", *words)
    assert user.settings("batch")[-1] == recommended and len(user.show()["attempts"]) == 1
    assert "starting from what taorun try found" in done.stderr and user.show()["changes_results"]
    user.run("--reuse", "--same-results", "--max-attempts", "1", *words)
    assert user.settings("batch")[-1] == 16


def test_find_batch_stops_at_a_failure_that_no_batch_cures(user_with):
    user = user_with("container", old_driver=True)
    answer = tried(user, "--find-batch", *user.stage.write_experiment("ssd").words, status=1)
    assert (answer["ok"], answer["kind"], answer["batch"], len(answer["starts"])) == (
        False,
        "driver",
        None,
        1,
    )


def test_the_memory_is_told_and_comes_back(user_with, tmp_path):
    nvml = Nvml(tmp_path / "nvml", [Card()])
    user = user_with("container", cards_folder=str(nvml.folder), seconds_per_step=0.2)
    user.env |= nvml.env
    (gpu,) = tried(user, *user.stage.write_experiment("ssd").words)["gpus"]
    assert gpu["peak_mib"] >= 16 * 256


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(scratch, user_with, number):
    user = user_with(seconds_per_step=5)
    words = user.stage.write_experiment("ssd").words
    files = files_under(user.stage.workspace)
    process = user.start("try", "--find-batch", *words)
    wait_until(user.stage.running_jobs)
    process.send_signal(number)
    assert user.finish(process).returncode == (130 if number == signal.SIGINT else -9)
    assert len(user.stage.calls()) == 1
    assert_nothing_is_left(user, scratch, files)


@pytest.mark.parametrize(
    "script", ["rm -rf /results; {}", "{} && ssd export", "{} > /a.log", "{} | tee /a.log"]
)
def test_a_script_that_would_write_for_real_is_refused(user_with, script):
    user = user_with("docker")
    line = script.format(" ".join(user.stage.write_experiment("ssd").words))
    done = user.run("try", *user.stage.docker_run(), "bash", "-c", line)
    assert (done.returncode, user.stage.calls()) == (2, []) and "give try the training alone" in done.stderr
