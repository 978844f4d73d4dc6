"""KITTI data: folders of images and of label files, or TFRecords that were converted from those.

The loaders are "yolo", "dali" (ssd, dssd and retinanet) and "detectnet" (with faster_rcnn).
"""

import posixpath
from collections.abc import Iterator, Mapping

from taorun.doctor.classes import class_mapping
from taorun.doctor.data.boxes import count_box, drop_occluded, drops_occluded
from taorun.doctor.data.kitti_records import read_records
from taorun.doctor.data.reading import STOPS_THERE, Reading
from taorun.doctor.sources import Source
from taorun.survey import Box, Sample, Split

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif")
_OTHER_IMAGES = (*SUFFIXES, ".tif", ".tiff", ".webp", ".jfif", ".heic")
_FEWEST_FIELDS = 9
_LINE = "CLASS 0 0 0 LEFT TOP RIGHT BOTTOM 0 0 0 0 0 0 0"


def read(reading: Reading) -> None:
    mapping = {key.lower(): value.lower() for key, value in class_mapping(reading.job).items()}
    for split, source in reading.sources():
        with reading.guard(split):
            if source.records:
                read_records(reading, split, source)
            else:
                _read_folders(reading, split, source, mapping)


def labelled_images(reading: Reading, split: Split, source: Source) -> list[tuple[str, str]]:
    """The images that TAO takes from a folder, each with its label file."""
    images, labels = reading.folder(split, source.images), reading.folder(split, source.labels)
    if images is None or labels is None:
        return []
    label_names, pairs, candidates = set(reading.files.names(labels)), [], 0
    shown = reading.files.shown
    has_labels = any(name.endswith(".txt") for name in label_names)
    for name in sorted(reading.files.names(images)):
        stem, suffix = posixpath.splitext(name)
        if suffix in SUFFIXES and f"{stem}.txt" in label_names:
            pairs.append((f"{images}/{name}", f"{labels}/{stem}.txt"))
        elif suffix.lower() not in _OTHER_IMAGES or name.startswith("."):
            continue
        elif suffix not in SUFFIXES:
            fault = f"{shown(f'{images}/{name}')} ends in {suffix}"
            fix = "rename or convert them"
            reading.problems.skip_image(
                split, fault, f"TAO takes only {' '.join(SUFFIXES)}, in lower case", fix
            )
        elif has_labels:
            fault = f"{shown(f'{images}/{name}')} has no {stem}.txt in {shown(labels)}"
            fix = "add the labels; an image without objects needs an empty label file"
            reading.problems.skip_image(split, fault, "TAO skips an image without a label", fix)
        candidates += 1
    if not candidates:
        reading.no_images(split, images, source.images)
    elif not has_labels:
        fault = f"{shown(labels)} ({source.labels}) holds no .txt file"
        reading.error(split, fault, "TAO skips every image", "name the folder that holds the labels")
    return pairs


def _read_folders(reading: Reading, split: Split, source: Source, mapping: Mapping[str, str]) -> None:
    for image, label in reading.track(split, labelled_images(reading, split, source)):
        size = reading.count_image(split, image)
        with reading.guard(split):
            boxes = tuple(_surviving_boxes(reading, split, label, mapping, size))
            if size:
                reading.keep(
                    split, Sample(posixpath.basename(image), reading.files.on_host(image), size, boxes)
                )


def _surviving_boxes(
    reading: Reading, split: Split, label: str, mapping: Mapping[str, str], size: tuple[int, int] | None
) -> Iterator[Box]:
    problems, shown = reading.problems, reading.files.shown(label)
    for number, line in enumerate(reading.files.text(label, most_mb=10).split("\n"), 1):
        fields, place = line.split(), f"{shown}:{number}"
        if fields in ([], ["\ufeff"]):
            continue
        name = fields[0].lower()
        if len(fields) < _FEWEST_FIELDS:
            guess = ", as YOLO's own format has" if len(fields) == 5 else ""
            fault = f"{place} has {len(fields)} fields{guess}, where KITTI has 15"
            problems.skip_box(split, fault, "TAO skips such lines", f"write each as {_LINE}, in pixels")
        elif name.startswith("\ufeff") and name[1:] in mapping:
            fault = f"{place} begins with a byte order mark"
            problems.skip_box(
                split, fault, "TAO drops each such file's first box", "save them as UTF-8 without a BOM"
            )
        elif name not in mapping and fields[1].isalpha():
            fault = f"{place} has a space in the name of its class"
            problems.skip_box(split, fault, "TAO drops such boxes", "write _ for it, in the mapping too")
        elif name not in mapping:
            split.count_unmapped(name, place)
        elif (numbers := _numbers(fields)) is None:
            fault = f"{place} has {' '.join(fields[1:8])[:80]} after its class"
            fix = f"write it as {_LINE}: the third field is a whole number, and a class has no spaces"
            reading.error(split, fault, STOPS_THERE, fix)
        elif numbers[0] and drops_occluded(reading, split):
            drop_occluded(reading, split, place)
        elif count_box(reading, split, box := Box(mapping[name], *numbers[1:]), size, place):
            yield box


def _numbers(fields: list[str]) -> tuple[int, float, float, float, float] | None:
    """The occlusion and the box, which are all that TAO reads."""
    try:
        return int(fields[2]), float(fields[4]), float(fields[5]), float(fields[6]), float(fields[7])
    except ValueError:
        return None
