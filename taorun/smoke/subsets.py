"""Small parts of a job's data, so that an epoch takes a few steps. Images are linked, and never copied."""

import csv
import math
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from taorun.doctor.data import coco
from taorun.doctor.data.class_folders import is_taken
from taorun.doctor.data.kitti import SUFFIXES
from taorun.doctor.data.kitti_records import index_of
from taorun.doctor.data.masks import below_root
from taorun.doctor.job_files import JobFiles
from taorun.doctor.settings import Setting
from taorun.doctor.sources import Source, sources_of
from taorun.doctor.tfrecords import records_in
from taorun.smoke.short_job import images_for
from taorun.survey import Survey
from taorun.tao.job import Job
from taorun.tao.layouts import Format, layout_of
from taorun.tao.settings import Edit

_Item = TypeVar("_Item")
_FOLD = re.compile(r"fold-\d+-of-")


@dataclass(frozen=True)
class _Part:
    """One source of a split, and where its subset goes."""

    job: Job
    files: JobFiles
    source: Source
    split: str
    size: int
    on_host: Path
    inside: str  # the same folder, as the job sees it

    def link(self, folder: str, names: Sequence[str], into: str = "") -> None:
        (self.on_host / into).mkdir(parents=True, exist_ok=True)
        for name in names:
            (self.on_host / into / name).symlink_to(posixpath.join(self.job.site.cwd or "/", folder, name))

    def edit(self, setting: Setting | None, name: str = "") -> Edit:
        assert setting
        path = posixpath.join(self.inside, name).rstrip("/")
        return self.job.edit(setting.name, [path] if isinstance(self.job.value(setting.name), list) else path)

    def write(self, setting: Setting | None, data: bytes) -> Edit:
        name = posixpath.basename(_path(setting))
        (self.on_host / name).write_bytes(data)
        return self.edit(setting, name)


def subset_edits(job: Job, survey: Survey | None, on_host: Path, inside: str) -> Iterator[Edit]:
    """Writes the subsets, and gives the edits that name them. Without a survey, the data stay whole."""
    layout, files = layout_of(job.network), JobFiles(job.site)
    if layout and layout.loader == "pytorch":
        yield from _own_class_list(job, files, inside)
    if not (layout and survey and all(split.is_whole and split.is_sound for split in survey.splits)):
        return
    if layout.format not in _WRITERS or all(
        each.images <= images_for(job, each.name) for each in survey.splits
    ):
        return
    for split in survey.splits:
        sources = sources_of(job, getattr(layout, split.name))
        for number, source in enumerate(sources):
            name = "data" if layout.loader == "segformer" else f"{split.name}-{number}"
            size = math.ceil(images_for(job, split.name) / len(sources))
            part = _Part(job, files, source, split.name, size, on_host / name, f"{inside}/{name}")
            part.on_host.mkdir(exist_ok=True)
            yield from _WRITERS[layout.format](part)


def _own_class_list(job: Job, files: JobFiles, inside: str) -> Iterator[Edit]:
    """classification_pyt writes classes.txt into its root folder, unless that has one."""
    if (root := job.text("dataset.root_dir")) and not files.exists(f"{root}/classes.txt"):
        yield job.edit("dataset.root_dir", inside)


def _labelled_images(part: _Part) -> Iterator[Edit]:
    if part.source.records:
        yield _records(part)
        return
    images, labels = _path(part.source.images), set(part.files.names(_path(part.source.labels)))
    names = [each for each in part.files.names(images) if each.endswith(SUFFIXES)]
    part.link(images, _spread([each for each in names if f"{Path(each).stem}.txt" in labels], part.size))
    yield part.edit(part.source.images)


def _records(part: _Part) -> Edit:
    """The first records of each fold, in one shard with the first one's name."""
    shards = sorted(part.files.matches(_path(part.source.records)), key=_fold_of)
    held_out = part.job.count("dataset_config.validation_fold") if part.split == "training" else None
    for fold, group in groupby(shards, _fold_of):
        first, *others = group
        is_validation = held_out is not None and fold == f"fold-{held_out:03d}-of-"
        size = images_for(part.job, "validation") if is_validation else part.size
        if records := list(islice(_raw_records(part.files, [first, *others]), size)):
            shard = part.on_host / f"subset-{posixpath.basename(first)}"
            shard.write_bytes(b"".join(records))
            starts = (sum(map(len, records[:index])) for index in range(len(records)))
            lines = (f"{start} {len(record)}\n" for start, record in zip(starts, records, strict=True))
            Path(index_of(str(shard))).write_text("".join(lines))
    return part.edit(part.source.records, "subset-*")


