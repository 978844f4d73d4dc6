"""Real TAO is the judge of the checks: it does with each mistake what the finding says."""

import re

import pytest

from taorun.doctor.backbones import backbone_called, backbone_with, keras_layers
from tests.checks.case import Case, network_of
from tests.checks.mistakes import MISTAKES, NO_TARGETS, scores_zero
from tests.real_tao.backends import INSIDE
from tests.real_tao.experiment import TIMEOUT
from tests.real_tao.networks import NETWORKS
from tests.real_tao.selection import for_each

pytestmark = pytest.mark.real_tao


def make_and_train(experiment_with, spec, make):
    """Trains with no taorun. Returns the experiment, taorun's faults, and the digests of the targets."""
    experiment = experiment_with(network_of(spec), spec=spec)
    case = Case(experiment.work, spec, experiment.data, experiment.results)
    make(case)
    faults, targets = case.faults(), experiment.work / "targets"
    targets.touch()
    experiment.set_variables(TARGET_LOG=targets)
    experiment.start(case.line).wait(TIMEOUT)
    return experiment, faults, targets.read_text().split()


def has_finished(experiment):
    return re.search(r"(Execution status|finished).*(PASS|successfully)", experiment.output)


@for_each("name", MISTAKES, "labels in YOLO's format", "a width of 70", "as many classes as the highest id")
def test_tao_does_what_the_finding_says(experiment_with, name):
    mistake = MISTAKES[name]
    experiment, faults, targets = make_and_train(experiment_with, mistake.spec, mistake.make)

    assert any(re.match(mistake.finding, each) for each in faults) if mistake.finding else not faults
    if mistake.tao == NO_TARGETS:
        assert has_finished(experiment) and len(targets) > 1 and len(set(targets)) == 1
    elif callable(mistake.tao):
        assert has_finished(experiment) and mistake.tao(experiment)
    elif mistake.tao:
        assert re.search(mistake.tao, experiment.output), experiment.output[-3000:]
        assert not any(step["epoch"] == 4 for step in experiment.take_steps())
    else:
        assert has_finished(experiment) and len(set(targets)) > 1


@pytest.mark.matrix
@pytest.mark.parametrize("spec", ["yolo_v4_tiny", "yolo_v4_tiny_tfrecords", "ssd"])
def test_a_healthy_jobs_targets_differ_from_step_to_step(experiment_with, spec):
    experiment, faults, targets = make_and_train(experiment_with, spec, lambda case: None)
    assert faults == [] and len(set(targets)) > 1
    assert spec != "yolo_v4_tiny" or not scores_zero(experiment)


@for_each("spec", [*NETWORKS, "yolo_v4_tiny_tfrecords"], "detectnet_v2")
def test_doctor_has_no_complaint_of_a_real_networks_spec_or_data(experiment_with, spec):
    """With the records of TAO's own converter, and the release that is installed."""
    experiment = experiment_with(network_of(spec), spec=spec)
    experiment.start(f"taorun doctor {experiment.command}").wait(TIMEOUT)
    assert re.search(r"(?m)^ok +spec", experiment.output)
    assert not re.search(
        r"(?m)^(error|warning) +(spec|paths|data|classes|model|key)|check failed", experiment.output
    )


@pytest.mark.matrix
def test_taos_own_backbones_are_told_apart_and_yolo_stops_on_another(experiment_with):
    names = [
        "resnet:10",
        "resnet:18",
        "resnet:34",
        "resnet:50",
        "resnet:101",
        "vgg:16",
        "vgg:19",
        "darknet:19",
        "darknet:53",
    ]
    names += [
        "cspdarknet:19",
        "cspdarknet:53",
        "cspdarknet_tiny",
        "mobilenet_v1",
        "mobilenet_v2",
        "squeezenet",
        "googlenet",
        "efficientnet_b0",
    ]
    experiment = experiment_with("yolo_v4_tiny")
    experiment.run(f"python {INSIDE}/tf1/make_backbones.py {experiment.work} {' '.join(names)}")
    for name in names:
        with (experiment.work / f"{name}.hdf5").open("rb") as file:
            found, wanted = backbone_with(keras_layers(file)), backbone_called(name)
        assert found and found.family == wanted.family and found.depth in (None, wanted.depth), name

    experiment.edit_spec("n_workers: 1", f'pretrain_model_path: "{experiment.work}/resnet:10.hdf5"')
    run = experiment.train(status=1)
    assert "holds a resnet 10" in run["findings"][0]["message"] and experiment.take_steps() == []
