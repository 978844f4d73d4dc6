"""Each file of examples/sweeps, as it stands, against the stand-in."""

import subprocess
import sys

import pytest

from tests.standin.stage import WORKSPACE
from tests.sweeps.sweeping import EXAMPLES, KEY, by_number, install_apptainer, sweep


@pytest.fixture
def user(user_with):
    user = user_with(max_batch=16)
    user.stage.write_experiment("yolo_v4_tiny", batch=32, epochs=1)
    user.env["KEY"] = KEY
    return user


@pytest.mark.parametrize("name", ["grid.toml", "search.toml"])
def test_a_sweep_file(user, name):
    ended, standings = sweep(user, EXAMPLES / "sweeps" / name)
    assert ended.returncode == 0, ended.stderr
    assert len(standings["trials"]) == 5 and standings["trials"][0]["rank"] == 1
    assert set(user.settings("key")) == {KEY} and KEY not in ended.stdout.decode()


def test_the_slurm_sweep(user, tmp_path):
    install_apptainer(user)
    user.env |= {
        "PROJECT": str(user.stage.workspace),
        "PATH": f"{user.env['PATH']}:{user.stage.layout.networks}",
    }
    path = tmp_path / "slurm.toml"
    path.write_text((EXAMPLES / "sweeps" / "slurm.toml").read_text() + 'executor = "local"\n')

    ended, standings = sweep(user, "--slurm", path)

    assert ended.returncode == 0, ended.stderr
    assert user.settings("learning_rate") == [1e-4, 1e-4, 1e-3]
    assert all(folder.startswith(WORKSPACE) for folder in user.settings("results"))
    assert all(model.startswith(str(user.stage.workspace)) for model in by_number(standings, "model"))


def test_the_script(user):
    script = [sys.executable, EXAMPLES / "sweeps" / "two_stages.py"]
    ended = subprocess.run(script, env=user.env, capture_output=True, text=True, cwd=user.stage.folder)
    assert ended.returncode == 0, ended.stderr
    assert user.settings("batch") == [32, 16, 16, 16]
