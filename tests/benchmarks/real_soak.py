"""The soak on the real container: python -m tests.benchmarks.real_soak [--runs 50] [--seed N]

The real classification_tf1 trains through the real launcher, and takes a blow at a random instant. A run that
it ends is then resumed. Exits 1 if any did harm; such a run's folder is kept.
"""

import argparse
import hashlib
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil

from tests.benchmarks.soak import tabulate
from tests.overnight.faults import workers
from tests.real_tao.experiment import KEY, TIMEOUT, LaunchedExperiment
from tests.user import files_under

HARMS = ("orphans", "false successes", "lost checkpoints", "keys on record", "unfinished after resume")
BLOWS = (
    *(f"{name} taorun" for name in ("SIGINT", "SIGTERM", "SIGKILL")),
    *(f"{name} trainer" for name in ("SIGINT", "SIGTERM", "SIGKILL")),
    "SIGKILL launcher",
    "stop container",
    "kill container",
)
EPOCHS = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first run")
    parser.add_argument("--jobs", type=int, default=2, help="runs at once")
    options = parser.parse_args()

    began, numbers = time.monotonic(), range(options.first, options.first + options.runs)
    with workers(options.jobs) as pool:
        landed, statuses, harms = zip(*pool.map(partial(one_run, options.seed), numbers), strict=True)
    print(f"{options.runs} runs with seed {options.seed}, in {time.monotonic() - began:.0f} s")
    tabulate("blows", landed)
    tabulate("exit statuses", (", then ".join(map(str, each)) for each in statuses))
    counts = Counter(name for harm in harms for name, found in harm.items() for _ in found)
    print("\nharm", *(f"{counts[name]:6}  {name}" for name in HARMS), sep="\n")
    return int(bool(counts))


def one_run(seed, number):
    luck, folder = random.Random(f"{seed}/{number}"), Path(tempfile.mkdtemp(prefix=f"real-soak-{number}-"))
    blow, flaw = BLOWS[number % len(BLOWS)], luck.choice(["none", "run_out_of_memory", "turn_nan"])
    with closing(LaunchedExperiment(folder, "classification_tf1", "5.5.1")) as experiment:
        if flaw != "none":
            getattr(experiment, flaw)(luck.randint(2, EPOCHS))
        (folder / "tmp").mkdir()
        experiment.env |= {"TMPDIR": str(folder / "tmp"), "TAORUN_RETRY_DELAY": "0"}
        taorun = experiment.start(f"exec taorun {experiment.command}")
        has_landed = _strike(experiment, taorun, blow, luck)
        statuses = [taorun.wait(TIMEOUT)]
        before = _checkpoints(experiment)
        if statuses[0] != 0:
            statuses.append(experiment.start("taorun resume").wait(TIMEOUT))
        harm = _audit(experiment, statuses, before, flaw)
    if any(harm.values()):
        print(f"run {number} ({flaw}, {blow}), kept in {folder}: {statuses} {harm}", flush=True)
    else:
        shutil.rmtree(folder)
    return blow if has_landed else "came too late", statuses, harm


def _strike(experiment, taorun, blow, luck):
    """Counts from a milestone, so that blows spread over start-up, steps and saves on any machine."""
    steps, awaited = experiment.work / "steps", luck.choice([0, 0, *range(1, 2 * EPOCHS + 1)])
    while taorun.poll() is None and not (
        any(experiment.records.glob("runs/*/attempt-1"))
        and len(steps.read_text().splitlines() if steps.exists() else ()) >= awaited
    ):
        time.sleep(0.02)
    time.sleep(luck.uniform(0, 1.5 if awaited else 10))
    while taorun.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if _land(experiment, taorun, *blow.split()):
                return True
        time.sleep(0.05)
    return False


def _land(experiment, taorun, action, target):
    if target == "container":
        words = ["stop", "-t", "1"] if action == "stop" else ["kill"]
        running = experiment.containers()
        return running and subprocess.run(["docker", *words, *running], capture_output=True).returncode == 0
    if target == "trainer":
        found = [
            each for each in _processes(experiment) if re.match(r"\S*python\S* \S*train\.py", _line(each))
        ]
    else:
        found = (
            [taorun]
            if target == "taorun"
            else [each for each in taorun.children() if "bin/tao" in _line(each)]
        )
    for process in found[:1]:
        process.send_signal(getattr(signal, action))
    return bool(found)


def _audit(experiment, statuses, before, flaw):
    run, steps, now = experiment.show(), experiment.take_steps(), _checkpoints(experiment)
    harm = {name: [] for name in HARMS}
    # A blow may cut one short. Whole ones are of one size, to within a percent.
    whole = 0.99 * max((size for size, _ in now.values()), default=0)
    before = {path: file for path, file in before.items() if file[0] >= whole}
    harm["orphans"] = [
        *experiment.containers(),
        *_processes(experiment),
        *(experiment.folder / "tmp").iterdir(),
    ]
    harm["keys on record"] = [
        path for path, data in files_under(experiment.records).items() if KEY.encode() in data
    ]
    harm["lost checkpoints"] = [path for path, file in before.items() if file not in now.values()]
    # With no NaN to go back from, a resume must take up the newest checkpoint that there was.
    if flaw == "none" and before and len(run["attempts"]) > 1:
        newest, taken = max(path.name for path in before), Path(run["attempts"][1]["resumed_from"] or "").name
        harm["lost checkpoints"] += [newest] * (taken < newest)
    if statuses[-1] != 0:
        harm["unfinished after resume"].append(run["reason"])
    elif not (
        steps and max(step["epoch"] for step in steps) == EPOCHS and _is_finished_model(experiment, run)
    ):
        harm["false successes"].append(run["model"])
    return harm


def _is_finished_model(experiment, run):
    """TAO itself loads the one at the typed path, which the run names too, and finds a finite loss."""
    typed = experiment.results / "weights" / f"resnet_{EPOCHS:03}.tlt"
    if not (run["model"] and typed.exists() and typed.read_bytes() == Path(run["model"]).read_bytes()):
        return False
    data = experiment.data / "folders" / "val"
    with experiment.spec.open("a") as spec:
        spec.write(f'eval_config {{ model_path: "{experiment.inside(typed)}" eval_dataset_path: "{data}" ')
        spec.write("top_k: 1 batch_size: 4 n_workers: 1 }")
    evaluate = f'taorun classification_tf1 evaluate -e {experiment.inside(experiment.spec)} -k "$KEY"'
    return experiment.start(evaluate).wait(TIMEOUT) == 0 and bool(re.search(r"Loss: \d", experiment.output))


def _checkpoints(experiment):
    """The size and the digest of each."""
    paths = experiment.results.rglob("*.tlt")
    return {path: (path.stat().st_size, hashlib.sha256(path.read_bytes()).digest()) for path in paths}


def _processes(experiment):
    """Those with this experiment's folder in their environment, in its container or on the host."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            env = process.environ()
            found += [process] * (str(experiment.folder) in (env.get("HOME"), env.get("EXPERIMENT")))
    return found


def _line(process):
    return " ".join(process.cmdline())


if __name__ == "__main__":
    sys.exit(main())
