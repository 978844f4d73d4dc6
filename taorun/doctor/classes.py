"""Holds the classes of the data against the spec's mapping, and those of validation against training's."""

from collections.abc import Iterator

from taorun.doctor.settings import Setting, find_settings
from taorun.errors import nearest
from taorun.findings import Finding
from taorun.survey import Split, Survey
from taorun.tao.job import Job

_MAPPING = "dataset_config.target_class_mapping"
# NVIDIA's own samples leave these of KITTI's classes out.
_SELDOM_WANTED = {"dontcare", "misc", "truck", "tram", "van", "person_sitting"}
_MOST_NAMES = 6


def class_mapping(job: Job) -> dict[str, str]:
    """The class that each name in the labels counts as."""
    return {str(key.value): str(target.value) for key, target in _entries(job)}


def check_mapping(job: Job, survey: Survey) -> Iterator[Finding]:
    """For KITTI data, of which TAO drops without a word whatever the mapping does not name."""
    training, entries = survey.training, _entries(job)
    miscased = {
        str(key.value).lower(): key for key, _ in entries if str(key.value).lower() in training.unmapped
    }
    for name, key in miscased.items():
        message = f'{key} is "{key.value}", and the records have "{name}"'
        result = f"TAO drops its {training.unmapped[name]:,} boxes"
        yield Finding("classes", "error", f"{message}; {result}", f'write "{name}"')
    left_out = [name for name, _ in training.unmapped.most_common() if name not in miscased]
    if wanted := [
        name for name in left_out if name not in _SELDOM_WANTED or not (training.classes or miscased)
    ]:
        yield _unmapped(training, wanted, [str(key.value) for key, _ in entries])
    elif training.classes and training.is_complete and not miscased:
        yield from _unused(training, [target for _, target in entries])


def check_splits(survey: Survey) -> Iterator[Finding]:
    training, validation = survey.splits
    # A name that training leaves out too has been told of, or is meant.
    strange = [name for name in validation.unmapped if name not in {*training.unmapped, *_SELDOM_WANTED}]
    if strange and validation.classes:
        message = f"only validation has {_listed(strange)}, as at {validation.places[strange[0]].rstrip(',')}"
        yield Finding(
            "classes", "warning", f"{message}; TAO drops those boxes", f"add it to {_MAPPING}, or correct it"
        )
    if not all(split.is_whole and split.is_sound and split.unit == "boxes" for split in survey.splits):
        return
    if clashes := [
        number for number, name in training.ids.items() if validation.ids.get(number, name) != name
    ]:
        yield _clash(clashes[0], training, validation)
    elif validation.images and validation.is_complete and training.is_complete and training.classes:
        yield from _lacking(validation, training)
        yield from _lacking(training, validation)


def _unmapped(training: Split, names: list[str], keys: list[str]) -> Finding:
    first, boxes = names[0], sum(training.unmapped[name] for name in names)
    share = f"{boxes:,} boxes" if training.classes else "every box, and scores zero"
    message = (
        f"the labels have {_listed(names)}, as at {training.places[first].rstrip(',')}, "
        f"and {_MAPPING} has only {_listed(keys) or 'no key'}; TAO drops {share}"
    )
    entry = f'{{ key: "{first[:60]}" value: "{nearest(first[:60], keys, 0.75) or first[:60]}" }}'
    fix = f"add target_class_mapping {entry}, or correct the labels"
    return Finding("classes", "warning" if training.classes else "error", message, fix)


def _unused(training: Split, targets: list[Setting]) -> Iterator[Finding]:
    found = {name.lower() for name in training.classes}
    for name, target in {str(each.value).lower(): each for each in targets[::-1]}.items():
        if name not in found:
            message = (
                f'{target} is "{target.value}", of which the training set has no box; it would score zero'
            )
            yield Finding("classes", "warning", message, "remove that mapping, or correct its key")


def _clash(number: int, training: Split, validation: Split) -> Finding:
    first, second = training.ids[number], validation.ids[number]
    message = f'category {number} is "{first}" in training and "{second}" in validation'
    fix = "give both files the same categories"
    if second in training.ids.values():
        return Finding("classes", "error", f"{message}; TAO would score one class against another", fix)
    return Finding("classes", "warning", f"{message}; TAO takes them for one class", fix)


def _lacking(split: Split, other: Split) -> Iterator[Finding]:
    # Where no box is left, the finding on what TAO drops says more.
    if (missing := [name for name in other.classes if name not in split.classes]) and (
        split.classes or split.unmapped
    ):
        instead = "" if split.classes else f", but has {_listed(list(split.unmapped))}"
        message = f"the {split.name} set has no box of {_listed(missing)}{instead}; such a class scores zero"
        fix = "give both sets boxes of every class, under the same names"
        yield Finding("classes", "warning" if split.classes else "error", message, fix)


def _entries(job: Job) -> list[tuple[Setting, Setting]]:
    targets = {each.indexes: each for each in find_settings(job, f"{_MAPPING}[*].value")}
    keys = find_settings(job, f"{_MAPPING}[*].key")
    return [(key, targets[key.indexes]) for key in keys if key.indexes in targets]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(f'"{name[:60]}"' for name in names[:_MOST_NAMES]) + more
