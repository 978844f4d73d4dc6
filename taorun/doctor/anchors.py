"""YOLO's anchors against the boxes of the training set. TAO never compares the two."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from taorun.doctor.settings import find_settings, items_in
from taorun.findings import Finding
from taorun.survey import Survey
from taorun.tao.job import Job

Size = tuple[float, float]
_POOR_OVERLAP = 0.15


def with_anchors(job: Job, survey: Survey) -> Survey:
    """The survey, with the network's input size and its anchors where the spec gives them in pixels."""
    width, height = (job.count(f"augmentation_config.output_{side}") for side in ("width", "height"))
    settings = [
        each for size in ("big", "mid", "small") for each in find_settings(job, f"*.{size}_anchor_shape")
    ]
    shapes = [item for each in settings for item in items_in(each.value) or ()]
    anchors = tuple(
        (float(shape[0]), float(shape[1]))
        for shape in shapes
        if isinstance(shape, tuple | list) and _is_size(shape)
    )
    return replace(survey, input_size=(width, height), anchors=anchors) if width and height else survey


def check_anchors(job: Job, survey: Survey) -> Iterator[Finding]:
    sizes = survey.box_sizes() if survey.anchors else []
    poor = sum(max(_overlap(size, anchor) for anchor in survey.anchors) < _POOR_OVERLAP for size in sizes)
    if poor > len(sizes) / 2:
        typical = " x ".join(f"{median(side):.0f}" for side in zip(*sizes, strict=True))
        message = (
            f"no anchor is near in size to {poor:,} of {len(sizes):,} boxes, which are about {typical} "
            "at the output size; TAO would learn them poorly"
        )
        yield Finding(
            "data", "warning", message, f"write the anchor shapes that {job.network.name} kmeans prints"
        )


def _is_size(shape: tuple[object, ...] | list[object]) -> bool:
    return len(shape) == 2 and all(isinstance(side, int | float) and 0 < side < 1e6 for side in shape)


def _overlap(box: Size, anchor: Size) -> float:
    shared = min(box[0], anchor[0]) * min(box[1], anchor[1])
    return shared / (box[0] * box[1] + anchor[0] * anchor[1] - shared)
