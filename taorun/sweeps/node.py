"""What a Slurm job does on its node: supervise one trial, and hand it back when Slurm wants the node."""

import base64
import os
import pickle
import signal
import time
from contextlib import closing
from functools import partial

from submitit.helpers import DelayedSubmission

from taorun.supervisor.apart import Apart, Tell
from taorun.sweeps.ledger import Trial
from taorun.sweeps.trial import Order, run_trial

# submitit pickles its jobs to files, so the order, which holds the key, travels in the environment.
ORDER_VARIABLE = "TAORUN_SWEEP_ORDER"
_TIME_FOR_REQUEUE_SIGNAL = 3.0


def pack(order: Order) -> str:
    return base64.b64encode(pickle.dumps(order)).decode()


class NodeJob:
    """submitit calls it, and calls `checkpoint` on the signal that precedes the time limit or pre-emption."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._process: Apart | None = None
        self._is_cancelled = False

    def __call__(self) -> str | None:
        """Returns why the supervisor refused or broke down, if it did."""
        order = pickle.loads(base64.b64decode(os.environ.pop(ORDER_VARIABLE)))
        signal.signal(signal.SIGTERM, lambda *_: self._cancel())  # submitit would ignore scancel
        self._process = Apart(partial(_run_on_node, order, self._trial))
        with closing(self._process) as process:
            if self._is_cancelled:
                process.cancel()
            while not process.has_ended:
                time.sleep(0.2)
            if self._is_cancelled:  # pre-emption sends SIGTERM too, ahead of that signal
                time.sleep(_TIME_FOR_REQUEUE_SIGNAL)
            return next(map(str, process.messages()), None)

    def checkpoint(self) -> DelayedSubmission:
        """The trial's record and TAO's checkpoints hold all that it needs to go on."""
        self._cancel()
        while self._process and not self._process.has_ended:
            time.sleep(0.2)
        return DelayedSubmission(NodeJob(self._trial))

    def _cancel(self) -> None:
        if self._process and not self._is_cancelled:
            self._process.cancel()
        self._is_cancelled = True


def _run_on_node(order: Order, trial: Trial, tell: Tell) -> None:
    # Slurm sends submitit's signal to every process of the job. Ignored here, it is ignored by TAO too.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    run_trial(order, trial, None, tell)
