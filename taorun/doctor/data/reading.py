"""One pass over a job's data: what every format's reader has to hand."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from taorun.doctor.data.images import CutShortError, image_size
from taorun.doctor.data.problems import Problems
from taorun.doctor.job_files import JobFiles, UnreadableError
from taorun.doctor.settings import Setting
from taorun.doctor.sources import Source, sources_of
from taorun.survey import Sample, Split, Survey
from taorun.tao.job import Job
from taorun.tao.layouts import Layout

_Item = TypeVar("_Item")
Track = Callable[[Collection[Any], str], Iterable[Any]]  # shows the progress through some files
_ALL_OF_THE_FIRST, _ONE_IN = 500, 100
_MOST_SAMPLES, _MOST_WITH_CONTENT = 2000, 100
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
STOPS_AT_START, STOPS_THERE = "TAO stops at the start", "TAO stops when it reaches that file"


def untracked(items: Collection[Any], _title: str) -> Iterable[Any]:
    return items


class Reading:
    def __init__(self, job: Job, layout: Layout, is_full: bool, track: Track) -> None:
        self.job, self.layout, self._is_full, self._track = job, layout, is_full, track
        self.files, self.survey, self.problems = JobFiles(job.site), Survey(), Problems()

    def sources(self) -> Iterator[tuple[Split, Source]]:
        for split in self.survey.splits:
            for source in sources_of(self.job, getattr(self.layout, split.name)):
                yield split, source

    def track(self, split: Split, items: Collection[_Item]) -> Iterable[_Item]:
        return self._track(items, f"{split.name} data")

    def error(self, split: Split, fault: str, result: str, fix: str, check: str = "data") -> None:
        """A fault from which others of that split would only follow."""
        split.is_sound = False
        self.problems.add("error", fault, result, fix, check)

    @contextmanager
    def guard(self, split: Split) -> Iterator[None]:
        """Makes a finding of a file that cannot be read, and goes on after the block."""
        try:
            yield
        except UnreadableError as error:
            self.unreadable(split, error)

    def unreadable(self, split: Split, error: UnreadableError) -> None:
        if error.is_hidden:
            split.is_whole = False
            fix = "taorun try lets TAO itself read it"
            self.problems.add("unknown", str(error), "taorun has not checked it", fix)
        elif self.layout.loader == "unet":
            self.problems.add("warning", str(error), "TAO skips such files", "repair or remove it")
        else:
            self.error(split, str(error), STOPS_THERE, "repair the file, or remove it from the data set")

    def path(self, split: Split, setting: Setting | None) -> str | None:
        """A setting's path, if it is there. The check of paths tells of those that are not."""
        if setting and self.files.exists(str(setting.value)):
            return str(setting.value).rstrip("/") or "/"
        split.is_whole = False
        return None

    def folder(self, split: Split, setting: Setting | None) -> str | None:
        """Like `path`, for one that must be a folder."""
        path = self.path(split, setting)
        if path is None or self.files.is_folder(path):
            return path
        split.is_whole = False
        is_archive = path.lower().endswith(_ARCHIVES)
        fault = f"{path} ({setting}) is {'an archive' if is_archive else 'a file'}"
        fix = "unpack it, and name the folder" if is_archive else "name a folder"
        self.error(split, fault, "TAO needs a folder", fix)
        return None

    def no_images(self, split: Split, folder: str, setting: Setting | None) -> None:
        """The finding for a folder in which TAO finds no image. They are often one level down."""
        names = sorted(self.files.names(folder))
        below = [name for name in names[:100] if self.files.is_folder(posixpath.join(folder, name))]
        content = f"holds {names[0]}, but no image" if names else "is empty"
        fault = f"{self.files.shown(folder)} ({setting}) {content}"
        hint = f"; it has the folders {', '.join(below[:5])}" if below else ""
        self.error(
            split, fault, f"TAO would have no {split.name} images", f"name the folder that holds them{hint}"
        )

    def is_sampled(self, split: Split) -> bool:
        """Whether to open the image that the split is about to count."""
        return self._is_full or split.images < _ALL_OF_THE_FIRST or split.images % _ONE_IN == 0

    def count_image(self, split: Split, path: str, *, may_be_cut: bool = False) -> tuple[int, int] | None:
        """Counts and checks an image. Returns its size if it is one of those that are opened, and whole."""
        is_sampled = self.is_sampled(split)
        split.images += 1
        try:
            if not self.files.size(path):
                raise UnreadableError(self.files.shown(path), "is empty")
            if is_sampled:
                split.opened += 1
                with self.files.open(path) as file:
                    return image_size(file, self.files.shown(path))
        except CutShortError as error:
            if may_be_cut:
                self.problems.add("warning", str(error), "TAO fills the rest with grey", "copy it again")
            else:
                self.unreadable(split, error)
        except UnreadableError as error:
            self.unreadable(split, error)
        return None

    def keep(self, split: Split, sample: Sample) -> None:
        """Keeps an opened image, for the page and for the check of the anchors."""
        if len(split.samples) < (_MOST_WITH_CONTENT if isinstance(sample.image, bytes) else _MOST_SAMPLES):
            split.samples.append(sample)
