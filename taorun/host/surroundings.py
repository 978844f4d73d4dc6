"""What a command needs to know of this machine before it can be parsed."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Literal


def working_folder() -> str:
    try:
        return str(Path.cwd())
    except OSError:  # it has been removed; absolute paths still work
        return "/"


def launcher_release(launcher: str) -> str | None:
    """From the files of its environment, since asking it takes longer than all the rest of a start."""
    program = Path(shutil.which(launcher) or launcher).resolve()
    installed = list(program.parent.parent.glob("lib/python*/*-packages/nvidia_t[al][ot]-*.dist-info"))
    return installed[0].stem.partition("-")[2] if len(installed) == 1 else None


def ask_grammar(launcher: str) -> Literal["flat", "grouped"] | None:
    """Which grammar the installed launcher speaks: by its release, or else by the headings of its help."""
    if (release := launcher_release(launcher)) and (major := release.partition(".")[0]).isdecimal():
        return "grouped" if int(major) >= 5 else "flat"
    try:
        answer = subprocess.run(
            [launcher, "--help"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "TAO_DOCKER_DISABLE": "1"},  # three times as fast
            timeout=30,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if b"task_groups:" in answer:
        return "grouped"
    return "flat" if b"tasks:" in answer else None
