"""The failures that the project started from, each played by the stand-in."""

import json

import pytest

from tests.shared_data import DATA, needs_shared, rows
from tests.standin.scenarios import KEY, SCENARIOS
from tests.user import files_under, kinds, remedies


@pytest.fixture
def play(user_of, tmp_path):
    def play(name):
        argv, _, stage = SCENARIOS[name].prepare(tmp_path / "stage")
        user = user_of(stage)
        before = files_under(stage.workspace) | files_under(stage.home)
        done = user.run(*argv)
        assert {path: path.read_bytes() for path in before} == before
        assert (stage.running_containers(), stage.running_jobs()) == ([], [])
        assert KEY not in done.stderr
        assert not [path for path, data in files_under(user.records).items() if KEY.encode() in data]
        return user, done, user.show()

    return play


def test_xla_goes_off_and_then_the_gpus_go_down_to_one(play):
    user, done, run = play("xla")
    assert done.returncode == 0
    assert kinds(run) == ["xla", "xla", "xla", None]
    assert user.settings("xla") == [True, False, False, False]
    assert user.settings("gpus") == [[0, 1, 2, 3], [0, 1, 2, 3], [0, 2], [0]]


def test_an_old_driver_gets_one_attempt_and_advice(play):
    _, done, run = play("driver")
    assert (done.returncode, run["outcome"], kinds(run)) == (1, "stopped", ["driver"])
    assert "undefined symbol" in done.stderr
    assert "driver" in run["attempts"][0]["advice"]
    assert b"Segmentation fault" in done.stdout


def test_dali_gets_a_smaller_batch_and_then_goes_off(play):
    user, done, run = play("dali_oom")
    assert done.returncode == 0
    assert kinds(run) == ["dali_oom", "dali_oom", None]
    assert list(zip(user.settings("batch"), user.settings("dali"), strict=True)) == [
        (16, True),
        (8, True),
        (8, False),
    ]


def test_no_algorithm_gets_a_smaller_batch_until_it_fits(play):
    user, done, run = play("conv_no_algorithm")
    assert done.returncode == 0
    assert kinds(run) == ["conv_no_algorithm", "conv_no_algorithm", None]
    assert user.settings("batch") == [32, 16, 8]


def test_a_cuda_fault_is_tried_again_once_and_then_with_a_smaller_batch(play):
    user, done, run = play("cuda_fault")
    assert done.returncode == 0
    assert kinds(run) == ["cuda_fault", "cuda_fault", None]
    assert remedies(run) == [[], ["batch"]]
    assert user.settings("batch") == [16, 16, 8]
    assert "driver" in done.stderr.rpartition("finished on attempt 3")[2]


def test_out_of_memory_is_recorded_as_the_contract_says(play):
    user, done, run = play("gpu_oom")
    assert KEY.encode() in done.stdout
    assert [run[name] for name in ("network", "outcome", "exit_status", "verified", "changes_results")] == [
        *("yolo_v4_tiny", "succeeded", 0, True, True)
    ]
    assert run["attempts"][1]["changes"] == [
        {
            "remedy": "batch",
            "setting": "training_config.batch_size_per_gpu",
            "old": 16,
            "new": 8,
            "changes_results": True,
        }
    ]
    results = user.stage.workspace / "yolo_v4_tiny" / "results"
    assert run["results_dir"] == str(results)
    assert run["model"] == str(results / "weights" / "yolov4_cspdarknet_tiny_epoch_003.hdf5")
    assert "Ran out of GPU memory" in done.stderr
    assert "16 -> 8 (changes results)" in done.stderr


def test_an_unknown_failure_gets_one_attempt_and_its_last_errors(play):
    _, done, run = play("unknown")
    assert (done.returncode, kinds(run)) == (1, ["unknown"])
    last_error = run["attempts"][0]["evidence"][-1]["text"]
    assert "Error" in last_error
    assert last_error in done.stderr


def test_advice_names_the_driver_that_the_image_needs(user_with):
    user = user_with("docker", old_driver=True)
    *docker_run, _ = user.stage.docker_run()
    image = "example.invalid/tao/tao-toolkit:4.0.0-tf1.15.5"
    done = user.run(*docker_run, image, *user.stage.write_experiment("yolo_v4_tiny").words)
    assert "install driver 520 or newer" in user.show()["attempts"][0]["advice"]
    log = user.stage.workspace / "pasted.log"
    log.write_bytes(f"Running command in container: {image}\n".encode() + done.stdout)
    assert "install driver 520 or newer" in json.loads(user.run("explain", "--json", log).stdout)["advice"]


@needs_shared
@pytest.mark.parametrize("report", rows("reports/core/labels.jsonl"), ids=lambda row: row["kind"])
def test_the_reports_themselves_are_explained(user_with, report):
    done = user_with("container").run("explain", "--json", DATA / "reports" / "core" / report["file"])
    explained = json.loads(done.stdout)
    assert set(explained) == {"outcome", "kind", "action", "evidence", "advice"}
    assert (done.returncode, explained["outcome"], explained["kind"]) == (0, "failed", report["kind"])
    assert explained["action"] == ("stop" if report["kind"] == "driver" else "retry")
    assert ("install driver 520" in explained["advice"]) == (report["kind"] == "driver")
