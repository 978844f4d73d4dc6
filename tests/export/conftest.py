import os

import pytest

from taorun.cli import report

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before any test imports mlflow


@pytest.fixture(autouse=True)
def _own_folder_and_variables(monkeypatch, tmp_path):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    before = dict(os.environ)
    for name in before:
        if name.startswith("MLFLOW_") and name != "MLFLOW_DISABLE_TELEMETRY":
            del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def export(capsys):
    """`taorun report` within this process, so that the libraries are imported only once."""

    def export(*words):
        assert report.main([*map(str, words)], {}) == 0
        return capsys.readouterr()

    return export
