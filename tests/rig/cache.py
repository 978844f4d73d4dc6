"""Things that the tests install or build on first use, kept in ~/.cache/taorun-tests."""

import fcntl
import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "taorun-tests"


def built(name, ingredients, build):
    """The folder that `build(folder)` filled, once for these ingredients, however many tests ask at once."""
    digest = hashlib.sha256(repr((ingredients, str(CACHE))).encode()).hexdigest()[:8]
    folder = CACHE / f"{name}-{digest}"
    with locked(folder.name):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
    return folder


@contextmanager
def locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def unavailable(reason):
    """Skips the test, except in CI, where a skip would go unnoticed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
