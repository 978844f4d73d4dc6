"""`--detach`: the run goes on without the shell that started it."""

import os
import sys
from collections.abc import Callable

from taorun.errors import UsageError
from taorun.record.journal import Journal


def detach(supervise: Callable[[Callable[[Journal], None]], int]) -> int:
    """Returns once the run is recorded, so that its id works at once. A refusal still reaches the user."""
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        with os.fdopen(reader, errors="replace") as pipe:
            run_id, _, refusal = pipe.read().partition("\n")
        if not run_id:
            raise UsageError(refusal or "the detached supervisor ended before it started the job")
        print(run_id)
        print(f"taorun: detached; see taorun logs -f {run_id}, or taorun cancel {run_id}", file=sys.stderr)
        return 0

    os.close(reader)
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(nowhere, fd)

    def report_id(journal: Journal) -> None:
        if not journal.is_on_disk:
            raise UsageError(
                f"--detach needs a record, and {journal.folder} cannot be written; set TAORUN_HOME"
            )
        os.write(writer, journal.run.id.encode())
        os.close(writer)

    try:
        return supervise(report_id)
    except UsageError as error:
        os.write(writer, f"\n{error}".encode(errors="replace"))
        return 2
