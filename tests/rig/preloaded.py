"""Runs `taorun` in a fork of a process that has imported it already. Imports are half of a short test."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path

# A process reads these only as it starts.
_READ_AT_START = ("LD_", "PYTHON", "LC_", "LANG", "TZ")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["__main__", __name__, "taorun.cli", "structlog"])
START_VARIABLES = {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}


def start():
    forkserver.ensure_running()


def run_taorun(words, *, env, cwd, timeout):
    """Like `subprocess.run` with no input and captured bytes, which it uses where a fork would differ."""
    words = [str(word) for word in words]
    if _start_variables(env) != START_VARIABLES:
        command = [sys.executable, "-m", "taorun", *words]
        return subprocess.run(
            command, env=env, cwd=cwd, timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True
        )
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, "out"), Path(folder, "err")]
        process = _FORKS.Process(target=_main, args=(words, dict(env), cwd, streams))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"taorun has not ended after {timeout} s"
        finally:
            process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *map(Path.read_bytes, streams))


def _start_variables(env):
    handled = ("LD_LIBRARY_PATH",) if "TEST_NVML_FOLDER" in env else ()  # by `_main`
    return {name: env[name] for name in env if name.startswith(_READ_AT_START) and name not in handled}


def _main(words, env, cwd, streams):
    from taorun.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    if "TEST_NVML_FOLDER" in env:
        sys.modules["pynvml"].nvmlLib = ctypes.CDLL(f"{env['LD_LIBRARY_PATH']}/libnvidia-ml.so.1")
    for fd, path in enumerate([os.devnull, *streams]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), fd)
    sys.argv[1:] = words
    sys.exit(main())
