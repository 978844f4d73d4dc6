"""Says what a split holds, once nothing is wrong with it."""

from collections.abc import Iterator

from taorun.findings import Finding
from taorun.survey import Split

_MOST_CLASSES = 12


def describe_split(split: Split) -> Iterator[Finding]:
    if not (split.images and split.is_sound):
        return
    has_no_box = split.unit == "boxes" and split.is_complete and not split.classes
    if has_no_box and not (split.dropped or split.unmapped):
        message = f"none of the {split.images:,} {split.name} images has a box; TAO would score zero"
        yield Finding("data", "error", message, "name the labels of these images, or export them again")
    elif not has_no_box:
        yield Finding("data", "ok", "; ".join(filter(None, [_images(split), _classes(split), _rest(split)])))


def _images(split: Split) -> str:
    sampled = f", {split.opened:,} of them opened (--full opens all)" if split.opened < split.images else ""
    return f"{split.name}: {split.images:,} images{sampled}"


def _classes(split: Split) -> str | None:
    if not split.classes:
        return None
    counts = ", ".join(f"{name[:60]} {count:,}" for name, count in split.classes.most_common(_MOST_CLASSES))
    more = len(split.classes) - _MOST_CLASSES
    title = {
        "boxes": f"{split.classes.total():,} boxes",
        "images": "by class",
        "masks": "masks with each class",
    }
    of_some = f" in the {split.images - split.unread:,} that were read" if split.unread else ""
    return f"{title[split.unit]}{of_some}: {counts}" + f" and {more:,} more classes" * (more > 0)


def _rest(split: Split) -> str | None:
    unused = split.dropped + split.unmapped.total()
    return f"TAO leaves out {unused:,} more" if unused and split.unit == "boxes" else None
