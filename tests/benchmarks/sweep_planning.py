"""How long `taorun sweep --dry-run` takes to check and list a grid, against Optuna's GridSampler.

python -m tests.benchmarks.sweep_planning
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.bench import report
from tests.standin.stage import Stage
from tests.sweeps.sweeping import write_sweep
from tests.user import User

ROUNDS = 5
GRID = {"batch_size": [*range(1, 101)], "learning_rate": [step / 1e4 for step in range(1, 101)]}
# Only builds the grid: asking for its trials takes time that grows with the square of their number.
PEER = f"import optuna; optuna.create_study(sampler=optuna.samplers.GridSampler({GRID}))"


def fastest(work):
    def once():
        began = time.perf_counter()
        assert work().returncode == 0
        return time.perf_counter() - began

    return min(once() for _ in range(ROUNDS))


def main():
    with tempfile.TemporaryDirectory() as folder, Stage(Path(folder, "stage"), way_in="container") as stage:
        user = User(stage)
        path = write_sweep(user, "[grid]\n" + "".join(f"{key} = {values}\n" for key, values in GRID.items()))
        assert len(user.run("sweep", "--dry-run", path).stdout.splitlines()) == 10_000
        ours = fastest(lambda: user.run("sweep", "--dry-run", path))
        peers = fastest(lambda: subprocess.run([sys.executable, "-c", PEER], capture_output=True))
    report("planning 10,000 trials, against Optuna's grid", ours, peers, "s")


if __name__ == "__main__":
    main()
