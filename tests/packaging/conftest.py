"""Fresh environments outside the checkout."""

import sys

import pytest

from tests.packaging.tools import ROOT, UV, find_conda, find_python, run


@pytest.fixture(scope="session")
def distributions(tmp_path_factory):
    """The wheel is built from the sdist, so a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder, ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture
def environment(tmp_path):
    """Makes one, and gives its Python. A version that is not installed comes from conda-forge."""

    def make(version=None):
        if base := find_python(version) if version else sys.executable:
            run(*UV, "venv", "--python", base, tmp_path / "env")
        else:
            run(
                find_conda(), "create", "-y", "-p", tmp_path / "env", "-c", "conda-forge", f"python={version}"
            )
        return tmp_path / "env" / "bin" / "python"

    return make
