"""What a Slurm job does on its node: supervise one trial, and hand it back when Slurm wants the node.

Queued jobs hold `NodeJob` pickled, so its module and its attributes must stay.
"""

import json
import os
import signal
import time
from contextlib import closing
from functools import partial

import msgspec
from submitit.helpers import DelayedSubmission

from taorun.host.worker import Send, Worker
from taorun.journal.sweep import Trial
from taorun.sweeps.ledger import read_old_settings
from taorun.sweeps.trial import SharedSettings, run_trial

# submitit pickles its jobs to files, so the shared settings, which hold the key, travel in the environment.
SHARED_VARIABLE = "TAORUN_SWEEP_ORDER"
_TIME_FOR_REQUEUE_SIGNAL = 3.0


def pack(shared: SharedSettings) -> str:
    return json.dumps(msgspec.to_builtins(shared))


def unpack(text: str) -> SharedSettings:
    return (
        msgspec.convert(json.loads(text), SharedSettings) if text.startswith("{") else read_old_settings(text)
    )


class NodeJob:
    """A job for submitit, which calls `checkpoint` on the signal before the time limit or pre-emption."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._process: Worker | None = None
        self._is_cancelled = False

    def __call__(self) -> str | None:
        """Runs the trial. Returns why the supervisor refused or broke down, if it did."""
        shared = unpack(os.environ.pop(SHARED_VARIABLE))
        signal.signal(signal.SIGTERM, lambda *_: self._cancel())  # submitit would ignore scancel
        self._process = Worker(partial(_run_on_node, shared, self._trial))
        with closing(self._process) as process:
            if self._is_cancelled:
                process.cancel()
            while not process.has_ended:
                time.sleep(0.2)
            if self._is_cancelled:  # pre-emption sends SIGTERM too, ahead of that signal
                time.sleep(_TIME_FOR_REQUEUE_SIGNAL)
            return next(map(str, process.messages()), None)

    def checkpoint(self) -> DelayedSubmission:
        """Cancels the trial, and asks for a requeue. Its record and checkpoints let it go on."""
        self._cancel()
        while self._process and not self._process.has_ended:
            time.sleep(0.2)
        return DelayedSubmission(NodeJob(self._trial))

    def _cancel(self) -> None:
        if self._process and not self._is_cancelled:
            self._process.cancel()
        self._is_cancelled = True


def _run_on_node(shared: SharedSettings, trial: Trial, send: Send) -> None:
    # Slurm sends submitit's signal to every process of the job. Ignored here, it is ignored by TAO too.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    run_trial(shared, trial, None, send)
