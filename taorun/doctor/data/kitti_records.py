"""TFRecords of KITTI labels. Those for DALI hold the images too, and each has an index beside it."""

import io
import posixpath
from collections.abc import Iterator, Mapping

from taorun.doctor.classes import class_mapping
from taorun.doctor.data.boxes import count_box, drop_occluded, drops_occluded
from taorun.doctor.data.images import image_size
from taorun.doctor.data.reading import STOPS_AT_START, Reading
from taorun.doctor.data.shards import examples_in, find_shards, require_records
from taorun.doctor.settings import Setting
from taorun.doctor.sources import Source
from taorun.doctor.tfrecords import Example
from taorun.survey import Box, Sample, Split

_FOLD = "dataset_config.validation_fold"
_CORNERS = [f"target/coordinates_{corner}" for corner in ("x1", "y1", "x2", "y2")]
_CROPPED = 1.1  # KITTI's own images differ by a few pixels


def read_records(reading: Reading, split: Split, source: Source) -> None:
    assert source.records
    shards, mapping = find_shards(reading, split, source.records), class_mapping(reading.job)
    for part, its_shards in _by_fold(reading, split, source.records, shards):
        if reading.layout.loader == "detectnet" and its_shards:
            _check_first_shard(reading, part, its_shards)
        for shard in reading.track(part, its_shards):
            if reading.layout.loader == "dali":
                _read_with_images(reading, part, shard, sorted({each.lower() for each in mapping.values()}))
            else:
                _read_beside_images(reading, part, shard, source, mapping)
        require_records(reading, part, source.records)


def _by_fold(
    reading: Reading, split: Split, pattern: Setting, shards: list[str]
) -> list[tuple[Split, list[str]]]:
    fold = reading.job.count(_FOLD)
    if fold is None or reading.layout.loader == "dali" or split.name != "training":
        return [(split, shards)]
    validation, name = reading.survey.validation, f"fold-{fold:03d}-of-"
    held_out = [each for each in shards if name in each]
    validation.is_whole &= split.is_whole
    if shards and len(held_out) in (0, len(shards)):
        split.is_sound = validation.is_sound = False
        fault = f"{_FOLD} is {fold}, and {pattern} matches {'only' if held_out else 'no'} files of that fold"
        fix = "match every fold, as with PREFIX-fold*, and write 0 after a random split"
        reading.problems.add("error", fault, STOPS_AT_START, fix)
    return [(split, [each for each in shards if name not in each]), (validation, held_out)]


def _check_first_shard(reading: Reading, split: Split, shards: list[str]) -> None:
    """TAO looks into the first that the folder lists, to learn what the records hold."""
    if not reading.files.size(shards[0]) and any(map(reading.files.size, shards)):
        fix = "remove the empty shards, or convert again with a num_shards below the number of images"
        reading.error(split, f"{reading.files.shown(shards[0])} is empty", STOPS_AT_START, fix)


def _read_beside_images(
    reading: Reading, split: Split, shard: str, source: Source, mapping: Mapping[str, str]
) -> None:
    folder, extension = (
        reading.folder(split, source.images),
        reading.job.text("dataset_config.image_extension"),
    )
    for example, place in examples_in(reading, split, shard):
        if not example.has("target/object_class"):
            return _of_another_network(reading, split, shard)
        size = _frame_size(example)
        boxes = tuple(_surviving_boxes(reading, split, example, place, mapping, size))
        split.most_boxes = max(split.most_boxes, len(example.contents("target/object_class")))
        _check_cropping(reading, size, place)
        name = f"{''.join(example.texts('frame/id')[:1])}.{(extension or '').lstrip('.')}"
        if folder is None or extension is None or not _has_image(reading, split, source, folder, name):
            split.images += 1
        elif opened := reading.count_image(split, f"{folder}/{name}"):
            reading.keep(split, Sample(name, reading.files.on_host(f"{folder}/{name}"), opened, boxes))
    return None


def _surviving_boxes(
    reading: Reading,
    split: Split,
    example: Example,
    place: str,
    mapping: Mapping[str, str],
    size: tuple[float, float] | None,
) -> Iterator[Box]:
    names = example.texts("target/object_class")
    occlusions = example.numbers("target/occlusion") or [0] * len(names)
    for name, occlusion, *corners in zip(names, occlusions, *map(example.numbers, _CORNERS), strict=False):
        if name not in mapping:
            split.count_unmapped(name, place)
        elif occlusion and drops_occluded(reading, split):
            drop_occluded(reading, split, place)
        elif count_box(reading, split, box := Box(mapping[name], *corners), size, place):
            yield box


