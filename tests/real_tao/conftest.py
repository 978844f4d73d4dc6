import shutil
from contextlib import ExitStack, closing

import pytest

from tests.real_tao.experiment import Experiment, LaunchedExperiment


@pytest.fixture
def experiment_with(tmp_path):
    """Makes an experiment of that network: through the real launcher of a release, or without one."""

    def make(network, *, launcher=None, spec=None):
        made = (
            LaunchedExperiment(tmp_path, network, launcher)
            if launcher
            else Experiment(tmp_path, network, spec)
        )
        # A run leaves hundreds of megabytes, and pytest keeps its folders. The records stay.
        experiments.callback(shutil.rmtree, made.work, ignore_errors=True)
        return experiments.enter_context(closing(made))

    with ExitStack() as experiments:
        yield make
