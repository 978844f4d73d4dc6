"""Real TAO is the judge of the checks: it does with each mistake what the finding says."""

import re

import pytest

from tests.checks.case import Case, network_of
from tests.checks.mistakes import MISTAKES, NO_TARGETS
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
        assert not any(experiment.results.rglob("*_004.*"))
    else:
        assert has_finished(experiment) and len(set(targets)) > 1


@pytest.mark.matrix
@pytest.mark.parametrize("spec", ["yolo_v4_tiny", "yolo_v4_tiny_tfrecords", "ssd"])
def test_a_healthy_jobs_targets_differ_from_step_to_step(experiment_with, spec):
    _, faults, targets = make_and_train(experiment_with, spec, lambda case: None)
    assert faults == [] and len(set(targets)) > 1


@for_each("spec", [*NETWORKS, "yolo_v4_tiny_tfrecords"], "detectnet_v2")
def test_doctor_has_no_complaint_of_a_real_networks_spec_or_data(experiment_with, spec):
    """With the records of TAO's own converter, and the release that is installed."""
    experiment = experiment_with(network_of(spec), spec=spec)
    experiment.start(f"taorun doctor {experiment.command}").wait(TIMEOUT)
    assert re.search(r"(?m)^ok +spec", experiment.output)
    assert not re.search(
        r"(?m)^(error|warning) +(spec|paths|data|classes|model|key)|check failed", experiment.output
    )
