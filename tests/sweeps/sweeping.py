"""What the sweep tests share."""

import json
import shlex
import time
from pathlib import Path

from tests.user import PATIENCE

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
KEY = "s3cr3t-model-key"


def write_sweep(user, tables, network="yolo_v4", *, before=(), after=(), **recipe):
    """Writes an experiment of one epoch and a sweep file for it."""
    experiment = user.stage.write_experiment(network, **{"epochs": 1} | recipe)
    command = shlex.join([*before, *experiment.words, *after])
    path = user.stage.folder / "sweep.toml"
    path.write_text(f"command = {json.dumps(command)}\n{tables}\n")
    return path


def sweep(user, *words):
    """The finished process, and its standings."""
    ended = user.run("sweep", "--json", *words)
    assert ended.stdout, ended.stderr
    return ended, json.loads(ended.stdout)


def by_number(standings, field):
    return [trial[field] for trial in sorted(standings["trials"], key=lambda trial: trial["number"])]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def checkpoints(user, folder="*"):
    return sorted(user.stage.workspace.glob(f"*/results/{folder}/weights/*epoch*"))


def install_apptainer(user):
    """Knows `exec`, `--nv` and `--bind`, and shows the job nothing but its binds."""
    user.write_program(
        "apptainer",
        f"""
        import json
        words, mounts = sys.argv[2:], []
        while words[0].startswith("-"):
            if words.pop(0) == "--bind":
                mounts.append(words.pop(0).split(":"))
        os.environ["STANDIN_VIEW"] = json.dumps({{"mounts": mounts, "root": "{user.stage.folder}/image"}})
        os.execvp(words[1], words[1:])
        """,
    )
