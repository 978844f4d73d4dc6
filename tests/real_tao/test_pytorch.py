"""What is particular to TAO's PyTorch networks."""

import math
import re
import socket
import subprocess
from pathlib import Path

import pytest

from tests.real_tao.backends import PYTORCH, ROOT, TF1, TF2
from tests.real_tao.experiment import KEY, TIMEOUT, epochs_of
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
    assert " 4/4 " in experiment.taorun("runs")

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
    newest.write_bytes(bytes(newest.stat().st_size))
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
