from contextlib import ExitStack

import pytest

from tests.doctor.patient import Patient
from tests.standin.stage import Stage


@pytest.fixture
def patient_with(tmp_path):
    with ExitStack() as stages:

        def make(way_in="launcher", cards=None, *, stage=None, **driver):
            stage = stage or Stage(tmp_path / "stage", way_in=way_in)
            return Patient(stages.enter_context(stage), cards, **driver)

        yield make


@pytest.fixture
def patient(patient_with):
    return patient_with()
