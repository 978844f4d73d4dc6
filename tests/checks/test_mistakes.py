"""taorun's side of mistakes.py, and its silence on the healthy jobs."""

import re

import pytest

from tests.checks.mistakes import MISTAKES
from tests.real_tao.networks import NETWORKS
from tests.user import files_under


@pytest.mark.parametrize("spec", [*NETWORKS, "yolo_v4_tiny_tfrecords"])
def test_a_healthy_job_raises_no_alarm_and_its_data_stay_as_they_are(case_of, spec):
    case = case_of(spec)
    before = files_under(case.data)
    assert case.faults() == []
    assert files_under(case.data) == before


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_with_its_fix(case_of, mistake):
    case = case_of(mistake.spec)
    mistake.make(case)
    faults = case.faults()
    assert any(re.match(mistake.finding, each) for each in faults) if mistake.finding else not faults, faults
    assert len(faults) <= 3, "one mistake should not bury its finding under others"
