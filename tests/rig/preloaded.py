"""Runs `taorun` in a fork of a process that has imported it already. Imports are half of a short test."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path

# A process reads these only as it starts.
_START_VARIABLES = ("LD_", "PYTHON", "LC_", "LANG", "TZ")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["__main__", __name__, "taorun.cli"])
_ENV_AT_START = dict(os.environ)


def start():
    forkserver.ensure_running()


def run_taorun(words, *, env, cwd, timeout):
    """Like `subprocess.run` with no input and captured bytes, which it uses where a fork would differ."""
    words = [str(word) for word in words]
    if _start_variables(env) != _start_variables(_ENV_AT_START):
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
    return {name: value for name, value in env.items() if name.startswith(_START_VARIABLES)}


def _main(words, env, cwd, streams):
    from taorun.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for fd, path in enumerate([os.devnull, *streams]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), fd)
    sys.argv[1:] = words
    sys.exit(main())
