"""A container that an engine runs for a job, and the files by which taorun learns of it."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from taorun.host.programs import ask

# Longer, and what the launcher is busy with is more likely an image pull than a container's start.
TIME_TO_SHOW_CONTAINER = 5.0
_TIMEOUT = 60


@dataclass(frozen=True)
class Container:
    """One container, known by its id."""

    id: str
    engine: Sequence[str]  # `docker`, perhaps behind `sudo -n`
    env: Mapping[str, str] = field(default_factory=dict)

    def is_running(self) -> bool | None:
        """Whether it runs, or None where the engine does not say."""
        return self._state("Running")

    def is_paused(self) -> bool:
        return self._state("Paused") is True

    def process_count(self) -> int:
        """The number of its processes: 0 where it has stopped, or the engine does not say."""
        heading, *rows = self._run("top", self.id).splitlines() or [""]
        return len(rows) if "PID" in heading else 0

    def was_asked_to_stop(self) -> bool:
        """Whether `docker stop` has begun. Its first signal is among the engine's recent events."""
        window = ("--since", "1", "--until", f"{time.time():.6f}")
        filters = ("--filter", f"container={self.id}", "--filter", "event=kill")
        return f"container kill {self.id}" in self._run("events", *window, *filters)

    def end(self, *, at_once: bool = False) -> bool | None:
        """Stops it, and returns whether it has stopped: None where the engine does not say."""
        for command in (["stop", "-t", "2"], ["kill"])[at_once:]:
            if self.is_running() is False:
                return True
            self._run(*command, self.id)
        running = self.is_running()
        return None if running is None else not running

    def remove(self) -> None:
        self._run("rm", "-f", self.id)

    def rename(self, name: str) -> None:
        self._run("rename", self.id, name)

    def _state(self, name: str) -> bool | None:
        answer = self._run("inspect", "-f", f"{{{{.State.{name}}}}}", self.id).strip().lower()
        if "no such object" in answer or "no such container" in answer:
            return False
        return {"true": True, "false": False}.get(answer.rpartition("\n")[2])

    def _run(self, *words: str) -> str:
        answer = ask([*self.engine, *words], env={**os.environ, **self.env}, timeout=_TIMEOUT)
        return answer.output if answer.status == 0 else answer.errors


class StateFiles:
    """Small files in an attempt's scratch folder, which an engine or a shim writes and taorun reads.

    They outlive a killed taorun, so that a later one can still find the container.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id_file = folder / "container"

    def expect_container(self) -> None:
        """Notes that a container will run for a while before its id is written."""
        (self.folder / "expected").touch()

    def awaits_container(self) -> bool:
        return os.path.lexists(self.folder / "expected") and self.container_id() is None

    def forbid_start(self) -> None:
        """Tells a shim that has not started the job yet to run nothing."""
        with suppress(OSError):
            (self.folder / "cancelled").touch()

    def container_id(self) -> str | None:
        found = re.search(r"\b[0-9a-f]{12,64}\b", _read(self.id_file))
        return found[0] if found else None

    def exec_has_returned(self) -> bool:
        """Whether the `docker exec` that named the container is over."""
        return os.path.lexists(self.folder / "returned")

    def exit_status(self) -> int | None:
        text = _read(self.folder / "status").strip()
        return int(text) if text.isdecimal() else None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
