"""What is particular to one of TAO's TensorFlow networks."""

import os
from pathlib import Path

import pytest

from tests.real_tao.experiment import epochs_of, scramble
from tests.real_tao.selection import for_each
from tests.user import kinds

pytestmark = pytest.mark.real_tao
matrix = pytest.mark.matrix


@matrix
@pytest.mark.parametrize("quantized", [False, True], ids=["plain", "qat"])
def test_detectnet_keeps_its_heads_in_a_warm_start_and_is_resumed_after_it(experiment_with, quantized):
    experiment = experiment_with("detectnet_v2")
    experiment.edit_spec("checkpoint_interval: 1", f"checkpoint_interval: 1 enable_qat: {quantized}")
    experiment.run_out_of_memory()
    experiment.cancel_in(3)  # of the retry, since the first attempt runs out of memory there
    steps = experiment.take_steps()
    untrained, saved, taken_over = (
        next(step["heads"] for step in steps if (step["epoch"], step["batch"]) == start)
        for start in ((1, 4), (3, 4), (1, 2))
    )
    assert untrained != saved == taken_over

    run = experiment.resume()
    _, warm, resumed = run["attempts"]
    assert kinds(run) == ["gpu_oom", None, None]
    assert Path(resumed["resumed_from"]).parent == Path(warm["results_dir"]) == experiment.results / "retry-2"
    assert epochs_of(experiment.take_steps()) == [3, 4]
    assert ("Quantized" in Path(resumed["log"]).read_text()) == quantized


@matrix
def test_detectnet_with_no_label_in_use_is_flagged(experiment_with):
    experiment = experiment_with("detectnet_v2")
    experiment.edit_spec('key: "car" value: "car"', 'key: "Auto" value: "car"')
    experiment.edit_spec('target_class_mapping { key: "pedestrian" value: "car" }', "")
    assert experiment.train()["metric"]["last"] == 0
    assert "it scored zero" in experiment.output


@for_each("name", ["unet", "detectnet_v2"])
def test_after_a_warm_start_the_printed_commands_work_when_pasted(experiment_with, name):
    experiment = experiment_with(name)
    experiment.edit_spec("epochs: 4", "epochs: 2")
    if name == "unet":  # it never loads this, and refuses it beside the flag that it does load
        experiment.edit_spec('arch: "resnet"', 'arch: "resnet" pretrained_model_file: "/ignored.hdf5"')
    experiment.run_out_of_memory(epoch=2)
    run = experiment.train()
    warm = run["attempts"][1]
    assert run["metric"]["name"] == experiment.network.metric
    if name == "unet":
        assert f"Initializing the pre-trained weights from {warm['weights_from']}" in experiment.output

    for line in (warm["reproduce"], run["next_time"]):
        experiment.take_steps()
        experiment.run(line)
        assert "Execution status: PASS" in experiment.output
        assert epochs_of(experiment.take_steps()) == [1, 2]


@for_each("name", ["classification_tf1", "yolo_v4_tiny", "unet"])
def test_a_checkpoint_that_does_not_load_is_stepped_back_from(experiment_with, name):
    experiment = experiment_with(name)
    experiment.cancel_in(3)
    *_, older, newest = sorted(experiment.results.rglob("*.tlt"), key=os.path.getmtime)
    scramble(newest)
    experiment.take_steps()

    run = experiment.resume()
    assert [attempt["resumed_from"] for attempt in run["attempts"]] == [None, str(newest), str(older)]
    assert run["attempts"][1]["kind"] in ("corrupt_checkpoint", "resume_failed")
    assert "Your command and spec are probably fine" in run["attempts"][1]["advice"]
    assert epochs_of(experiment.take_steps()) == [2, 3, 4]


