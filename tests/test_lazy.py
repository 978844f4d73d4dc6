"""What a start does not wait for."""

import re
import sys

import pytest

from taorun.lazy import lazy_pattern, lean_imports

NOT_BEFORE_THE_JOB = {"asyncio", "psutil", "re2", "rich", "ssl", "taorun.diagnose.scanner", "yaml", "zipfile"}
TELL_WHAT_IS_LOADED = """
import sys
sys.addaudithook(lambda event, _: event == "os.forkpty" and print(*sys.modules, flush=True))
"""


def test_the_job_starts_before_the_heavy_imports(user_with, tmp_path):
    user = user_with("container")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(TELL_WHAT_IS_LOADED)
    (tmp_path / "site" / "rich.py").touch()  # the launcher's environment has it
    user.env["PYTHONPATH"] = str(tmp_path / "site")
    user.write_program("net", "")
    done = user.run("net", "train")
    loaded = set(done.stdout.decode().split())
    assert (done.returncode, "structlog" in loaded, loaded & NOT_BEFORE_THE_JOB) == (0, True, set())


@pytest.mark.parametrize("library", ["psutil", "re2"])
def test_a_broken_install_leaves_no_job_running_unwatched(user_with, tmp_path, library):
    user = user_with("container")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / f"{library}.py").write_text("raise ImportError('built for another machine')")
    user.write_program("net", "time.sleep(600)")
    working, user.env = user.env, user.env | {"PYTHONPATH": str(tmp_path / "site")}
    done = user.run("net", "train")
    user.env = working
    assert (done.returncode, "built for another machine" in done.stderr) == (1, True)
    assert user.show()["still_running"] == []


@pytest.fixture
def write_library(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "heavy.py").write_text("value = 1")
    yield (tmp_path / "library.py").write_text
    for name in ("heavy", "library"):
        sys.modules.pop(name, None)


def test_a_postponed_module_is_imported_on_use(write_library):
    write_library("import heavy")
    with lean_imports(postponed=["heavy"], absent=[]):
        import library
    assert "heavy" not in sys.modules
    assert library.heavy.value == 1


def test_a_library_may_use_it_at_once(write_library):
    write_library("from heavy import value")
    with lean_imports(postponed=["heavy"], absent=[]):
        import library
    assert library.value == sys.modules["heavy"].value == 1


def test_a_module_is_absent_only_within_the_block_and_only_if_not_loaded(write_library):
    with pytest.raises(ImportError), lean_imports(postponed=[], absent=["heavy"]):
        import heavy
    import heavy

    with lean_imports(postponed=[], absent=["heavy"]):
        assert sys.modules["heavy"] is heavy
    assert sys.modules["heavy"] is heavy


def test_a_pattern_is_compiled_on_use_with_its_flags():
    broken = lazy_pattern("(")
    assert lazy_pattern(b"a+", re.IGNORECASE).sub(b"-", b"bAab") == b"b-b"
    with pytest.raises(re.error):
        broken.search("")
