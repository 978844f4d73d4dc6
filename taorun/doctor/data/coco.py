"""COCO's JSON, with a folder of images. The loader "detr" needs each annotation's `area`."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping

import msgspec

from taorun.doctor.data.boxes import count_box
from taorun.doctor.data.reading import STOPS_AT_START, STOPS_THERE, Reading
from taorun.doctor.job_files import UnreadableError
from taorun.doctor.sources import Source
from taorun.findings import Status
from taorun.survey import Box, Sample, Split

MOST_MB = 4000
_MANY = 0.1
Id = int | float | str | None


# Only these fields are decoded. The polygons, which are most of a file, are passed over.
class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | str | None = None
    height: float | str | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Id = None
    bbox: tuple[float, ...] | None = None
    area: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: Id = None


class Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[Annotation]
    categories: list[_Category]


def read(reading: Reading) -> None:
    for split, source in reading.sources():
        with reading.guard(split):
            if path := reading.path(split, source.labels):
                _read_source(reading, split, source, path)


def load(reading: Reading, split: Split, path: str) -> Coco | None:
    """A file's content, with its categories noted. None, after a finding, where it is not COCO's JSON."""
    shown = reading.files.shown(path)
    data = reading.files.read(path, MOST_MB)
    try:
        coco = msgspec.json.decode(data, type=Coco)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if not isinstance(error, msgspec.ValidationError) and (b"NaN" in data or b"Infinity" in data):
            raise UnreadableError(
                shown, "holds NaN or Infinity, which only Python reads", is_hidden=True
            ) from None
        has_bom = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
        fault = (
            f"{shown} begins with a byte order mark" if has_bom else f"{shown} is not COCO's JSON: {error}"
        )
        fix = (
            "save it as UTF-8 without a BOM"
            if has_bom
            else "export it again in COCO's format, with images, annotations and categories"
        )
        reading.error(split, fault, "TAO stops", fix)
        return None
    split.ids |= {each.id: str(each.name) for each in coco.categories if isinstance(each.id, int)}
    used = {each.category_id for each in coco.annotations}
    split.note_ids(each for each in used if isinstance(each, int))
    return coco


def _read_source(reading: Reading, split: Split, source: Source, path: str) -> None:
    if (coco := load(reading, split, path)) is None:
        return
    shown = reading.files.shown(path)
    if not coco.images:
        reading.error(
            split, f"{shown} lists no image", f"TAO would have no {split.name} images", "export it again"
        )
    _check_ids(reading, split, shown, "images", [each.id for each in coco.images])
    _check_ids(reading, split, shown, "annotations", [each.id for each in coco.annotations])
    opened = _open_images(reading, split, source, coco)
    boxes = _surviving_boxes(reading, split, coco, shown, opened)
    for image_id, sample in opened.items():
        reading.keep(split, Sample(sample.name, sample.image, sample.size, tuple(boxes[image_id])))


def _check_ids(reading: Reading, split: Split, shown: str, kind: str, ids: list[Id]) -> None:
    """TAO keeps each kind in a dict by id. Merged data sets often repeat some."""
    fix = f"give each of the {kind} an id of its own"
    if None in ids:
        reading.error(split, f"{shown}: {kind}[{ids.index(None)}] has no id", STOPS_AT_START, fix)
    elif repeats := len(ids) - len(set(ids)):
        fault = (
            f"{shown} has {repeats:,} {kind} with a reused id, such as {Counter(ids).most_common(1)[0][0]!r}"
        )
        status: Status = "error" if repeats > len(ids) * _MANY else "warning"
        reading.problems.add(status, fault, "TAO gives images the boxes of other images", fix)


def _open_images(reading: Reading, split: Split, source: Source, coco: Coco) -> dict[Id, Sample]:
    files, opened = reading.files, {}
    folder = reading.folder(split, source.images) if source.images else ""
    for image in reading.track(split, coco.images):
        path = posixpath.join(folder or "", image.file_name)
        is_out_of_sight = (
            folder is None or image.file_name.startswith("h5://") or not (folder or path[:1] == "/")
        )
        if is_out_of_sight:
            split.images += 1
        elif not (files.exists(path) or files.is_link(path)):
            split.images += 1
            fault = f"{files.shown(path)} is listed by {source.labels}, and is not there"
            reading.error(split, fault, STOPS_THERE, f"make each file_name relative to {source.images}")
        elif size := reading.count_image(split, path):
            opened[image.id] = Sample(image.file_name, files.on_host(path), size)
            if (stated := _stated_size(image)) and sorted(stated) != sorted(size):  # EXIF may turn it
                listed = f"{stated[0]:g} x {stated[1]:g}"
                fault = f"{files.shown(path)} is {size[0]} x {size[1]}, and not {listed} as listed"
                fix = "scale the boxes as the images were scaled"
                reading.problems.add("warning", fault, "TAO does not scale its boxes", fix)
    return opened


def _surviving_boxes(
    reading: Reading, split: Split, coco: Coco, shown: str, opened: Mapping[Id, Sample]
) -> Mapping[Id, list[Box]]:
    """Counts all boxes, and returns those of the opened images."""
    names = {each.id: str(each.name) for each in coco.categories}
    sizes = {each.id: _stated_size(each) for each in coco.images}
    sizes |= {number: sample.size for number, sample in opened.items()}
    needs_area, problems, boxes = reading.layout.loader == "detr", reading.problems, defaultdict(list)
    for index, each in enumerate(coco.annotations):
        place = f"{shown}: annotations[{index}]"
        if each.image_id not in sizes:
            fault = f"{place} has image_id {each.image_id!r}, which no image has"
            problems.skip_box(split, fault, "TAO never sees such boxes", "give it the id of its image")
        elif lack := _what_it_lacks(each, needs_area=needs_area):
            reading.error(split, f"{place} has no {lack}", STOPS_THERE, f"give every annotation a {lack}")
        elif each.bbox:
            if each.category_id not in names:
                fault = f"{place} has category_id {each.category_id}, which is not among the categories"
                problems.add(
                    "warning",
                    fault,
                    "TAO cannot score that class",
                    "add the category, or correct the id",
                    "classes",
                )
            left, top, width, height = each.bbox
            box = Box(
                names.get(each.category_id) or f"id {each.category_id}", left, top, left + width, top + height
            )
            if count_box(reading, split, box, sizes[each.image_id], place) and each.image_id in opened:
                boxes[each.image_id].append(box)
    return boxes


def _what_it_lacks(annotation: Annotation, *, needs_area: bool) -> str | None:
    if annotation.bbox is None or len(annotation.bbox) != 4:
        return "bbox of four numbers" if needs_area or annotation.bbox else None
    if needs_area and annotation.area is None:
        return "numeric area"
    return (
        "category_id of 0 or more"
        if needs_area and (not isinstance(annotation.category_id, int | float) or annotation.category_id < 0)
        else None
    )


def _stated_size(image: _Image) -> tuple[float, float] | None:
    width, height = image.width, image.height
    return (
        (width, height)
        if isinstance(width, float) and isinstance(height, float) and width and height
        else None
    )
