"""Lets a run clean up under a caller that would kill it first.

Interrupting a notebook sends `!taorun` a Ctrl-C, and SIGKILL half a second later: too soon for a container.
"""

import os
from collections.abc import Callable

from taorun.host.signals import Signals


def under_jupyter() -> bool:
    return "JPY_PARENT_PID" in os.environ


def behind_a_shield(supervise: Callable[[], int]) -> int:
    """Forks. This process only passes signals on, and may die; the other supervises, and outlives it."""
    from taorun.supervisor.apart import CANCELLED, follow_lifeline

    lifeline, held_end = os.pipe()
    pid = os.fork()
    if not pid:
        os.close(held_end)
        os.setsid()
        follow_lifeline(lifeline)
        return supervise()
    with Signals() as signals:
        has_passed_on = False
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if signals.cancelled_by and not has_passed_on:
                has_passed_on = True
                os.kill(pid, signals.cancelled_by)
                os.write(held_end, CANCELLED)
            signals.wait(1, [])
            signals.take()
    status = os.waitstatus_to_exitcode(ended[1])
    return 128 - status if status < 0 else status
