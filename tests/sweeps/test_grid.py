"""A sweep on one machine, as its user meets it."""

import csv
import io
import signal
from dataclasses import replace

import psutil
import pytest

from taorun.runtime.command import parse_command
from taorun.sweeps.ids import fingerprint
from taorun.sweeps.ranking import find_sweep
from tests.sweeps.sweeping import (
    KEY,
    by_number,
    checkpoints,
    install_apptainer,
    sweep,
    wait_until,
    write_sweep,
)
from tests.user import files_under


def test_trials_are_ranked_and_leave_no_key(user_with, monkeypatch):
    user = user_with()
    path = write_sweep(user, '[grid]\nepochs = [1, 3]\n[[trials]]\n"--use_amp" = true\nepochs = 2')
    spec = next(user.stage.workspace.rglob("yolo_v4_train.txt"))
    spec.write_text(f'enc_key: "{KEY}"\n{spec.read_text()}')
    before = spec.read_bytes()

    ended, ranking = sweep(user, path)

    assert ended.returncode == 0, ended.stderr
    assert [(trial["rank"], trial["values"]["epochs"]) for trial in ranking["trials"]] == [
        (1, 3),
        (2, 2),
        (3, 1),
    ]
    assert (user.settings("epochs"), user.settings("amp")) == ([1, 3, 2], [False, False, True])
    assert user.settings("key") == [KEY] * 3
    assert len(set(by_number(ranking, "results_dir"))) == 3
    assert "1 of 3 done, 1 running, 0 failed, about" in ended.stderr
    assert user.show(ranking["trials"][0]["run"])["model"] == ranking["trials"][0]["model"] is not None
    assert spec.read_bytes() == before
    assert not [file for file, data in files_under(user.records).items() if KEY.encode() in data]
    monkeypatch.setenv("TAORUN_HOME", str(user.records))
    for wanted in (ranking["id"], ranking["id"][:4], "sweep", str(path)):
        assert find_sweep(wanted).to_json() == ranking
    assert find_sweep("another") is None


def test_a_swept_batch_that_does_not_fit_is_no_result(user_with):
    user = user_with("container", max_batch=8, max_eval_batch=4)
    path = write_sweep(user, "[grid]\nbatch_size = [32, 8]", eval_batch=8, epochs=2)

    ended, ranking = sweep(user, "--scale-lr", path)

    assert ended.returncode == 3
    assert by_number(ranking, "outcome") == ["does_not_fit", "succeeded"]
    assert (by_number(ranking, "metric")[0], by_number(ranking, "rank")) == (None, [None, 1])
    assert list(zip(user.settings("batch"), user.settings("eval_batch"), strict=True)) == [
        (32, 8),
        (8, 8),
        (8, 4),
    ]


def test_later_trials_start_from_what_worked_and_are_marked(user_with):
    user = user_with("container", max_batch=8)
    path = write_sweep(user, "[grid]\nlearning_rate = [0.001, 0.002]", batch=16)

    ended = user.run("sweep", "--scale-lr", path)

    assert ended.returncode == 0, ended.stderr
    assert user.settings("batch") == [16, 8, 8]
    assert user.settings("learning_rate") == [0.001, 0.001, 0.002]
    for number in (1, 2):
        assert f"* trial {number}: training_config.batch_size_per_gpu 16 -> 8" in ended.stdout.decode()


def test_a_trial_that_started_over_from_its_weights_is_marked(user_with):
    user = user_with("container", max_batch=8, from_epoch=2)

    [trial] = sweep(user, write_sweep(user, "[grid]\nlearning_rate = [0.01]", "unet", epochs=2))[1]["trials"]

    assert (trial["outcome"], trial["changes_results"]) == ("succeeded", True)
    assert [each["setting"] for each in trial["changes"]] == [
        "training_config.batch_size",
        "starting weights",
    ]


def test_a_trial_that_only_went_on_from_its_checkpoint_is_not_marked(user_with):
    user = user_with("container", max_batch=8, from_epoch=2)
    path = write_sweep(user, "[grid]\nbatch_size = [16]", "unet", epochs=2)
    assert sweep(user, path)[0].returncode == 3
    user.stage.set_machine(replace(user.stage.machine, max_batch=None))

    [trial] = sweep(user, "--retry-failed", path)[1]["trials"]

    assert (trial["outcome"], trial["changes_results"], trial["changes"]) == ("succeeded", False, [])


def test_a_swept_rate_that_diverges_fails_alone(user_with):
    user = user_with("container", max_learning_rate=0.01)
    _, ranking = sweep(user, write_sweep(user, "[grid]\nlearning_rate = [0.015, 0.001]", epochs=3))
    assert by_number(ranking, "outcome") == ["gave_up", "succeeded"]
    assert user.settings("learning_rate") == [0.015, 0.001]


def test_a_cause_that_every_trial_would_meet_ends_the_sweep(user_with):
    user = user_with("container", old_driver=True)
    path = write_sweep(user, "[grid]\nbatch_size = [2, 4, 8]")

    ended, ranking = sweep(user, path)

    assert (ended.returncode, ranking["outcome"]) == (1, "stopped")
    assert by_number(ranking, "outcome") == ["stopped", "pending", "pending"]
    assert "driver" in ended.stderr.partition("sweep ended early")[2]


