"""One container, known by its id, through the `docker` command."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_TIMEOUT = 60


class Container(NamedTuple):
    id: str
    client: Sequence[str]  # `docker`, perhaps behind `sudo -n`
    env: Mapping[str, str] = {}

    def is_running(self) -> bool | None:
        """None where the engine does not say."""
        return self._state("Running")

    def is_paused(self) -> bool:
        return self._state("Paused") is True

    def process_count(self) -> int:
        """0 where it has stopped, or the engine does not say."""
        heading, *rows = self._run("top", self.id).splitlines() or [""]
        return len(rows) if "PID" in heading else 0

    def was_asked_to_stop(self) -> bool:
        """`docker stop` begins with a signal, which the engine keeps among its recent events."""
        window = ("--since", "1", "--until", f"{time.time():.6f}")
        filters = ("--filter", f"container={self.id}", "--filter", "event=kill")
        return f"container kill {self.id}" in self._run("events", *window, *filters)

    def end(self, *, at_once: bool = False) -> bool | None:
        """Whether it has stopped; None where the engine does not say."""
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
        try:
            done = subprocess.run(
                [*self.client, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, **self.env},
                timeout=_TIMEOUT,
                # A second Ctrl-C must not end the very command that is ending the container. But sudo
                # remembers a password by terminal, so it keeps ours.
                start_new_session=self.client[0] != "sudo",
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return done.stdout.decode(errors="replace")
