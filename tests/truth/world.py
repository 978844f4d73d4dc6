"""Results folders in memory and a trainer that writes to them, with the truth about every file."""

from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from taorun.tao.disk import Disk, Entry

EPOCHS = 4
WHOLE = 1000
CHECKPOINTS = {
    "ssd": "weights/ssd_a_epoch_{:03}.hdf5",
    "yolo_v4": "weights/yolov4_a_epoch_{:03}.hdf5",
    "detectnet_v2": "model.epoch-{}.ckzip",
    "mask_rcnn": "model.epoch-{}.tlt",
}


@dataclass(frozen=True)
class File:
    writer: str
    epoch: int
    written_ns: int
    batch: int | None = None
    is_sound: bool = True
    size: int = WHOLE


@dataclass
class Training:
    """What a job really did."""

    loaded: File | None
    epochs: list[int]
    overwritten: dict[str, File]


class World(Disk):
    def __init__(self):
        self.files, self.clock, self._ticks = {}, 10**15, count()

    def entries(self, root, subfolders, is_wanted):
        names = {str(PurePosixPath(path).relative_to(root)): file for path, file in self.under(root).items()}
        return [
            Entry(name, file.size, file.written_ns)
            for name, file in sorted(names.items())
            if name.rpartition("/")[0] in subfolders and is_wanted(name)
        ]

    def under(self, folder):
        return {path: file for path, file in self.files.items() if path.startswith(f"{folder}/")}

    def write(self, path, writer, epoch, **facts):
        """Returns the file that was there."""
        old = self.files.get(path)
        self.files[path] = File(writer, epoch, self.clock + next(self._ticks), **facts)
        return old

    def train(self, job, writer, *, epochs=EPOCHS, last_is_nan=False):
        """Trains as that network would, for at most so many epochs."""
        loaded, done = self._load(job)
        training = Training(loaded, list(range(done + 1, EPOCHS + 1))[:epochs], {})
        name = job.network.name
        for epoch in training.epochs:
            is_sound = (loaded is None or loaded.is_sound) and not (
                last_is_nan and epoch == training.epochs[-1]
            )
            paths = [f"{job.results}/{CHECKPOINTS[name].format(epoch)}"]
            paths += [paths[0].replace(".ckzip", ".hdf5")] * (name == "detectnet_v2")
            for path in paths:
                if old := self.write(path, writer, epoch, batch=job.plan.batch, is_sound=is_sound):
                    training.overwritten[path] = old
        if name == "detectnet_v2":  # however it ends
            path, reached = f"{job.results}/weights/model.hdf5", max([done, *training.epochs])
            if old := self.write(path, writer, reached, is_sound=not last_is_nan):
                training.overwritten[path] = old
        return training

    def _load(self, job):
        """The file that the job starts from, and how many epochs it takes to be done."""
        network = job.network
        if network.resumes_by_itself:
            paths = [
                f"{job.results}/{CHECKPOINTS[network.name].format(epoch)}" for epoch in range(EPOCHS, 0, -1)
            ]
            if newest := next(filter(None, map(self.files.get, paths)), None):
                return newest, newest.epoch * job.plan.batch // newest.batch  # it restores the step
        elif (named := job.text(network.resume)) and (
            not network.resume_epoch or job.count(network.resume_epoch)
        ):
            return self.files[named], self.files[named].epoch
        weights = job.text(network.weights)
        return self.files[weights] if weights else None, 0
