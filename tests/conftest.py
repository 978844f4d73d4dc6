import compileall
import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

import taorun
from tests.rig import preloaded
from tests.standin.machine import Machine
from tests.standin.stage import Stage
from tests.user import User

# They start the most processes for what they show. CI runs them; the README's command stays short.
SLOW = (
    *("api/test_notebook", "overnight/test_faults", "overnight/test_other_shell", "report/test_browser"),
    *("report/test_command", "scripts/test_models", "scripts/test_skip_finished", "spec/test_properties"),
    *("supervised/test_docker_exec", "sweeps/test_examples", "sweeps/test_gpus", "test_examples_overnight"),
    *("cli/test_demo", "released/test_records", "sweeps/test_grid", "export/test_mlflow"),
    *("scripts/test_report", "scripts/test_stopping", "sweeps/test_search"),
)
pytest_plugins = ["tests.rig.browser"]

# Started with `&`, the tests would pass ignored signals on to taorun, which would go on ignoring them.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, each of the thousands of starts would compile taorun anew."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(taorun.__file__).parent, quiet=2)


def pytest_itemcollected(item):
    if item.nodeid.startswith(tuple(f"tests/{name}.py" for name in SLOW)):
        item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def _preloaded_taorun():
    """Started within a test, it would carry that test's folder, and be taken for one of its orphans."""
    preloaded.start()


@pytest.fixture(autouse=True)
def _none_of_the_developers_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("TAORUN_", "TAO_", "NCCL_", "TF_", "CUDA_VISIBLE", "LAUNCHER_MOUNTS")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("CI_PROJECT_DIR", raising=False)
    monkeypatch.setenv("TAORUN_HOME", str(tmp_path / "records"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # The stand-in's data are no images; tests/checks has real ones.
    monkeypatch.setenv("TAORUN_SKIP_CHECKS", "1")


@pytest.fixture
def user_of():
    """Puts a user at a stage, which is closed after the test."""
    with ExitStack() as stages:
        yield lambda stage: User(stages.enter_context(stage))


@pytest.fixture
def user_with(user_of, tmp_path):
    """A user of the stand-in, on a machine with these traits."""
    return lambda way_in="launcher", **traits: user_of(Stage(tmp_path / "stage", Machine(**traits), way_in))
