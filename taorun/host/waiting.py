"""Waits on descriptors. `select.select` fails on any above 1023, as under a caller with many open files."""

import select
from collections.abc import Collection


def wait_until_ready(readers: Collection[int], writers: Collection[int], seconds: float) -> set[int]:
    """Those that can be read or written, or have been closed, once there is one or the time is over."""
    poll = select.poll()
    for fd in readers:
        poll.register(fd, select.POLLIN)
    for fd in writers:
        poll.register(fd, select.POLLOUT)
    return {fd for fd, _ in poll.poll(seconds * 1000)}
