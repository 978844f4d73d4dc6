"""The morning after: what a night left, judged from the disk, the engine and the process table."""

import json
import math
from dataclasses import dataclass, field, fields

from tests.overnight.desk import KEY
from tests.standin import checkpoints
from tests.standin.networks import NETWORKS

_OWN_TRACEBACK = 'taorun/__main__.py", line'


@dataclass
class Harm:
    """Each list is a counter, and its entries say what was counted."""

    orphans: list[str] = field(default_factory=list)
    unreadable_journals: list[str] = field(default_factory=list)
    changed_user_files: list[str] = field(default_factory=list)
    false_successes: list[str] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)

    def found(self):
        return {each.name: entries for each in fields(self) if (entries := getattr(self, each.name))}


class Audit:
    """Made once the experiment is written: all that is in the workspace by then is the user's."""

    def __init__(self, desk, epochs):
        self._desk, self._epochs = desk, epochs
        self._contents, self._may_be_set_aside = {}, set()
        self._protect([desk.stage.workspace, desk.stage.mounts_file])

    def protect_checkpoints(self):
        """Those that training has saved so far become the user's too. A diverged one may be moved aside."""
        trained = {path: saved for path, saved in self._checkpoints() if saved.step}
        self._may_be_set_aside |= {path for path, saved in trained.items() if not math.isfinite(saved.loss)}
        self._protect(trained)

    def harm(self, commands):
        """`commands` are the `taorun` commands that were given, each with its exit status and errors."""
        runs, unreadable = self._read_records()
        trainings = [each for each in commands if "cancel" not in each.args]
        claims = ["exit status 0" for each in trainings if each.returncode == 0]
        claims += [f"the record of {run['id']}" for run in runs if run["outcome"] == "succeeded"]
        models = [self._desk.results / run["model"] for run in runs if run["model"]]
        has_finished = any(self._is_final(saved) for _, saved in self._checkpoints())
        return Harm(
            orphans=self._desk.leftovers(),
            unreadable_journals=unreadable,
            changed_user_files=[str(path) for path in self._contents if not self._is_kept(path)],
            false_successes=[
                *([] if has_finished else claims),
                *(f"the model {path}" for path in models if not self._is_final(_load(path))),
            ],
            crashes=[each.stderr[-600:] for each in commands if _crashed(each)],
        )

    def _protect(self, paths):
        for path in paths:
            for file in [path, *path.rglob("*")]:
                if file.is_file():
                    self._contents.setdefault(file, file.read_bytes())

    def _is_kept(self, path):
        places = [path]
        if path in self._may_be_set_aside:
            places += self._desk.results.glob(f"set-aside-*/**/{path.name}")
        return any(each.is_file() and each.read_bytes() == self._contents[path] for each in places)

    def _checkpoints(self):
        """The whole ones. Not a `model.hdf5`, which is also written after a crash."""
        template = NETWORKS[self._desk.experiment.network].checkpoint
        pattern = template.replace("{arch}", "*").partition("{")[0].replace(".epoch-", ".*-") + "*"
        loaded = ((path, _load(path)) for path in self._desk.results.rglob(pattern))
        return [(path, saved) for path, saved in loaded if saved]

    def _is_final(self, saved):
        return saved is not None and saved.epoch >= self._epochs and math.isfinite(saved.loss)

    def _read_records(self):
        runs = self._desk.runs()
        listed = {run["id"] for run in runs}
        journals = self._desk.journals()
        return runs, [str(path) for path in journals if path.parent.name not in listed or not _parses(path)]


def _load(path):
    try:
        return checkpoints.load(path, KEY)
    except (OSError, ValueError):
        return None


def _parses(journal):
    try:
        return all("event" in json.loads(line) for line in journal.read_bytes().splitlines())
    except ValueError:
        return False


def _crashed(command):
    """Until it has loaded, taorun answers Ctrl-C as any Python program does."""
    return _OWN_TRACEBACK in command.stderr and not command.stderr.endswith("KeyboardInterrupt\n")
