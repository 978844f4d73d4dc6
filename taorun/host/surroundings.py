"""What a command needs to know of this machine before it can be parsed."""

import os
import subprocess
from pathlib import Path
from typing import Literal


def working_folder() -> str:
    try:
        return str(Path.cwd())
    except OSError:  # it has been removed; absolute paths still work
        return "/"


def ask_grammar(launcher: str) -> Literal["flat", "grouped"] | None:
    """Which grammar the installed launcher speaks, going by the headings of its help."""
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
