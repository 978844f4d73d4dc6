"""Gets the job's exit status and its container's id past the launcher, which hides both.

The launcher finds `docker` (without Docker: the network's command) on PATH. A few lines of shell put
first on PATH run the real one and write down what they saw, so the user's command stays as typed.
"""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Longer, and what the launcher is busy with is more likely an image pull than a container's start.
TIME_TO_SHOW_CONTAINER = 5.0

_SHIM = """\
#!/bin/sh
folder={folder}
case $PATH in
    *"$folder/bin:"*) PATH=${{PATH%%"$folder/bin:"*}}${{PATH#*"$folder/bin:"}} ;;
    *) exit 127 ;;
esac
{preamble}
[ -e "$folder/cancelled" ] && exit 130
trap : INT
{program} "$@"
status=$?
[ "$1" = exec ] && : > "$folder/returned"
# A script may run other commands after the training, whose status must stand.
[ -e "$folder/trained" ] || echo $status > "$folder/status"
case " $* " in *" train "*) : > "$folder/trained" ;; esac
exit $status
"""
_DOCKER_PREAMBLE = """\
case $1 in
    exec) rm -f "$folder/returned"; echo "$2 $3" > "$folder/container" ;;
    run) shift; rm -f "$folder/returned" "$folder/container"; set -- run --cidfile "$folder/container" "$@" ;;
    *) exec docker "$@" ;;
esac"""


class Witness:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.id_file = folder / "container"

    def install(self, programs: Iterable[str], path: str) -> str:
        """Returns the PATH that puts the shims first."""
        shims = self._folder / "bin"
        shims.mkdir()
        for program in programs:
            if re.fullmatch(r"\w[\w.-]*", program):
                preamble = _DOCKER_PREAMBLE if program == "docker" else ""
                script = _SHIM.format(
                    folder=shlex.quote(str(self._folder)), preamble=preamble, program=program
                )
                (shims / program).write_bytes(os.fsencode(script))
                (shims / program).chmod(0o700)
        return f"{shims}{os.pathsep}{path}"

    def expect_container(self) -> None:
        """The launcher starts its container well before it names it."""
        (self._folder / "expected").touch()

    def awaits_container(self) -> bool:
        return os.path.lexists(self._folder / "expected") and self.container_id() is None

    def forbid_start(self) -> None:
        """A launcher that has not reached the job yet then stops its container, and runs nothing."""
        with suppress(OSError):
            (self._folder / "cancelled").touch()

    def container_id(self) -> str | None:
        found = re.search(r"\b[0-9a-f]{12,64}\b", _read(self.id_file))
        return found[0] if found else None

    def exec_has_returned(self) -> bool:
        """Whether the `docker exec` that named the container is over."""
        return os.path.lexists(self._folder / "returned")

    def exit_status(self) -> int | None:
        text = _read(self._folder / "status").strip()
        return int(text) if text.isdecimal() else None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
