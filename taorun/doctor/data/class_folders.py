"""A folder of images for each class. The loaders are "keras" and "pytorch"."""

import posixpath
from collections.abc import Iterator

from taorun.doctor.data.reading import STOPS_AT_START, Reading
from taorun.doctor.settings import Setting
from taorun.errors import nearest
from taorun.survey import Sample, Split

_KERAS_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".tif", ".tiff")  # in any case
_PYTORCH_SUFFIXES = (".jpg", ".png", ".JPEG")
_OTHER_IMAGES = (*_KERAS_SUFFIXES, ".gif", ".webp", ".jfif", ".heic")
_MOST_DEPTH = 8


def read(reading: Reading) -> None:
    folders: dict[str, str] = {}
    for split, source in reading.sources():
        split.unit = "images"
        with reading.guard(split):
            if folder := reading.folder(split, source.images):
                _read_split(reading, split, folder, source.images)
                folders[split.name] = reading.files.shown(folder)
    if reading.layout.loader == "keras" and len(folders) == 2:
        _compare_folders(reading, folders)


def is_taken(name: str, *, is_keras: bool) -> bool:
    if is_keras:
        return name.lower().endswith(_KERAS_SUFFIXES)
    return name.endswith(_PYTORCH_SUFFIXES) and not name.startswith(".")


def _read_split(reading: Reading, split: Split, folder: str, setting: Setting | None) -> None:
    files, is_keras = reading.files, reading.layout.loader == "keras"
    names = sorted(files.names(folder))
    present = [name for name in names if files.is_folder(f"{folder}/{name}")]
    classes = present if is_keras else _pytorch_classes(reading, split, folder, names, present)
    split.ids = dict(enumerate(classes))
    images = [
        (name, path)
        for name in classes
        if name in present
        for path in _images_of(reading, split, f"{folder}/{name}")
    ]
    for name, path in reading.track(split, images):
        split.classes[name] += 1
        # Of the loaders, only TensorFlow 2's refuses an image that is cut short.
        if size := reading.count_image(split, path, may_be_cut=reading.job.network.framework != "tf2"):
            reading.keep(split, Sample(posixpath.basename(path), files.on_host(path), size, label=name))
    if not images:
        _no_classes(reading, split, folder, setting, present)
    elif is_keras and len(classes) < 2:
        fault = f"{files.shown(folder)} ({setting}) has one class folder, {classes[0]}"
        fix = "name the folder that holds a folder for each class"
        reading.error(split, fault, "TAO needs two or more", fix, "classes")
    else:
        _check_empty_classes(reading, split, folder)


def _check_empty_classes(reading: Reading, split: Split, folder: str) -> None:
    is_keras, outputs = reading.layout.loader == "keras", reading.job.count("dataset.num_classes")
    for name in (each for each in split.ids.values() if not split.classes[each]):
        path = reading.files.shown(f"{folder}/{name}")
        fault = f"TAO takes {path} for a class, and finds no image of it"
        if split.name != "training":
            if reading.survey.training.classes[name]:
                reading.problems.add("warning", fault, "that class is never scored", "add images", "classes")
        elif not is_keras and outputs and outputs < len(split.ids):
            reading.error(split, fault, "with it there are more than num_classes", "remove it", "classes")
        else:
            result = "the model gets an output that means nothing"
            reading.problems.add("warning", fault, result, "remove it, or add images", "classes")


def _pytorch_classes(
    reading: Reading, split: Split, folder: str, names: list[str], present: list[str]
) -> list[str]:
    """TAO lists the training folder into classes.txt once, and from then on goes by that file."""
    files, root = reading.files, reading.job.text("dataset.root_dir")
    listing = f"{root}/classes.txt"
    if root and files.exists(listing):
        classes = [line.strip() for line in files.text(listing, most_mb=10).splitlines()]
        origin = files.shown(listing)
        fix = "rename the folder, or remove classes.txt, which TAO then writes again"
    else:
        classes = names if split.name == "training" else list(reading.survey.training.ids.values()) or names
        origin, fix = "the training folder", "give it the name that it has in training"
    for name in (each for each in present if each not in classes and not each.startswith(".")):
        meant = nearest(name.lower(), classes, 0.7)
        fault = f"{files.shown(f'{folder}/{name}')} is no class of {origin}" + (
            f", which has {meant!r}" if meant else ""
        )
        reading.problems.add("error", fault, "TAO leaves its images out", fix, "classes")
    return classes


def _images_of(reading: Reading, split: Split, folder: str, depth: int = 0) -> Iterator[str]:
    is_keras = reading.layout.loader == "keras"
    for name in sorted(reading.files.names(folder)):
        path = f"{folder}/{name}"
        if is_taken(name, is_keras=is_keras):
            yield path
        elif name.lower().endswith(_OTHER_IMAGES) and name[0] != ".":
            fault = f"{reading.files.shown(path)} ends in {posixpath.splitext(name)[1]}"
            taken = (
                " ".join(_KERAS_SUFFIXES)
                if is_keras
                else f"{' '.join(_PYTORCH_SUFFIXES)}, in exactly that letter case"
            )
            reading.problems.skip_image(split, fault, f"TAO takes only {taken}", "rename or convert them")
        elif (
            is_keras
            and depth < _MOST_DEPTH
            and reading.files.is_folder(path)
            and not reading.files.is_link(path)
        ):
            yield from _images_of(reading, split, path, depth + 1)


def _no_classes(
    reading: Reading, split: Split, folder: str, setting: Setting | None, present: list[str]
) -> None:
    parts = [name for name in present if name.lower().startswith(split.name[:3])]
    fault = f"{reading.files.shown(folder)} ({setting}) has no class folder with images that TAO takes"
    fix = (
        f"did you mean {folder}/{parts[0]}?"
        if parts
        else "name the folder that holds a folder for each class"
    )
    reading.error(split, fault, f"TAO would have no {split.name} images", fix)


def _compare_folders(reading: Reading, folders: dict[str, str]) -> None:
    """Keras numbers each split's folders by themselves, and TAO compares only how many there are."""
    training, validation = (list(split.ids.values()) for split in reading.survey.splits)
    if training == validation or not all(split.is_sound for split in reading.survey.splits):
        return
    odd = [
        f"{folders[name]}/{each}"
        for name, own, other in (("training", training, validation), ("validation", validation, training))
        for each in own
        if each not in other
    ]
    fault = f"only one of the two splits has {', '.join(odd[:4])}"
    fix = "give both the same class folders; hidden folders count too"
    if len(training) != len(validation):
        reading.problems.add("error", fault, STOPS_AT_START, fix, "classes")
    elif [each.lower() for each in training] != [each.lower() for each in validation]:
        reading.problems.add("error", fault, "TAO would score one class against another", fix, "classes")
