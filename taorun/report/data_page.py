"""`taorun doctor -o`: a job's data as TAO will see it, in one HTML file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from taorun.findings import Finding
from taorun.report.answers import Answer
from taorun.report.page import render
from taorun.report.thumbnails import thumbnail
from taorun.report.wording import counted
from taorun.survey import Sample, Split, Survey

_SHOWN = {"training": 8, "validation": 4}
_MOST_CLASSES, _MOST_POINTS = 40, 1500
_COLOURS = ("#ff5d52", "#2f9bff", "#27c46b", "#ffb020", "#c77dff", "#19c8d1", "#ff7ac0", "#b5c928")
_ORDER = {"error": 0, "warning": 1, "unknown": 2, "ok": 3}


@dataclass(frozen=True)
class _Sizes:
    """Boxes and anchors as points of a square from 0 to 100, whose axes are logarithmic."""

    boxes: list[tuple[float, float]]
    anchors: list[tuple[float, float]]
    ticks: dict[int, float]


def data_page(network: str, command: str, findings: Sequence[Finding], survey: Survey | None) -> str:
    survey = survey or Survey()
    names = [name for name, _ in (survey.training.classes + survey.validation.classes).most_common()]
    samples = {split.name: _varied(split, _SHOWN[split.name]) for split in survey.splits}
    pictures = [(name, each, thumbnail(each, _COLOURS)) for name, shown in samples.items() for each in shown]
    return render(
        "data.html",
        network=network,
        command=command,
        findings=sorted(findings, key=lambda each: _ORDER[each.status]),
        survey=survey,
        answers=[_verdict(findings), *map(_split_answer, survey.splits)],
        drawings={},
        classes=names[:_MOST_CLASSES],
        hidden_classes=max(len(names) - _MOST_CLASSES, 0),
        colours={name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)},
        pictures=[each for each in pictures if each[2]],
        sizes=_sizes(survey),
    )


def _verdict(findings: Sequence[Finding]) -> Answer:
    errors, warnings = (sum(each.status == status for each in findings) for status in ("error", "warning"))
    counts = [f"{counted(errors, 'error')} and {counted(warnings, 'warning')}."]
    if errors:
        return Answer("Will it train?", "bad", "Not as it is", counts)
    return Answer("Will it train?", "care" if warnings else "good", "Nothing found that stops it", counts)


def _split_answer(split: Split) -> Answer:
    question = f"{split.name.capitalize()} set"
    if not split.images:
        return Answer(question, "open" if split.is_sound else "bad", "No images read", [])
    details = [f"{split.opened:,} opened."]
    if split.unit == "boxes":
        unused = split.dropped + split.unmapped.total()
        details.append(
            f"TAO keeps {split.classes.total():,} boxes" + f", and drops {unused:,}" * bool(unused) + "."
        )
    is_usable = split.is_sound and (split.unit != "boxes" or bool(split.classes))
    return Answer(question, "good" if is_usable else "bad", f"{split.images:,} images", details)


def _varied(split: Split, count: int) -> list[Sample]:
    """Samples from all over the split, among them one of each class while there is room."""
    spread = split.samples[:: max(len(split.samples) // count, 1)]
    first_with = {
        name: each
        for each in split.samples[::-1]
        for name in [*(box.name for box in each.boxes), each.label]
        if name
    }
    return list(dict.fromkeys([*list(first_with.values())[: count // 2], *spread]))[:count]


def _sizes(survey: Survey) -> _Sizes | None:
    boxes = [size for size in survey.box_sizes() if math.isfinite(sum(size))]
    if not boxes:
        return None
    sides = [min(max(side, 1), 1 << 16) for size in (*boxes, *survey.anchors) for side in size]
    low, high = math.floor(math.log2(min(sides))), math.floor(math.log2(max(sides))) + 1

    def place(side: float) -> float:
        return round(min(100 * (math.log2(max(side, 1)) - low) / (high - low), 100), 1)

    return _Sizes(
        [(place(width), place(height)) for width, height in boxes[:: len(boxes) // _MOST_POINTS + 1]],
        [(place(width), place(height)) for width, height in survey.anchors],
        {1 << power: place(1 << power) for power in range(low, high + 1)},
    )