def test_a_grown_grid_runs_only_its_new_trials(user_with):
    user = user_with("container")
    _, first = sweep(user, write_sweep(user, "[grid]\nbatch_size = [8]"))
    path = write_sweep(user, "[grid]\nbatch_size = [4, 8]")
    spec = next(user.stage.workspace.rglob("yolo_v4_train.txt"))
    spec.write_text(f"# A comment changes nothing.\n{spec.read_text()}")

    ended, second = sweep(user, path)

    assert (ended.returncode, user.settings("batch")) == (0, [8, 4])
    assert by_number(second, "run")[0] == first["trials"][0]["run"]

    ended, _ = sweep(user, write_sweep(user, "[grid]\nbatch_size = [8]", learning_rate=0.01))
    assert "earlier trials no longer count" in ended.stderr
    assert user.settings("batch") == [8, 4, 8]


@pytest.mark.parametrize("ending", ["ctrl_c", "kill_9", "kill_9_of_all"])
def test_an_ended_sweep_goes_on_where_it_was(user_with, ending):
    user = user_with(freezes=True, from_epoch=2)
    path = write_sweep(user, "[grid]\nepochs = [1, 3]", after=["-k", KEY])
    process = user.start("sweep", path)
    wait_until(lambda: checkpoints(user, "trial-002-*"))
    assert "already running" in user.run("sweep", path).stderr

    supervisors = psutil.Process(process.pid).children()
    for supervisor in supervisors if ending == "kill_9_of_all" else ():
        process.send_signal(signal.SIGSTOP)
        supervisor.kill()
    process.send_signal(signal.SIGINT if ending == "ctrl_c" else signal.SIGKILL)
    ended = user.finish(process)
    if ending == "ctrl_c":
        assert (ended.returncode, user.stage.running_containers()) == (130, [])
    user.stage.set_machine(replace(user.stage.machine, freezes=False))

    ended, _ = sweep(user, path)

    assert ended.returncode == 0, ended.stderr
    assert [(call.settings.epochs, call.first_epoch) for call in user.stage.calls()] == [
        (1, 1),
        (3, 1),
        (3, 2),
    ]
    assert (user.stage.running_containers(), user.stage.running_jobs()) == ([], [])


@pytest.mark.parametrize("prefix", ["docker run --gpus all", "apptainer exec --nv"])
def test_another_image_is_another_experiment(user_with, monkeypatch, prefix):
    user = user_with("docker")
    install_apptainer(user)
    monkeypatch.setenv("PATH", user.env["PATH"])

    def base(start):
        command = parse_command(f"{prefix} {start} ssd train -e spec -r /out".split())
        return fingerprint(command, command.job)

    assert base("tao:5.0") == base("--env A=b tao:5.0") != base("tao:4.0")


def test_a_spec_edited_during_the_sweep_stops_it(user_with):
    user = user_with("container", freezes=True)
    process = user.start("sweep", write_sweep(user, "[grid]\nbatch_size = [4, 8]"))
    wait_until(user.stage.calls)
    user.stage.write_experiment("yolo_v4", learning_rate=0.5)
    user.run("cancel")

    ended = user.finish(process)

    assert (ended.returncode, user.settings("batch")) == (1, [4])
    assert "the spec has changed since the sweep began" in ended.stderr


def test_a_named_metric_from_the_log_of_an_old_release(user_with):
    user = user_with("container", release=3, seconds_per_step=0.02)
    for metric, higher_is_better in (("mAP", True), ("loss", False)):
        ended, ranking = sweep(user, write_sweep(user, f'metric = "{metric}"\n[grid]\nepochs = [1, 2]'))
        assert (ranking["metric"], ranking["higher_is_better"]) == (metric, higher_is_better)
        assert by_number(ranking, "rank") == [2, 1]
        assert f"ranked by {metric}, {'highest' if higher_is_better else 'lowest'} first" in ended.stderr


def test_a_misspelled_metric_is_pointed_out(user_with):
    user = user_with("container")
    ended, _ = sweep(user, write_sweep(user, 'metric = "mAPP"\n[grid]\nepochs = [1]'))
    assert "trial 1 finished, with no mAPP" in ended.stderr
    assert "mean average precision" in ended.stderr.partition("none is ranked, since none reported mAPP")[2]


def test_text_stays_text_in_a_spreadsheet(user_with):
    user = user_with("container")
    texts = '["=1+1", "@cmd", "1-2", "007", "true", "mar5", "resnet"]'
    path = write_sweep(
        user, f'[grid]\n"yolov4_config.arch" = {texts}\n"--use_amp" = [true]\nrandom_seed = [-1]'
    )

    rows = list(csv.DictReader(io.StringIO(user.run("sweep", "--csv", "--dry-run", path).stdout.decode())))

    assert [row["yolov4_config.arch"] for row in rows] == [
        "'=1+1",
        "'@cmd",
        "'1-2",
        "'007",
        "'true",
        "'mar5",
        "resnet",
    ]
    assert (rows[0]["'--use_amp"], rows[0]["random_seed"]) == ("true", "-1")
