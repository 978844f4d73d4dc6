"""The manual's way to run taorun inside an image whose own Python is too old for it."""

import json
import os
import re
import shlex
import subprocess

import pytest

from tests.packaging.tools import ROOT, find_conda, find_python, run
from tests.standin.scripts import write_executable
from tests.user import EPOCH

pytestmark = pytest.mark.packaging
JOB = "import json, os, sys; print(json.dumps([sys.version[:3], dict(os.environ)]))"
STEP = f"sys.stderr.write({EPOCH.format(1, 1)!r})"


def test_the_jobs_python_packages_and_variables_stay_its_own(tmp_path):
    olds = {version: python for version in ("3.6", "3.8") if (python := find_python(version))}
    if not olds:
        pytest.skip("needs Python 3.6 or 3.8")
    section = (ROOT / "docs" / "commands.md").read_text().partition("with an old Python")[2]
    recipe = re.search(r"```sh\n(.*?)```", section, re.S)[1].replace("/opt/taorun", f"{tmp_path}/taorun")
    create, install, _docker_run, inside = map(str.strip, recipe.splitlines())
    run(find_conda(), *shlex.split(create)[1:])
    run(*shlex.split(install), cwd=ROOT)
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages" / "psutil.py").write_text("print 'too old'")

    for version, python in olds.items():
        write_executable(tmp_path / "bin" / "ssd", f"#!{python}\n{JOB}\n{STEP}\n")
        env = {
            "PATH": f"{tmp_path}/bin:/usr/bin:/bin",
            "PYTHONPATH": f"{tmp_path}/packages",
            "PYTHONHOME": run(python, "-c", "import sys; print(sys.prefix)").stdout.strip(),
            "PYTHONCOERCECLOCALE": "0",
            "TAORUN_HOME": os.environ["TAORUN_HOME"],
            "TAORUN_ON_EVENT": f"cat > {tmp_path}/event-{version}",
        }
        words = shlex.split(inside.removesuffix("..."))
        done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        its_version, its_env = json.loads(done.stdout)
        assert its_env.pop("TAORUN_ATTEMPT_ID")
        assert (its_version, its_env) == (version, env)
        assert json.loads((tmp_path / f"event-{version}").read_text())["event"] == "success"
