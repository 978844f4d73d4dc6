"""TFRecords that were converted from COCO, for mask_rcnn and efficientdet. They hold their images."""

import io

from taorun.doctor.data import coco
from taorun.doctor.data.boxes import count_box
from taorun.doctor.data.images import image_size
from taorun.doctor.data.reading import STOPS_AT_START, Reading
from taorun.doctor.data.shards import examples_in, find_shards, require_records
from taorun.doctor.tfrecords import Example
from taorun.survey import Box, Sample, Split

_CORNERS = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]


def read(reading: Reading) -> None:
    for split, source in reading.sources():
        with reading.guard(split):
            if source.labels and (path := reading.path(split, source.labels)):
                coco.load(reading, split, path)
            if source.records:
                for shard in reading.track(split, find_shards(reading, split, source.records)):
                    _read_shard(reading, split, shard)
                require_records(reading, split, source.records)


def _read_shard(reading: Reading, split: Split, shard: str) -> None:
    for example, place in examples_in(reading, split, shard):
        if not (contents := example.contents("image/encoded")):
            fault = f"{reading.files.shown(shard)} was converted for another network"
            fix = f"make the records with {reading.job.network.name} dataset_convert"
            reading.error(split, fault, STOPS_AT_START, fix)
            return
        split.images += 1
        split.opened += 1
        with reading.guard(split):
            size = image_size(io.BytesIO(contents[0]), place)
            boxes = [
                box for box in _boxes(split, example, size) if count_box(reading, split, box, size, place)
            ]
            reading.keep(
                split, Sample("".join(example.texts("image/filename")), contents[0], size, tuple(boxes))
            )


def _boxes(split: Split, example: Example, size: tuple[int, int]) -> list[Box]:
    ids = [int(each) for each in example.numbers("image/object/class/label") if abs(each) < 1e9]
    names = example.texts("image/object/class/text") or [f"id {each}" for each in ids]
    split.note_ids(ids)
    split.ids |= dict(zip(ids, names, strict=False))
    return [
        Box(name, *(value * side for value, side in zip(corners, size * 2, strict=True)))
        for name, *corners in zip(names, *map(example.numbers, _CORNERS), strict=False)
    ]
