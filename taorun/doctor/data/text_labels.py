"""Images whose labels are text: lprnet's plates, ocrnet's words, and multitask_classification's table."""

import csv
import posixpath
from collections.abc import Collection

from taorun.doctor.data.kitti import labelled_images
from taorun.doctor.data.reading import STOPS_AT_START, STOPS_THERE, Reading
from taorun.doctor.job_files import UnreadableError
from taorun.doctor.sources import Source
from taorun.survey import Sample, Split

_MOST_MB = 1000


def read_plates(reading: Reading) -> None:
    alphabet = _Alphabet(reading, "dataset_config.characters_list_file", "lpr_config.max_label_length")
    for split, source in reading.sources():
        split.unit = ""
        with reading.guard(split):
            for image, label in reading.track(split, labelled_images(reading, split, source)):
                with reading.guard(split):
                    text = reading.files.text(label, most_mb=1).partition("\n")[0].strip()
                    if split.name == "training":  # validation only compares the text
                        alphabet.check(split, text, f"{reading.files.shown(label)}:1")
                    _count(reading, split, image, text)


def read_words(reading: Reading) -> None:
    alphabet = _Alphabet(reading, "dataset.character_list_file", "dataset.max_label_length", 25)
    for split, source in reading.sources():
        split.unit = ""
        if not source.labels:  # the folder is an LMDB database
            split.is_whole = False
            continue
        with reading.guard(split):
            for number, line, folder, shown in reading.track(split, _lines(reading, split, source)):
                if len(fields := line.split()) != 2:
                    fault = f"{shown}:{number} has {len(fields)} fields"
                    fix = "write each line as IMAGE TEXT, with no space in either, and no blank lines"
                    reading.error(split, fault, STOPS_AT_START, fix)
                    continue
                alphabet.check(split, fields[1], f"{shown}:{number}")
                if reading.files.exists(f"{folder}/{fields[0]}"):
                    _count(reading, split, f"{folder}/{fields[0]}", fields[1])
                else:
                    fault = (
                        f"{shown}:{number} names {fields[0]!r}, which is not in {reading.files.shown(folder)}"
                    )
                    reading.problems.skip_image(
                        split,
                        fault,
                        "TAO takes a black image in its place",
                        "correct the name; a byte order mark counts as part of the first",
                    )


def read_tasks(reading: Reading) -> None:
    values: dict[str, dict[str, set[str]]] = {}
    for split, source in reading.sources():
        split.unit = "images"
        with reading.guard(split):
            lines = _lines(reading, split, source)
            try:
                header, *rows = [row for row in csv.reader(line for _, line, _, _ in lines) if row] or [[]]
            except csv.Error as error:
                raise UnreadableError(lines[0][3], f"is no CSV file ({error})") from None
            for row in reading.track(split, rows):
                labels = dict(zip(header[1:], row[1:], strict=False))
                for task, value in labels.items():
                    values.setdefault(task, {}).setdefault(split.name, set()).add(value)
                    split.classes[f"{task}={value}"] += 1
                _count(reading, split, f"{lines[0][2]}/{row[0]}", ", ".join(labels.values()))
    if all(split.images for split in reading.survey.splits):
        for task, by_split in values.items():
            _compare_values(reading, task, by_split.get("training", set()), by_split.get("validation", set()))


class _Alphabet:
    """The characters that a label may have, and how many of them."""

    def __init__(self, reading: Reading, listed_by: str, limited_by: str, default_length: int = 0) -> None:
        self._reading, self._listed_by, self._limited_by = reading, listed_by, limited_by
        self._longest = reading.job.count(limited_by) or default_length
        self._characters: Collection[str] | None = None
        if (path := reading.job.text(listed_by)) and reading.files.exists(path):
            with reading.guard(reading.survey.training):
                lines = [line.strip() for line in reading.files.text(path, most_mb=10).split("\n")]
                self._characters = set("".join(lines) if reading.layout.format == "words" else lines)

    def check(self, split: Split, text: str, place: str) -> None:
        if self._characters is not None and (odd := [each for each in text if each not in self._characters]):
            fix = f"add a line for it to the file of {self._listed_by}, or correct the label"
            self._reading.error(
                split,
                f"{place} has {odd[0]!r}, which is not among the characters",
                STOPS_THERE,
                fix,
                "classes",
            )
        elif 0 < self._longest < len(text):
            fault = f"{place} has {len(text)} characters, and {self._limited_by} is {self._longest}"
            self._reading.error(split, fault, STOPS_THERE, f"raise {self._limited_by}", "classes")


def _lines(reading: Reading, split: Split, source: Source) -> list[tuple[int, str, str, str]]:
    folder, path = reading.folder(split, source.images), reading.path(split, source.labels)
    if folder is None or path is None:
        return []
    shown, text = reading.files.shown(path), reading.files.text(path, _MOST_MB)
    lines = text.removesuffix("\n").split("\n") if text else []
    return [(number, line, folder, shown) for number, line in enumerate(lines, 1)]


def _count(reading: Reading, split: Split, image: str, label: str) -> None:
    if size := reading.count_image(split, image):
        reading.keep(
            split, Sample(posixpath.basename(image), reading.files.on_host(image), size, label=label)
        )


def _compare_values(reading: Reading, task: str, training: set[str], validation: set[str]) -> None:
    if training != validation:
        fault = f"only one of the two tables has {task} = {', '.join(sorted(training ^ validation)[:4])}"
        result = (
            STOPS_AT_START
            if len(training) != len(validation)
            else "TAO would score one class against another"
        )
        reading.problems.add("error", fault, result, "give both tables every value of each task", "classes")