@matrix
@pytest.mark.parametrize(
    "name", ["yolo_v4_tiny", "ssd", "retinanet", "classification_tf1", "classification_tf2"]
)
def test_a_network_that_will_not_resume_starts_from_the_weights(experiment_with, name):
    experiment = experiment_with(name)
    experiment.cancel_in(3)
    experiment.set_variables(FAULT_NO_RESUME="yes")
    experiment.take_steps()

    run = experiment.resume()
    assert kinds(run) == [None, "resume_failed", "resume_failed", None]
    assert run["attempts"][3]["weights_from"] == run["attempts"][1]["resumed_from"]
    assert epochs_of(experiment.take_steps()) == [1, 2, 3, 4]


@matrix
def test_tf2_goes_on_from_its_own_checkpoint_and_not_from_the_typed_one(experiment_with):
    experiment = experiment_with("classification_tf2")
    typed = experiment.train("train.num_epochs=1 results_dir=$PWD/workspace/earlier")["model"]
    experiment.run_out_of_memory(epoch=4)
    experiment.take_steps()

    run = experiment.train(f"train.resume_training_checkpoint_path={typed}")
    assert run["attempts"][1]["resumed_from"].endswith("_003.tlt")
    assert epochs_of(step for step in experiment.take_steps() if step["batch"] == 4) == [4]


@matrix
def test_yolo_with_tfrecords_resumes_and_is_not_offered_fewer_workers(experiment_with):
    experiment = experiment_with("yolo_v4_tiny", spec="yolo_v4_tiny_tfrecords")
    experiment.edit_spec("n_workers: 1", "n_workers: 8")
    experiment.run(f"taorun --dry-run {experiment.command}")
    assert "n_workers" not in experiment.output

    experiment.set_variables(FAULT_EPOCH=3, FAULT_LARGEST_BATCH=2)
    assert experiment.train()["attempts"][1]["resumed_from"].endswith("_epoch_002.tlt")


def test_faster_rcnns_assertions_are_quoted_with_their_message(experiment_with):
    experiment = experiment_with("yolo_v4_tiny", spec="faster_rcnn_bad_channels")
    experiment.run(f'taorun faster_rcnn train -e {experiment.spec} -k "$KEY"', status=1)
    (attempt,) = experiment.show()["attempts"]
    quoted = " ".join(each["text"] for each in attempt["evidence"])
    assert quoted == "AssertionError: Image channel order can only be bgr, rgb or l, got cmy"


@matrix
def test_detectnets_failed_model_makes_way_and_a_rerun_trains_nothing(experiment_with):
    experiment = experiment_with("detectnet_v2")
    experiment.edit_spec("epochs: 4", "epochs: 2")
    experiment.run_out_of_memory(epoch=2)
    run = experiment.train()
    typed, aside = (experiment.results / each / "weights" / "model.tlt" for each in (".", "set-aside-1"))
    assert run["warning"] is None
    assert aside.read_bytes() != typed.read_bytes() == Path(run["model"]).read_bytes()

    experiment.run(run["next_time"])
    finished = experiment.show()
    experiment.run(run["next_time"])
    assert not experiment.show()["verified"]
    assert f"run {finished['id']} had already finished" in experiment.show()["warning"]


@matrix
@pytest.mark.parametrize(
    "name, setting, beside",
    [
        ("classification_tf1", "pretrained_model_path", "batch_size_per_gpu"),
        ("detectnet_v2", "pretrained_model_file", "num_layers"),
    ],
)
def test_a_wrong_key_is_named_although_tao_says_interrupted(experiment_with, name, setting, beside):
    experiment = experiment_with(name)
    (experiment.work / "other.tlt").write_bytes(os.urandom(100_000))
    experiment.edit_spec(beside, f'{setting}: "{experiment.work}/other.tlt" {beside}')
    assert kinds(experiment.train(status=1)) == ["wrong_key"]
    assert "Training was interrupted" in experiment.output


def test_so_is_a_mistake_in_the_spec(experiment_with):
    experiment = experiment_with("detectnet_v2")
    experiment.edit_spec("output_image_width: 64", "output_image_width: 70")
    (attempt,) = experiment.train(status=1)["attempts"]
    assert attempt["kind"] == "spec_error" and "output_image_width (line 13) is 70" in attempt["advice"]
