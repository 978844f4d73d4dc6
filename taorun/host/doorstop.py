"""Holds a starting launcher's terminal open, should taorun be killed.

The hang-up would otherwise end the launcher, perhaps with its container running and the id not yet
written down. Nobody could then tell that container from somebody else's.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from taorun.host.child import Child
from taorun.host.processes import MARKER

# Its input ends only when taorun dies. It then stays until the id shows, for a minute at most.
_SCRIPT = """\
read -r _
tenths=0
while [ ! -s "$1" ] && [ $((tenths += 1)) -le 600 ] && kill -0 "$2"; do sleep 0.1; done
"""


@contextmanager
def doorstop(launcher: Child, id_file: Path, marker: str) -> Iterator[None]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, "taorun-doorstop", id_file, str(launcher.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=launcher.fds,
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath, MARKER: marker},
        start_new_session=True,  # a kill may be meant for taorun's whole group
    ) as process:
        try:
            yield
        finally:
            process.kill()
