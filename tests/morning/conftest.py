import os

import pytest

from tests.rig.preloaded import run_taorun
from tests.user import PATIENCE


@pytest.fixture
def taorun_prints(tmp_path):
    """Runs a command on the records that `Record` has written, and returns its standard output."""

    def run(*words, status=0, **env):
        done = run_taorun(words, env=os.environ | {"COLUMNS": "80"} | env, cwd=tmp_path, timeout=PATIENCE)
        assert done.returncode == status, done.stderr
        return done.stdout.decode() if status == 0 else done.stderr.decode()

    return run
