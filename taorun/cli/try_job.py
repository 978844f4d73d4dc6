"""`taorun try`: a few real steps of a job, and the search for its largest batch."""

import argparse
import signal
from collections.abc import Sequence
from functools import partial

from taorun.cli.common import Parser, split_flags
from taorun.config import Given, resolve_options
from taorun.errors import UsageError
from taorun.host.worker import Send
from taorun.supervisor.background import run_in_child
from taorun.supervisor.request import RunRequest


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("try")
    parser.add_json()
    parser.add_argument(
        "--find-batch", action="store_true", help="find the largest batch size that fits in GPU memory"
    )
    parser.add_argument(
        "COMMAND", nargs=argparse.REMAINDER, help="the training, such as ssd train -e SPEC -r RESULTS"
    )
    arguments, more, typed = split_flags(parser, words)
    if not typed:
        parser.error("give a training, as in taorun try ssd train -e SPEC -r RESULTS")
    if "detach" in {**given, **more}:
        raise UsageError("try takes a few minutes, and runs in the foreground; leave out --detach")
    request = RunRequest(tuple(typed), resolve_options({**given, **more}))
    # In a child, so that even a kill -9 leaves no container and no scratch folder.
    return run_in_child(partial(_try, request, arguments.find_batch, arguments.json))


def _try(request: RunRequest, finds_batch: bool, as_json: bool, send: Send) -> None:
    try:
        from taorun.cli.try_output import try_and_tell  # no other command needs NumPy and Pillow

        send(try_and_tell(request, finds_batch=finds_batch, as_json=as_json))
    except KeyboardInterrupt:  # before the first start
        send(128 + signal.SIGINT)
