"""`taorun demo`, on a machine whose own `tao`, `docker` and mounts file it must leave alone."""

import json
import os
import subprocess

import pytest

from taorun.demo import SCENARIOS
from tests.standin.scripts import write_executable
from tests.user import PATIENCE, TAORUN, kinds, remedies

# The exit status, each attempt's kind of failure, and each retry's remedies.
EXPECTED = {
    "gpu_oom": (0, ["gpu_oom", None], [["batch"]]),
    "dali_oom": (0, ["dali_oom", "dali_oom", None], [["batch"], ["dali"]]),
    "xla": (0, ["xla", "xla", "xla", None], [["xla"], ["gpus"], ["gpus"]]),
    "driver": (1, ["driver"], []),
    "conv_no_algorithm": (0, ["conv_no_algorithm", "conv_no_algorithm", None], [["batch"], ["batch"]]),
    "cuda_fault": (0, ["cuda_fault", "cuda_fault", None], [[], ["batch"]]),
    "unknown": (1, ["unknown"], []),
}


@pytest.fixture
def taorun(tmp_path):
    called = tmp_path / "called"
    for program in ("tao", "tlt", "docker", "ssd", "yolo_v4_tiny"):
        write_executable(tmp_path / "bin" / program, f'#!/bin/sh\necho "$0" >> "{called}"\n')
    os.mkfifo(tmp_path / ".tao_mounts.json")  # whoever opens it hangs
    env = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "TAORUN_HOME": str(tmp_path / "a user's récords"),
        "TF_XLA_FLAGS": "--tf_xla_auto_jit=2",
    }
    yield lambda *words: subprocess.run(
        [*TAORUN, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE
    )
    assert not called.exists()


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_gets_its_diagnosis_and_remedies(taorun, name):
    done = taorun("demo", name)
    run = json.loads(taorun("show", "--json").stdout)
    assert (done.returncode, kinds(run), remedies(run)) == EXPECTED[name], done.stderr
    assert "stand-in" in done.stderr
    if done.returncode == 0:
        assert run["verified"] and run["model"]
        assert " finished, " in taorun("runs").stdout


def test_the_default_scenario_resumes_from_its_checkpoint(taorun):
    done = taorun("demo")
    assert [done.stdout.count(f"Epoch {epoch}/3") for epoch in (1, 2, 3)] == [1, 2, 1]
    assert "more scenarios" in done.stderr


def test_a_demo_that_gave_up_can_be_resumed(taorun):
    assert taorun("--max-attempts", "1", "demo", "dali_oom").returncode == 3
    done = taorun("resume", "--max-attempts", "3")
    assert done.returncode == 0, done.stderr


def test_a_hook_finds_the_basic_tools(taorun, tmp_path):
    taorun("--on-event", f"cat > $(dirname {tmp_path}/x)/event", "demo")
    assert json.loads((tmp_path / "event").read_text())["event"] == "success"


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_job_fails_for_as_long_as_its_settings_stay(tmp_path, name):
    argv, env = SCENARIOS[name].prepare(tmp_path)
    attempts = len(EXPECTED[name][1])
    assert {subprocess.run(argv, env=env, capture_output=True).returncode for _ in range(attempts)} == {255}