def _raw_records(files: JobFiles, shards: Sequence[str]) -> Iterator[bytes]:
    for shard in shards:
        with files.open(shard) as file:
            yield from (os.pread(file.fileno(), each.size, each.start) for each in records_in(file, shard))


def _fold_of(shard: str) -> str:
    return "".join(_FOLD.findall(posixpath.basename(shard))[:1])


def _coco(part: _Part) -> Iterator[Edit]:
    content = msgspec.json.decode(
        part.files.read(_path(part.source.labels), coco.MOST_MB), type=dict[str, msgspec.Raw]
    )
    annotations = msgspec.json.decode(content["annotations"], type=list[msgspec.Raw])
    owners = [
        each.image_id for each in msgspec.json.decode(content["annotations"], type=list[coco.Annotation])
    ]
    images: list[dict[str, Any]] = msgspec.json.decode(content["images"])
    annotated = set(owners)
    images = _spread([each for each in images if each["id"] in annotated], part.size)
    chosen = {each["id"] for each in images}
    kept = [each for each, owner in zip(annotations, owners, strict=True) if owner in chosen]
    yield part.write(
        part.source.labels, msgspec.json.encode({**content, "images": images, "annotations": kept})
    )


def _class_folders(part: _Part) -> Iterator[Edit]:
    root = _path(part.source.images)
    classes = [name for name in part.files.names(root) if part.files.is_folder(f"{root}/{name}")]
    images = {
        name: [each for each in part.files.names(f"{root}/{name}") if _is_taken(part, each)]
        for name in classes
    }
    total = sum(map(len, images.values()))
    for name, names in images.items():
        if names:  # rounded up, so that no class is lost and the whole is never too small
            part.link(f"{root}/{name}", _spread(names, math.ceil(part.size * len(names) / total)), name)
        else:  # they lie deeper
            part.link(root, [name])
    yield part.edit(part.source.images)


def _is_taken(part: _Part, name: str) -> bool:
    return is_taken(name, is_keras=part.job.network.framework != "pytorch")


def _masks(part: _Part) -> Iterator[Edit]:
    if part.source.labels:
        for setting, into in ((part.source.images, "images"), (part.source.labels, "masks")):
            part.link(_path(setting), _spread(sorted(part.files.names(_path(setting))), part.size), into)
            yield part.edit(setting, into)
        return
    source = below_root(part.job, part.split, part.source)
    for folder in map(_path, (source.images, source.labels)):
        into = posixpath.relpath(folder, _path(part.source.images))
        if not (part.on_host / into).exists():  # both splits may be one folder
            part.link(folder, _spread(sorted(part.files.names(folder)), part.size), into)
    yield part.edit(part.source.images)


def _words(part: _Part) -> Iterator[Edit]:
    lines = part.files.read(_path(part.source.labels), coco.MOST_MB).splitlines()
    yield part.write(part.source.labels, b"\n".join(_spread(lines, part.size)))


def _tasks(part: _Part) -> Iterator[Edit]:
    """With a row for each value of each task, since TAO counts those."""
    header, *lines = filter(None, part.files.text(_path(part.source.labels), coco.MOST_MB).split("\n"))
    rows = zip(lines, csv.reader(lines), strict=False)
    one_of_each = {cell: line for line, row in rows for cell in enumerate(row[1:])}
    kept = [header, *dict.fromkeys(one_of_each.values()), *_spread(lines, part.size)]
    yield part.write(part.source.labels, "\n".join(kept).encode())


def _spread(items: Sequence[_Item], count: int) -> list[_Item]:
    return list(items[:: max(len(items) // count, 1)][:count])


def _path(setting: Setting | None) -> str:
    return str(setting.value).rstrip("/") if setting else ""


# The spec of a network that reads COCO's records gives the length of an epoch itself.
_WRITERS: dict[Format, Callable[[_Part], Iterator[Edit]]] = {
    "kitti": _labelled_images,
    "plates": _labelled_images,
    "coco": _coco,
    "class_folders": _class_folders,
    "masks": _masks,
    "words": _words,
    "tasks": _tasks,
}
