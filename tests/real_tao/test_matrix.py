"""Every network that trains on a CPU: healthy, out of memory, with a NaN, and cancelled then resumed."""

from pathlib import Path

import pytest

from tests.real_tao.experiment import epochs_of
from tests.real_tao.networks import NETWORKS
from tests.real_tao.selection import for_each
from tests.user import kinds

pytestmark = pytest.mark.real_tao


def assert_finished(run, network):
    last = run["attempts"][-1]
    assert (run["outcome"], run["verified"], last["epoch"], last["epochs"]) == ("succeeded", True, 4, 4)
    assert Path(run["model"]).is_relative_to(run["results_dir"])
    assert Path(run["model"]).stat().st_size > 0
    assert run["metric"]["name"] == network.metric
    curve = run["history"]
    assert [each["epochs_trained"] for each in curve] == list(range(1, len(curve) + 1))
    assert [each["epoch"] for each in curve[-4:]] == [1, 2, 3, 4]
    assert None not in [each["loss"] for each in curve] and curve[-1]["score"] == run["metric"]["last"]
    assert Path(run["best_model"]).exists()
    assert run["best_model_score"] >= max(each["score"] or 0 for each in curve)


def assert_went_on(retry, steps, by):
    """The record says what the retry started from, and the trainer's own steps bear it out."""
    assert [name for name in ("resumed_from", "weights_from") if retry[name]] == ([by] if by else [])
    assert epochs_of(steps) == ([3, 4] if by == "resumed_from" else [1, 2, 3, 4])


@for_each("name", NETWORKS)
def test_healthy(experiment_with, name):
    experiment = experiment_with(name)
    run = experiment.train()
    assert_finished(run, experiment.network)
    assert (kinds(run), run["changes_results"], run["next_time"]) == ([None], False, None)
    assert epochs_of(experiment.take_steps()) == [1, 2, 3, 4]


@for_each("name", NETWORKS, "classification_pyt")
def test_out_of_memory_in_the_third_epoch(experiment_with, name):
    experiment = experiment_with(name)
    network, spec = experiment.network, experiment.spec.read_bytes()
    experiment.run_out_of_memory()
    run = experiment.train()

    assert_finished(run, network)
    first, retry = run["attempts"]
    assert (first["kind"], first["epoch"], first["epochs"]) == ("gpu_oom", 3, 4)
    assert not any("ETA: " in each["text"] or "it/s" in each["text"] for each in first["evidence"])
    (change,) = retry["changes"]
    assert (change["old"], change["new"], change["changes_results"]) == (
        network.batch,
        network.batch // 2,
        True,
    )
    steps = [step for step in experiment.take_steps() if step["batch"] < network.batch]
    assert_went_on(retry, steps, network.after_new_batch)
    assert experiment.spec.read_bytes() == spec


@for_each("name", NETWORKS, "classification_tf2")
def test_a_nan_in_the_third_epoch(experiment_with, name):
    experiment = experiment_with(name)
    experiment.turn_nan()
    run = experiment.train()

    assert_finished(run, experiment.network)
    first, retry = run["attempts"]
    assert (first["kind"], first["nan_epoch"]) == ("nan_loss", 3)
    assert "the loss became NaN in epoch 3" in experiment.output
    assert {change["remedy"] for change in retry["changes"]} == {"lr"}
    steps = experiment.take_steps()
    retried = [step for step in steps if step["process"] == steps[-1]["process"]]
    assert_went_on(retry, retried, experiment.network.after_new_rate)


@for_each("name", NETWORKS, "ocrnet")
def test_cancelled_in_the_third_epoch_and_resumed(experiment_with, name):
    experiment = experiment_with(name)
    assert experiment.cancel_in(3)["outcome"] == "cancelled"
    assert epochs_of(experiment.take_steps())[:2] == [1, 2]

    run = experiment.resume()
    assert_finished(run, experiment.network)
    assert not run["changes_results"]
    assert_went_on(run["attempts"][1], experiment.take_steps(), "resumed_from")
