"""Puts a question to a program."""

import os
import subprocess
from typing import NamedTuple

PATIENCE = 15


class Answer(NamedTuple):
    status: int | None  # None where it did not answer in time
    output: str = ""
    errors: str = ""

    @property
    def complaint(self) -> str:
        """The last line of its errors, where a traceback has its cause."""
        if self.status is None:
            return f"no answer in {PATIENCE} s"
        return self.errors.strip().rpartition("\n")[2][:300] or f"exit status {self.status}"


def ask(*words: str) -> Answer:
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "LANGUAGE": "en"},  # complaints are told apart by their words
            encoding="utf-8",
            errors="replace",
            timeout=PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return Answer(None)
    except OSError as error:
        return Answer(127, errors=f"{words[0]}: {error.strerror}")
    return Answer(done.returncode, done.stdout, done.stderr)
