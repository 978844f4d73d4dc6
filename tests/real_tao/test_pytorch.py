"""What is particular to TAO's PyTorch networks."""

import math
import re
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.real_tao.backends import PYTORCH, ROOT, TF1, TF2
from tests.real_tao.experiment import KEY, TIMEOUT, epochs_of, scramble
from tests.real_tao.selection import for_each
from tests.rig.terminal import wait_until
from tests.standin.scripts import write_executable
from tests.sweeps.cluster import running_cluster
from tests.user import files_under, kinds

pytestmark = pytest.mark.real_tao
matrix = pytest.mark.matrix


def log_of(attempt):
    return Path(attempt["log"]).read_text(errors="replace")


@pytest.mark.parametrize("backend", [TF1, TF2, PYTORCH], ids=lambda backend: backend.name)
def test_no_backend_can_open_a_connection(backend):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        done = subprocess.run([backend.python, "-c", connect], env=backend.environment(), capture_output=True)
    assert b"the tests allow no network" in done.stderr


def test_an_override_is_halved_and_the_last_epoch_is_resumed_in_its_middle(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.edit_spec("batch_size: 4", "batch_size: 1")
    experiment.run_out_of_memory(epoch=4)
    run = experiment.train('dataset.batch_size=4 encryption_key="$KEY"')

    _, retry = run["attempts"]
    assert "dataset.batch_size=2" in retry["argv"]
    assert re.search(r"Setting resume checkpoint to (\S+\.pth)", log_of(retry))[1] == retry["resumed_from"]
    assert (retry["epoch"], retry["epochs"]) == (4, 4)
    assert [(each["epoch"], each["attempt"]) for each in run["history"][-2:]] == [(3, 1), (4, 2)]

    assert KEY in experiment.output  # Hydra echoes its overrides on a failure
    assert not any(KEY.encode() in data for data in files_under(experiment.records).values())


def test_a_terminated_trainer_is_no_success_though_tao_says_pass(experiment_with):
    experiment = experiment_with("pose_classification")
    process = experiment.start(f"taorun {experiment.command} train.num_epochs=1000")
    experiment.wait_until(lambda: any(experiment.results.rglob("model_epoch_*")), process)
    (trainer,) = (each for each in process.children(recursive=True) if "train.py" in " ".join(each.cmdline()))
    trainer.terminate()
    assert process.wait(TIMEOUT) == 1, experiment.output

    assert "Execution status: PASS" in experiment.output
    assert kinds(experiment.show()) == ["interrupted"]


@matrix
def test_a_misspelled_key_stops_after_one_attempt_and_is_named(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.edit_spec("batch_size", "batch_szie")
    assert kinds(experiment.train(status=1)) == ["spec_error"]
    assert "batch_szie" in experiment.output.rpartition("Execution status: FAIL")[2]


@matrix
def test_the_printed_commands_work_when_pasted(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.run_out_of_memory()
    run = experiment.train()
    results = files_under(experiment.results)

    for line, epochs in ((run["attempts"][1]["reproduce"], [3, 4]), (run["next_time"], [1, 2, 3, 4])):
        experiment.take_steps()
        experiment.run(line)
        assert epochs_of(experiment.take_steps()) == epochs
    assert {path: path.read_bytes() for path in results} == results


@matrix
def test_a_checkpoint_that_does_not_load_is_stepped_back_from(experiment_with):
    experiment = experiment_with("classification_pyt")
    experiment.cancel_in(3)
    older, newest = sorted(experiment.results.rglob("model_epoch_*"))
    scramble(newest)
    run = experiment.resume()
    assert [attempt["resumed_from"] for attempt in run["attempts"]] == [None, str(newest), str(older)]


@matrix
@pytest.mark.parametrize("name", ["classification_pyt", "segformer"])
def test_a_schedule_that_counts_steps_runs_to_its_end(experiment_with, name):
    experiment = experiment_with(name)
    experiment.run_out_of_memory()
    assert experiment.train('encryption_key="$KEY"')["attempts"][-1]["weights_from"]
    rates = [step["rate"] for step in experiment.take_steps() if step["batch"] == 2]
    assert rates == sorted(rates, reverse=True)
    assert rates[-1] < experiment.network.rate / 6  # resumed, it would end above a quarter


@matrix
def test_mal_scales_its_rate_itself_so_taorun_does_not(experiment_with):
    experiment = experiment_with("mal")
    experiment.run_out_of_memory()
    (change,) = experiment.train(options="--scale-lr")["attempts"][1]["changes"]
    assert change["setting"] == "train.batch_size"
    assert math.isclose(experiment.take_steps()[-1]["rate"], experiment.network.rate / 2, rel_tol=1e-3)


@matrix
def test_optical_inspection_is_not_given_the_batch_that_it_refuses(experiment_with):
    experiment = experiment_with("optical_inspection")
    experiment.set_variables(FAULT_LARGEST_BATCH=1)
    assert kinds(experiment.train(status=3)) == ["gpu_oom", "gpu_oom"]


@matrix
def test_the_model_is_named_where_only_the_best_checkpoint_is_kept(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.run_out_of_memory(epoch=4)  # which leaves a later checkpoint, saved on the error
    run = experiment.train("train.checkpointer.enable_topk=true train.checkpointer.replace_periodic=true")
    assert [Path(run["model"])] == list(experiment.results.rglob("model_best_*.pth"))


@matrix
def test_the_readmes_command_for_later_releases(experiment_with):
    experiment = experiment_with("dino")
    (line,) = re.findall(r"^taorun dino .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    experiment.run(
        line.replace("SPEC", str(experiment.spec)).replace("RESULTS", str(experiment.work / "other"))
    )
    assert Path(experiment.show()["model"]).is_relative_to(experiment.work / "other")


def test_the_last_epoch_unsaved_and_then_a_rerun_that_trains_nothing(experiment_with):
    experiment = experiment_with("pose_classification")
    run = experiment.train("train.num_epochs=3 train.checkpoint_interval=2")
    assert (run["model_epoch"], [score["epoch"] for score in run["attempts"][0]["scores"]]) == (2, [1, 2, 3])
    assert run["metric"]["last"] == run["attempts"][0]["scores"][1]["value"]
    assert "the last epoch was not saved" in run["warning"]
    experiment.take_steps()

    rerun = experiment.train("train.num_epochs=2", options="--set learning_rate=0.5", status=1)
    assert (kinds(rerun), rerun["model"], experiment.take_steps()) == (["nothing_trained"], None, [])
    assert f"the checkpoints of run {run['id']}" in experiment.output


@matrix
def test_a_cancel_lets_the_trainer_save_in_mid_epoch(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.cancel_in(3)
    assert zipfile.is_zipfile(experiment.results / "train" / "model_epoch_002_step_00005.pth")


@matrix
def test_after_a_nan_the_latest_link_leads_to_the_finished_model(experiment_with):
    experiment = experiment_with("pose_classification")
    experiment.turn_nan()
    run = experiment.train()
    latest = experiment.results / "train" / "pc_model_latest.pth"
    assert (run["warning"], latest.read_bytes()) == (None, Path(run["model"]).read_bytes())


@matrix
def test_a_job_that_finished_after_a_kill_9_is_not_trained_again(experiment_with):
    experiment = experiment_with("pose_classification")
    process = experiment.start(f"exec taorun bash -c 'nohup {experiment.command} &> log'")
    experiment.wait_until(lambda: any(experiment.results.rglob("status.json")), process)
    process.kill()
    wait_until(lambda: "Execution status" in (experiment.folder / "log").read_text())
    run = experiment.resume()
    assert (len(run["attempts"]), run["verified"], run["model_epoch"]) == (1, True, 4)


@pytest.mark.slurm
@for_each("before", ["taorun srun --gpus=2", "srun --gpus=2 taorun", "srun --gpus=2"], "srun --gpus=2 taorun")
def test_in_a_slurm_step_of_one_task_both_ranks_train(experiment_with, before):
    experiment = experiment_with("pose_classification")
    experiment.edit_spec("batch_size: 4", "batch_size: 2")
    with running_cluster() as cluster:
        experiment.set_variables(**cluster.env, MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
        experiment.run(f"{before} {experiment.command} train.num_gpus=2 train.num_epochs=1")
    status = (experiment.results / "train" / "status.json").read_text()
    assert status.count("Starting Training Loop") == status.count("Starting Pose") == 1
    ranks = {step["process"] for step in experiment.take_steps()}
    assert len(ranks) == (2 if "taorun" in before else 1)


@matrix
def test_torchrun_takes_the_port_that_it_is_given(experiment_with):
    experiment = experiment_with("dino")
    rank = "torchrun --nnodes=1 --nproc-per-node=1 --no-python printenv MASTER_PORT PET_MASTER_PORT"
    write_executable(experiment.folder / "bin" / "rtdetr", f"#!/bin/sh\nPYTHONPATH= exec {rank}\n")
    experiment.run("taorun rtdetr train", status=1)
    used, given = re.findall(r"^\d+$", experiment.output, re.MULTILINE)
    assert used == given != "29500"
