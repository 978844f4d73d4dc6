import subprocess
import sys

import pytest

from tests.checks import datasets
from tests.checks.case import Case, network_of
from tests.real_tao.backends import INSIDE, PYTORCH
from tests.real_tao.networks import NETWORKS


@pytest.fixture(autouse=True)
def _with_checks(monkeypatch, _none_of_the_developers_settings):
    monkeypatch.delenv("TAORUN_SKIP_CHECKS")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The real networks' data, with records like those that TAO's converter would add."""
    root = tmp_path_factory.mktemp("data")
    for script, name in (("common/make_images.py", "tensorflow"), ("pytorch/make_data.py", "pytorch")):
        subprocess.run([sys.executable, INSIDE / script, root / name], check=True)
    frames = [datasets.frame(f"image/{n:06}", [("car", "pedestrian")[n % 2]]) for n in range(16)]
    for fold, part in enumerate((frames[:4], frames[4:])):
        datasets.records(
            root / f"tensorflow/tfrecords/kitti-fold-{fold:03}-of-002-shard-00000-of-00001", part
        )
    return root


@pytest.fixture
def case_of(tmp_path, data):
    def make(spec):
        is_pytorch = NETWORKS[network_of(spec)].backend is PYTORCH
        return Case(tmp_path, spec, data / ("pytorch" if is_pytorch else "tensorflow"))

    return make
