"""Runs a command on a stage as a person would: on a terminal, with nothing supervising it."""

import os
import time
from typing import NamedTuple

import pexpect

PATIENCE = 30


class Ran(NamedTuple):
    status: int | None  # None after a signal
    output: str


def start(stage, words, **variables):
    environment = os.environ | stage.env | variables
    return pexpect.spawn(words[0], words[1:], env=environment, encoding="utf-8", timeout=PATIENCE)


def finish(child):
    child.expect(pexpect.EOF)
    child.wait()
    child.ptyproc.delayafterclose = 0
    child.close()
    return Ran(child.exitstatus, child.before)


def run(stage, words, **variables):
    return finish(start(stage, words, **variables))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
