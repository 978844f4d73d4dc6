"""Jobs that are written for one test: `ssd` with a few lines of Python."""

import textwrap

JOB = ("ssd", "train", "-e", "spec.txt", "-r", "out")
_HELPERS = """
import pathlib
flags = dict(zip(sys.argv[2::2], sys.argv[3::2]))
first = int(flags.get("--initial_epoch", 1))
def checkpoint(epoch):
    path = pathlib.Path(flags["-r"], "weights", f"ssd_a_epoch_00{epoch}.hdf5")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
def train(last=3):
    for epoch in range(first, last + 1):
        step(epoch, 3)
        checkpoint(epoch).write_text("weights")
def done(): say("Training finished successfully.\\n")
def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass
"""


def write_job(user, python, network="ssd"):
    """It has `train` up to an epoch, `checkpoint` for its path, `done` to say so, and `work` for the CPU."""
    user.write_program(network, _HELPERS + textwrap.dedent(python))
