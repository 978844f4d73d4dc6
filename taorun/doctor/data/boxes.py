"""Which boxes TAO keeps. Every format of detection data counts its boxes here."""

import math

from taorun.doctor.data.reading import Reading
from taorun.survey import Box, Split

_DROPS = "TAO drops such boxes"


def count_box(reading: Reading, split: Split, box: Box, size: tuple[float, float] | None, place: str) -> bool:
    """Counts a box, and returns whether it survives. `size` is its image's, where that is known."""
    width, height = size or (math.inf, math.inf)
    name, left, top, right, bottom = box
    if 0 < max(right, bottom) <= 1 and (right < 1 or bottom < 1):
        fault = f"{place} has a box within one pixel"
        reading.problems.skip_box(
            split,
            fault,
            "TAO learns nothing from such boxes",
            "give boxes in pixels, not in fractions of the image",
        )
    elif not (left < right and top < bottom):
        fix = "give each box a width and a height; KITTI's order is left, top, right, bottom"
        reading.problems.skip_box(split, f"{place} has a box of no area", _DROPS, fix)
    elif left >= width or top >= height or right <= 0 or bottom <= 0:
        fix = "scale the boxes as the images were scaled"
        reading.problems.skip_box(split, f"{place} has a box outside its image", _DROPS, fix)
    else:
        split.classes[name] += 1
        return True
    return False


def drop_occluded(reading: Reading, split: Split, place: str) -> None:
    """Counts a box that YOLO leaves out. Where the spec says to, that is no fault."""
    setting = "dataset_config.include_difficult_in_training"
    if reading.job.value(setting) is None:
        fault = f"{place} has a box whose occlusion is not 0"
        reading.problems.skip_box(split, fault, "YOLO drops those", f"add {setting}: true")
    else:
        split.dropped += 1


def drops_occluded(reading: Reading, split: Split) -> bool:
    keeps_them = reading.job.is_true("dataset_config.include_difficult_in_training")
    return reading.layout.loader == "yolo" and split.name == "training" and not keeps_them
