"""Fresh environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.tools import ROOT, UV, run


@pytest.fixture(scope="session")
def distributions(tmp_path_factory):
    """The wheel is built from the sdist, so a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder, ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture
def environment(tmp_path):
    """Makes one, and gives its Python."""

    def make(version=None):
        run(*UV, "venv", "--python", _find_python(version) if version else sys.executable, tmp_path / "env")
        return tmp_path / "env" / "bin" / "python"

    return make


@pytest.fixture
def find_python():
    return _find_python


def _find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        if candidate and subprocess.run([candidate, "-V"], capture_output=True).returncode == 0:
            return candidate
    pytest.skip(f"Python {version} is not installed")
