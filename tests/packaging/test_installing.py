import sys

import pytest

from taorun.files import read_toml
from tests.packaging.tools import ROOT, UV, run

pytestmark = pytest.mark.packaging
FINISHED = "finished on attempt 2"
EXTRAS = {
    "mlflow": "mlflow",
    "tensorboard": "tensorboard",
    "notify": "apprise",
    "report": "matplotlib",
    "search": "optuna",
    "slurm": "submitit",
}
# Every library, and every way in which taorun starts a process, is at work in these.
BRIEF_SUITE = [
    "tests/supervised/test_first_reports.py::test_out_of_memory_is_recorded_as_the_contract_says",
    "tests/supervised/test_gpu_watching.py::test_a_retry_waits_for_memory_to_come_back",
    "tests/supervised/test_gpu_watching.py::test_the_jobs_own_gpu_is_sampled_with_who_else_is_on_it[container]",
    "tests/supervised/test_relay.py::test_keys_and_window_size_pass_through",
    "tests/api/test_python.py::test_a_run_is_what_show_describes",
    "tests/test_notify.py::test_a_retry_and_the_success_are_told_with_cause_and_change",
    "tests/diagnose/test_kinds.py",
    "tests/tao/test_settings.py",
    "tests/test_options.py",
]


@pytest.fixture(params=["wheel", "sdist", "git"])
def source(request, distributions):
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}" if request.param == "git" else distributions[request.param]


def test_pip(source, environment):
    python = environment()
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source)
    assert FINISHED in run(python.with_name("taorun"), "demo").stderr
    assert FINISHED in run(python, "-m", "taorun", "demo").stderr


def test_uv_tool(source, tmp_path):
    folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    run(*UV, "tool", "install", "--python", sys.executable, source, **folders)
    assert FINISHED in run(tmp_path / "bin" / "taorun", "demo").stderr


def test_with_the_newest_launcher_and_every_extra(distributions, environment):
    python = environment()
    everything = f"{distributions['wheel']}[{','.join(EXTRAS)}]"
    run(*UV, "pip", "install", "--python", python, everything, "nvidia-tao>=6.26.3")
    run(*UV, "pip", "check", "--python", python)
    run(python, "-c", f"import {', '.join(EXTRAS.values())}")
    assert FINISHED in run(python, "-m", "taorun", "demo").stderr


def test_the_oldest_python_with_the_lowest_versions(distributions, environment):
    python, project = environment("3.10"), read_toml(ROOT / "pyproject.toml")["project"]
    floors = [*project["dependencies"], *project["optional-dependencies"]["notify"]]
    pass_the_brief_suite(python, distributions["wheel"], *(each.replace(">=", "==") for each in floors))


def test_the_newest_python(distributions, environment):
    pass_the_brief_suite(environment("3.15"), f"{distributions['wheel']}[notify]")


def pass_the_brief_suite(python, *requirements):
    run(*UV, "pip", "install", "--python", python, *requirements, "pytest", "hypothesis")
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *BRIEF_SUITE, cwd=ROOT)
