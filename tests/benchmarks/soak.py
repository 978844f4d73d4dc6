"""Many nights of injected faults: python -m tests.benchmarks.soak [--runs 200] [--seed N]

Exits 1 if any did harm. Such a night's folder is kept, and `--first NUMBER --runs 1` draws it again.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import fields
from functools import partial
from pathlib import Path

from tests.overnight.audit import Harm
from tests.overnight.faults import Morning, draw, live_through, workers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first night")
    parser.add_argument("--jobs", type=int, default=3, help="nights at once")
    options = parser.parse_args()

    began, numbers = time.monotonic(), range(options.first, options.first + options.runs)
    with workers(options.jobs) as pool:
        mornings = list(pool.map(partial(one_night, options.seed), numbers))

    print(f"{options.runs} runs with seed {options.seed}, in {time.monotonic() - began:.0f} s")
    tabulate("blows that landed", (f"{blow.action} {blow.target}" for m in mornings for blow in m.landed))
    tabulate("exit statuses", (", then ".join(map(str, morning.exit_statuses)) for morning in mornings))
    print("\nharm")
    for counter in fields(Harm):
        count = sum(len(morning.harm.get(counter.name, ())) for morning in mornings)
        print(f"{count:6}  {counter.name.replace('_', ' ')}")
    return int(any(morning.harm for morning in mornings))


def one_night(seed, number):
    night, folder = draw(seed, number), Path(tempfile.mkdtemp(prefix=f"soak-{number}-"))
    try:
        morning = live_through(night, folder)
    except subprocess.TimeoutExpired as error:
        morning = Morning({"crashes": [str(error)]}, [], [])
    if morning.harm:
        print(f"night {number}, kept in {folder}\n  {night}\n  {morning}", flush=True)
    else:
        shutil.rmtree(folder)
    return morning


def tabulate(title, items):
    print(f"\n{title}")
    for item, count in Counter(items).most_common():
        print(f"{count:6}  {item}")


if __name__ == "__main__":
    sys.exit(main())
