import subprocess

import pytest

from tests.real_tao import backend
from tests.real_tao.pose_job import PoseJob


@pytest.fixture(scope="session")
def poses(tmp_path_factory):
    backend.require_backend()
    folder = tmp_path_factory.mktemp("poses")
    subprocess.run([backend.PYTHON, backend.INSIDE / "make_poses.py", folder], check=True)
    return folder


@pytest.fixture
def pose_job(tmp_path, poses):
    job = PoseJob(tmp_path, poses)
    yield job
    job.end_leftovers()
