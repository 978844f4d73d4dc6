"""Every command that the README shows, run as a new user would: in a copy of the project."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.packaging.tools import ROOT, run
from tests.standin.machine import Machine
from tests.standin.scripts import write_executable
from tests.standin.stage import Stage

pytestmark = pytest.mark.packaging


def test_every_command(tmp_path):
    day, demo, tests, install = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    clone, tools = tmp_path / "clone", tmp_path / "bin"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # this Python, and uv

    def shell(script, **variables):
        return run("bash", "-eo", "pipefail", "-c", script, cwd=clone, **{"PATH": path} | variables)

    assert "finished on attempt 2" in shell(demo).stderr
    # The whole suite is what CI runs beside this; here it has only to be found and to start.
    assert " passed" in shell(tests, PYTEST_ADDOPTS="tests/test_options.py").stdout
    shell(install, UV_TOOL_DIR=tmp_path / "tools", UV_TOOL_BIN_DIR=tools)

    with Stage(tmp_path / "stage", Machine(max_batch=8)) as stage:
        experiment = stage.write_experiment("yolo_v4_tiny")
        env = stage.env | {"PATH": f"{tools}:{stage.env['PATH']}", "KEY": "a-long-model-key"}
        write_executable(clone / "flow.sh", f"tao model {shlex.join(stage.write_experiment('ssd').words)}\n")
        day = day.replace("SPEC", experiment.spec).replace("RESULTS", experiment.results)
        before, during, after = re.split(r"^# \w.*\n", day, flags=re.M)[1:]
        doctor, short_run = before.splitlines()
        job, of_release_5, *others = during.splitlines()

        # The stand-in's data are no images, which is an error.
        assert "ok       spec" in shell(f"{doctor.partition('#')[0]} || [ $? = 1 ]", **env).stdout
        assert "trains at batch 8" in shell(short_run.replace(" try", " try --find-batch"), **env).stdout
        assert "dino train" in shell(of_release_5.replace("taorun", "taorun --dry-run"), **env).stdout
        assert "finished 1 step" in shell("\n".join([job, *others, "taorun logs -f"]), **env).stderr
        printed = shell(after, **env).stdout
    assert all(
        each in printed for each in ("finished, mAP", "16->8", "unfair", f"{experiment.results}/weights/")
    )
    assert "<svg" in (clone / "night.html").read_text()
