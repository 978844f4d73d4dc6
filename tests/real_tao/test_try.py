"""`taorun try` on the real networks, and in the real container."""

import json
import shutil
import signal

import pytest

from tests.checks import datasets
from tests.real_tao.experiment import TIMEOUT, epochs_of
from tests.real_tao.networks import NETWORKS
from tests.real_tao.selection import for_each
from tests.user import files_under

pytestmark = pytest.mark.real_tao


def try_it(experiment, options="", arguments=""):
    answer = experiment.folder / "answer.json"
    experiment.env["TMPDIR"] = str(experiment.folder)
    experiment.run(f"taorun try --json {options} {experiment.command} {arguments} > {answer}")
    assert not experiment.results.exists() and not any(experiment.folder.glob("taorun-*"))
    return json.loads(answer.read_text())


def with_own_data(experiment):
    data = shutil.copytree(experiment.data, experiment.work / "data")
    experiment.edit_spec(str(experiment.data), experiment.inside(data))
    return data


@for_each("name", NETWORKS, "ocrnet")
def test_every_network_takes_its_steps_and_validates(experiment_with, name):
    experiment = experiment_with(name)
    data = with_own_data(experiment)
    before = files_under(data)
    answer = try_it(experiment)
    assert (answer["ok"], answer["validated"], answer["findings"]) == (True, True, [])
    assert epochs_of(experiment.take_steps()) == [1]
    assert files_under(data) == before


LARGER = {
    "ssd": lambda data: datasets.kitti(
        data / "kitti/train/image", data / "kitti/train/label", 400, ["car", "pedestrian"]
    ),
    "classification_tf1": lambda data: datasets.class_folders(
        data / "folders/train", 400, ["car", "pedestrian"]
    ),
    "classification_pyt": lambda data: datasets.class_folders(data / "classes/train", 400),
    "unet": lambda data: datasets.masks(data / "kitti/train/image", data / "masks/train", 400),
    "segformer": lambda data: datasets.masks(
        data / "masks/images/train", data / "masks/masks/train", 400, (0, 255)
    ),
    "dino": lambda data: datasets.coco(data / "coco/train", data / "coco/train.json", 400),
    "detectnet_v2": lambda data: [
        path.write_bytes(path.read_bytes() * 30) for path in data.glob("tfrecords/*")
    ],
}


@pytest.mark.matrix
@pytest.mark.parametrize("name", LARGER)
def test_of_a_large_data_set_it_takes_twenty_steps(experiment_with, name):
    experiment = experiment_with(name)
    LARGER[name](with_own_data(experiment))
    answer = try_it(experiment)
    assert answer["validated"] and answer["expected_seconds"]
    assert len(experiment.take_steps()) in (20, 21)


@pytest.mark.docker
@pytest.mark.matrix
def test_find_batch_in_the_real_container_and_then_reuse(experiment_with):
    experiment = experiment_with("classification_tf1", launcher="5.5.1")
    datasets.class_folders(with_own_data(experiment) / "folders/train", 200, ["car", "pedestrian"])
    experiment.set_variables(FAULT_LARGEST_BATCH=13)

    answer = try_it(experiment, "--find-batch")
    assert (answer["batch"], answer["recommended"]) == (13, 11) and len(answer["starts"]) <= 7
    assert experiment.containers() == []

    experiment.take_steps()
    assert len(experiment.train(options="--reuse --set epochs=1")["attempts"]) == 1
    assert {step["batch"] for step in experiment.take_steps()} == {11}


@pytest.mark.docker
def test_ctrl_c_leaves_no_container_and_no_file(experiment_with):
    experiment = experiment_with("classification_tf1", launcher="5.5.1")
    paused = experiment.work / "paused"
    experiment.set_variables(FAULT_PAUSE=experiment.inside(paused))
    experiment.env["TMPDIR"] = str(experiment.folder)
    process = experiment.start(f"exec taorun try {experiment.command}")
    experiment.wait_until(paused.exists, process)
    assert any(experiment.folder.glob("taorun-*/workspace/results/*"))
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 130
    assert experiment.containers() == [] and not any(experiment.folder.glob("taorun-*"))
