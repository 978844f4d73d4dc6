"""Records that no test could wait for, written event by event, and `taorun report` on them."""

import json
import math
import os
import subprocess
from datetime import datetime, timedelta, timezone

import msgspec

from taorun.journal.file import JOURNAL
from taorun.journal.store import Store
from taorun.journal.sweep import Ranking
from tests.user import PATIENCE, TAORUN

HOUR = 3600
BATCH = {"remedy": "batch", "setting": "train.batch_size", "old": 16, "new": 8, "changes_results": True}
DALI = {"remedy": "dali", "setting": "dataset.use_dali", "old": True, "new": False, "changes_results": False}
# Each part would act in HTML, SVG, a template, matplotlib's math or Markdown.
MARKUP = "</script></svg></pre><img src=x onerror=alert(1)> $\\frac{$ {{7*7}} ``` *a*|b \"'&amp;"
_START = datetime(2025, 3, 1, 22, tzinfo=timezone.utc)


class Record:
    def __init__(self, run_id="7f3a9c21", **fields):
        self.id, self.folder, self.now, self._attempts = run_id, Store().folder(run_id), 0, 0
        self.folder.mkdir(parents=True)
        self.write("run_started", **{"network": "ssd", "command": ["tao", "ssd", "train"]} | fields)

    def write(self, event, **fields):
        time = f"{_START + timedelta(seconds=self.now):%Y-%m-%dT%H:%M:%S.%fZ}"
        with (self.folder / JOURNAL).open("a") as journal:
            print(json.dumps({"event": event, "time": time, **fields}), file=journal)
        return self

    def start(self, *changes, log="", spec="batch_size: 16\n", **fields):
        self._attempts += 1
        names = {"log": f"{self._attempts}.log", "spec": f"{self._attempts}.yaml"}
        (self.folder / names["log"]).write_text(log)
        (self.folder / names["spec"]).write_text(spec)
        return self.write("attempt_started", number=self._attempts, changes=changes, **names, **fields)

    def train(self, seconds=HOUR, samples=20, scores=(0.2, 0.5), name="mAP"):
        for step in range(samples):
            self.now += seconds / samples
            loss = 0.5 + 9 / (1 + self.now / HOUR) + 0.2 * math.sin(self.now)
            self.write("sampled", epoch=1, loss=loss, gpu_mib=8000 + step * 37 % 500)
            for value in scores[step * len(scores) // samples : (step + 1) * len(scores) // samples]:
                self.write("scored", name=name, value=value, epoch=1, higher_is_better="loss" not in name)
        return self

    def epochs(self, *scores, first=1, name="mAP"):
        """An epoch of ten steps for each score. The loss is one over its number."""
        for epoch, value in enumerate(scores, first):
            self.now += 60
            self.write("epoch_ended", epoch=epoch, loss=1 / epoch, step=epoch * 10)
            self.write("scored", name=name, value=value, epoch=epoch, higher_is_better="loss" not in name)
        return self

    def fail(self, text="CUDA out of memory", **fields):
        cause = {"kind": "gpu_oom", "cause": "the GPU ran out of memory", "advice": "Lower the batch size."}
        evidence = [{"line": 212, "text": text}]
        return self.write("attempt_ended", outcome="failed", evidence=evidence, **cause | fields)

    def finish(self, **fields):
        self.write("attempt_ended", outcome="succeeded", epoch=80, epochs=80)
        return self.end("succeeded", **{"verified": True, "model": "/results/model.hdf5"} | fields)

    def end(self, outcome, **fields):
        return self.write("run_ended", outcome=outcome, **fields)

    def read(self):
        return Store().read(self.id)


def run_full_of(text):
    """Has the text wherever a log, a spec or the user has a say."""
    record = Record(name=text, network=text, command=["tao", text])
    record.write("machine_seen", machine={"gpus": [text], "driver": text}).write("note", text=text)
    record.start(log=f"log {text}\n", spec=f"old: {text}\n").train(name=text).fail(f"evidence {text}")
    record.start(BATCH | {"setting": "a", "old": 1, "new": text}, spec=f"new: {text}\n")
    return record.train(seconds=9 * HOUR, name=text).finish(warning=text, model=text)


def sweep_of(*trials, **fields):
    """A ranking. A trial is its number, its values and its metric, and any other fields."""
    rows = [
        {"outcome": "succeeded", "number": number, "values": values, "metric": metric}
        | {"rank": None if metric is None else rank}
        | dict(*others)
        for rank, (number, values, metric, *others) in enumerate(trials, 1)
    ]
    usual = {
        "id": "5eed",
        "name": "",
        "command": ["ssd", "train"],
        "started": f"{_START:%Y-%m-%dT%H:%M:%S.%fZ}",
    }
    usual |= {
        "outcome": "succeeded",
        "exit_status": 0,
        "reason": None,
        "metric": "mAP",
        "higher_is_better": True,
    }
    return msgspec.convert(usual | {"keys": [*rows[0]["values"]], "trials": rows} | fields, Ranking)


def report(*words, cwd, command=TAORUN, **env):
    return subprocess.run(
        [*command, "report", *map(str, words)],
        cwd=cwd,
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )
