"""Images with masks. The loaders are "unet" and "segformer", and neither pairs the two by name."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from taorun.doctor.data.images import Colour, mask_colours
from taorun.doctor.data.reading import STOPS_AT_START, Reading
from taorun.doctor.settings import Setting, find_settings
from taorun.doctor.sources import Source
from taorun.survey import Sample, Split
from taorun.tao.job import Job

_SUFFIXES = {
    "unet": (".png", ".jpg", ".jpeg"),
    "segformer": (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
}
_SEGMENT = "dataset.segment"
_DEFAULT_PALETTE: Mapping[Colour, str] = {(0, 0, 0): "class 0", (1, 1, 1): "class 1"}


@dataclass(frozen=True)
class _Palette:
    """How a loader turns a mask into classes."""

    classes: Mapping[Colour, str]
    mode: str  # Pillow's
    divisor: int
    origin: str

    def class_of(self, colour: Colour) -> str | None:
        # Dividing turns every value below 255 into 0, so a mask of 0 and 1 is all background.
        is_whole = not any(value % self.divisor for value in colour)
        return self.classes.get(tuple(value // self.divisor for value in colour)) if is_whole else None

    def __str__(self) -> str:
        colours = (_spelled(tuple(value * self.divisor for value in each)) for each in list(self.classes)[:8])
        return f"{self.origin} gives {' or '.join(colours)}"


def read(reading: Reading) -> None:
    is_unet = reading.layout.loader == "unet"
    palette = _unet_palette(reading.job) if is_unet else _segformer_palette(reading.job)
    for split, source in reading.sources():
        split.unit = "masks"
        with reading.guard(split):
            pairs = _pairs(reading, split, source if is_unet else below_root(reading.job, split.name, source))
            for image, mask in reading.track(split, pairs):
                with reading.guard(split):
                    _read_pair(reading, split, image, mask, palette)
    _check_values(reading, palette)


def below_root(job: Job, split: str, source: Source) -> Source:
    """segformer's folders of one split. The root stays, as `records`."""
    assert source.images
    key, default = ("train_split", "train") if split == "training" else ("validation_split", "val")
    root, name = source.images, job.text(f"{_SEGMENT}.{key}") or default
    images, masks = (
        Setting(root.name, f"{root.value}/{kind}/{name}", root.line) for kind in ("images", "masks")
    )
    return Source(images, masks, root)


def _pairs(reading: Reading, split: Split, source: Source) -> list[tuple[str, str]]:
    files, is_unet = reading.files, reading.layout.loader == "unet"
    images, masks = reading.folder(split, source.images), reading.folder(split, source.labels)
    if images is None or masks is None:
        missing, root = source.labels if images else source.images, source.records
        if root and missing and files.is_folder(str(root.value)):
            fault = f"{files.shown(str(missing.value))} is not there"
            reading.error(split, fault, STOPS_AT_START, f"give {root} images/SPLIT and masks/SPLIT")
        return []
    image_names, mask_names = (
        files.names(each) if is_unet else sorted(files.names(each)) for each in (images, masks)
    )
    image_paths, mask_paths = (
        [f"{images}/{each}" for each in image_names],
        [f"{masks}/{each}" for each in mask_names],
    )
    suffixes = _SUFFIXES[reading.layout.loader]
    others = (each for each in (*image_paths, *mask_paths) if not each.lower().endswith(suffixes))
    strays = [f"{files.shown(each)} is no image that TAO reads" for each in others]
    if not image_names:
        reading.no_images(split, images, source.images)
    elif strays and not (is_unet and len(image_names) == len(mask_names)):
        for stray in strays:
            reading.error(
                split, stray, "TAO reads every file in the folder, and stops on this one", "move it away"
            )
    elif len(image_names) != len(mask_names):
        fault = f"{files.shown(images)} has {len(image_names):,} images"
        fault += f", and {files.shown(masks)} has {len(mask_names):,} masks"
        reading.error(split, fault, STOPS_AT_START, "give each image one mask")
    elif (wrong := _first_mismatch(image_names, mask_names)) is not None:
        fault = f"TAO pairs {files.shown(image_paths[wrong])} with {files.shown(mask_paths[wrong])}"
        lists = "name lists of files in train_data_sources and val_data_sources"
        result = "it goes by the order of the folders, and would learn from the wrong masks"
        reading.error(split, fault, result, lists if is_unet else "give each mask its image's name")
    else:
        for stray in strays:  # unet skips what it cannot decode
            reading.problems.add(
                "warning", stray, "TAO stops if it happens to read that one first", "move it away"
            )
        pairs = zip(image_paths, mask_paths, strict=True)
        return sorted(pair for pair in pairs if all(each.lower().endswith(suffixes) for each in pair))
    return []


def _first_mismatch(images: list[str], masks: list[str]) -> int | None:
    """The first image that gets another's mask. Names that are not alike are taken to sort alike."""
    stems = {posixpath.splitext(name)[0]: name for name in masks}
    if len(stems) == len(masks) and stems.keys() == {posixpath.splitext(name)[0] for name in images}:
        meant = {name: stems[posixpath.splitext(name)[0]] for name in images}
    else:
        meant = dict(zip(sorted(images), sorted(masks), strict=True))
    return next((index for index, name in enumerate(images) if meant[name] != masks[index]), None)


def _read_pair(reading: Reading, split: Split, image: str, mask: str, palette: _Palette) -> None:
    files = reading.files
    if not (size := reading.count_image(split, image)):
        split.unread += 1
        return
    with files.open(mask) as file:
        classes = {
            each: palette.class_of(each) for each in mask_colours(file, files.shown(mask), palette.mode)
        }
    split.classes.update(set(filter(None, classes.values())))
    if strange := [colour for colour, name in classes.items() if not name]:
        split.count_unmapped(_spelled(min(strange)), files.shown(mask))
    reading.keep(
        split, Sample(posixpath.basename(image), files.on_host(image), size, mask=files.on_host(mask))
    )


def _check_values(reading: Reading, palette: _Palette) -> None:
    fix = f"correct the masks, or {palette.origin}"
    for split in reading.survey.splits:
        is_blank = (
            len(split.classes) < min(len(set(palette.classes.values())), 2) and split.name == "training"
        )
        result = "TAO takes such pixels for class 0" + ", and would learn nothing" * is_blank
        for value, count in split.unmapped.most_common(1):
            fault = f"{split.places[value]} holds the value {value} ({count:,} masks do), where {palette}"
            reading.problems.add("error" if is_blank else "warning", fault, result, fix, "classes")
        if is_blank and split.classes and not split.unmapped:
            fault = (
                f"the {split.opened:,} training masks that were read hold only {next(iter(split.classes))}"
            )
            reading.problems.add(
                "warning" if split.unread else "error", fault, "TAO would learn nothing", fix, "classes"
            )


def _unet_palette(job: Job) -> _Palette:
    if job.text("dataset_config.input_image_type") == "grayscale":
        return _Palette({(0,): "background", (1,): "foreground"}, "L", 255, 'input_image_type: "grayscale"')
    classes: dict[Colour, str] = {}
    for each in find_settings(job, "dataset_config.data_class_config.target_classes[*].name"):
        number = job.count(f"{_block(each)}.label_id") or 0
        classes[(number,)] = job.text(f"{_block(each)}.mapping_class") or str(each.value)
    return _Palette(classes, "L", 1, "data_class_config")


def _segformer_palette(job: Job) -> _Palette:
    classes: dict[Colour, str] = {}
    for each in find_settings(job, f"{_SEGMENT}.palette[*].rgb"):
        if isinstance(each.value, list):
            colour = tuple(value for value in each.value if isinstance(value, int))
            classes[colour] = str(job.value(f"{_block(each)}.mapping_class"))
    is_normed = (job.text(f"{_SEGMENT}.label_transform") or "norm") == "norm"
    origin = f"{_SEGMENT}.palette" + " with label_transform: norm" * is_normed
    mode = "RGB" if len(next(iter(classes or _DEFAULT_PALETTE))) == 3 else ""
    return _Palette(classes or _DEFAULT_PALETTE, mode, 255 if is_normed else 1, origin)


def _block(setting: Setting) -> str:
    return setting.path.rpartition(".")[0]


def _spelled(colour: Colour) -> str:
    return ",".join(map(str, colour))
