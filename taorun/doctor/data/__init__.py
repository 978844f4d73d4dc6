"""Reads a job's data as TAO will. Each format has a module; tao/layouts.toml says where the data is."""

from collections.abc import Callable

from taorun.doctor.data import class_folders, coco, coco_records, kitti, masks, text_labels
from taorun.doctor.data.reading import Reading, Track, untracked
from taorun.doctor.sources import sources_of
from taorun.tao.job import Job
from taorun.tao.layouts import Format, layout_of

_READERS: dict[Format, Callable[[Reading], None]] = {
    "kitti": kitti.read,
    "coco": coco.read,
    "coco_records": coco_records.read,
    "class_folders": class_folders.read,
    "masks": masks.read,
    "plates": text_labels.read_plates,
    "words": text_labels.read_words,
    "tasks": text_labels.read_tasks,
}


def read_data(job: Job, *, is_full: bool = False, track: Track = untracked) -> Reading | None:
    """What the job's data holds, and what is wrong with it. None where its spec names none that is known."""
    layout = layout_of(job.network)
    if layout is None or not (sources_of(job, layout.training) or sources_of(job, layout.validation)):
        return None
    reading = Reading(job, layout, is_full, track)
    _READERS[layout.format](reading)
    return reading
