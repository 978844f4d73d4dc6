"""`taorun show`."""

import sys
from collections.abc import Sequence

from taorun.cli.common import Parser, print_json
from taorun.options import Given
from taorun.record.run import Run
from taorun.record.store import Store
from taorun.record.summary import story


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("show")
    parser.add_json()
    parser.add_run()
    arguments = parser.parse_args(words)
    run = Store().find(arguments.run)
    leftovers = leftovers_of(run)
    if arguments.json:
        print_json({**run.to_json(), "still_running": leftovers})
    else:
        print(story(run))
    warn_of(run, leftovers)
    return 0


def leftovers_of(run: Run) -> list[str]:
    if run.outcome in ("running", "succeeded"):
        return []
    from taorun.supervisor.leftovers import find_leftovers

    return find_leftovers(run)


def warn_of(run: Run, leftovers: list[str]) -> None:
    if leftovers:
        sys.stdout.flush()
        print(
            f"taorun: still running: {', '.join(leftovers)}; taorun cancel {run.id} ends that",
            file=sys.stderr,
        )
