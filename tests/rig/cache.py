"""Things that the tests build on first use, kept in the checkout's .cache folder."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(__file__).resolve().parents[2] / ".cache"


def built(name, ingredients, build):
    """The folder that `build(folder)` filled, once for these ingredients, however many tests ask at once."""
    digest = hashlib.sha256(repr((ingredients, str(CACHE))).encode()).hexdigest()[:8]
    folder = CACHE / f"{name}-{digest}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
    return folder


def unavailable(reason):
    """Skips the test, except in CI, where a skip would go unnoticed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