def _has_image(reading: Reading, split: Split, source: Source, folder: str, name: str) -> bool:
    files = reading.files
    if files.exists(f"{folder}/{name}") or files.is_link(f"{folder}/{name}"):
        return True
    stem, parent = posixpath.splitext(name)[0], posixpath.dirname(folder)
    other = next((each for each in ("png", "jpg", "jpeg") if files.exists(f"{folder}/{stem}.{each}")), None)
    if files.exists(f"{parent}/{name}"):
        fix = f"write {parent} for {source.images}: the records already name the image folder"
    elif other:
        fix = f'write "{other}" for dataset_config.image_extension'
    else:
        fix = f"give {source.images} the conversion's root_directory_path, or convert again"
    fault = f"the records name {files.shown(f'{folder}/{name}')}, which is not there"
    reading.error(split, fault, "TAO stops when it reaches that image", fix)
    return False


def _check_cropping(reading: Reading, size: tuple[float, float] | None, place: str) -> None:
    job, block = reading.job, "augmentation_config.preprocessing"
    width, height = (job.count(f"{block}.output_image_{side}") for side in ("width", "height"))
    if not (size and width and height) or (size[0] <= width * _CROPPED and size[1] <= height * _CROPPED):
        return
    if not any(job.value(f"{block}.{key}") for key in ("enable_auto_resize", "crop_right", "scale_width")):
        fault = f"{place} is of an image of {size[0]:g} x {size[1]:g}"
        result = f"TAO crops such images to {width} x {height}, and does not scale them"
        reading.problems.add("warning", fault, result, f"add {block}.enable_auto_resize: true")


def _read_with_images(reading: Reading, split: Split, shard: str, classes: list[str]) -> None:
    before = split.images
    for example, place in examples_in(reading, split, shard):
        if not example.has("target/object_class_id"):
            return _of_another_network(reading, split, shard)
        size = _frame_size(example) or (1, 1)
        boxes = tuple(_numbered_boxes(reading, split, example, place, classes, size))
        is_sampled = reading.is_sampled(split)
        split.images += 1
        for content in example.contents("frame/encoded")[:is_sampled]:
            split.opened += 1
            with reading.guard(split):
                name = "".join(example.texts("frame/id")[:1])
                reading.keep(split, Sample(name, content, image_size(io.BytesIO(content), place), boxes))
    return _check_index(reading, split, shard, split.images - before)


def _numbered_boxes(
    reading: Reading,
    split: Split,
    example: Example,
    place: str,
    classes: list[str],
    size: tuple[float, float],
) -> Iterator[Box]:
    """The conversion has numbered its own classes, sorted, from 1, and given boxes in fractions."""
    numbers = example.numbers("target/object_class_id")
    for number, *corners in zip(numbers, *map(example.numbers, _CORNERS), strict=False):
        if not 1 <= number <= len(classes):
            fault = (
                f"{place} has class number {number:g}, and target_class_mapping gives {len(classes)} classes"
            )
            fix = "use the same target_class_mapping in the conversion and in training"
            reading.error(split, fault, "TAO would train on the wrong classes", fix, "classes")
            continue
        box = Box(
            classes[int(number) - 1], *(value * side for value, side in zip(corners, size * 2, strict=True))
        )
        if count_box(reading, split, box, size, place):
            yield box


def _check_index(reading: Reading, split: Split, shard: str, records: int) -> None:
    files, index = reading.files, index_of(shard)
    convert = f"remove the idx- files, and run {reading.job.network.name} dataset_convert again"
    if not files.exists(index):
        reading.problems.add(
            "error", f"{files.shown(shard)} has no index {posixpath.basename(index)}", STOPS_AT_START, convert
        )
        return
    with reading.guard(split):
        lines = files.text(index, most_mb=500).splitlines()
        end = sum(int(word) for word in "".join(lines[-1:]).split() if word.isdecimal())
        if (len(lines), end) != (records, files.size(shard)) and split.is_sound:
            fault = f"{files.shown(index)} is the index of an earlier conversion"
            reading.problems.add("error", fault, "DALI would read the records at the wrong places", convert)


def index_of(shard: str) -> str:
    folder, name = posixpath.split(shard)
    return posixpath.join(folder, f"idx-{name}")


def _of_another_network(reading: Reading, split: Split, shard: str) -> None:
    split.is_sound, name = False, reading.job.network.name
    fault = f"{reading.files.shown(shard)} was converted for another network"
    reading.problems.add("error", fault, STOPS_AT_START, f"make the records with {name} dataset_convert")


def _frame_size(example: Example) -> tuple[float, float] | None:
    sides = [*example.numbers("frame/width")[:1], *example.numbers("frame/height")[:1]]
    return (sides[0], sides[1]) if len(sides) == 2 and all(sides) else None
