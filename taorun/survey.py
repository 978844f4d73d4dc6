"""What the checks found in a job's data: what `doctor` counts, and what its page draws."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Box(NamedTuple):
    """A box that TAO keeps, in pixels of its image."""

    name: str
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Sample:
    """An image that was opened."""

    name: str
    image: str | bytes  # its path on the host, or its content where a record holds it
    size: tuple[int, int]
    boxes: tuple[Box, ...] = ()
    mask: str | None = None
    label: str | None = None


@dataclass
class Split:
    """The training set or the validation set, as TAO will read it."""

    name: str
    unit: str = "boxes"  # what `classes` counts
    images: int = 0
    opened: int = 0
    unread: int = 0  # of its images, those whose labels were not read
    classes: Counter[str] = field(default_factory=Counter)
    unmapped: Counter[str] = field(default_factory=Counter)  # boxes, by classes that the spec leaves out
    places: dict[str, str] = field(default_factory=dict)  # where each of `unmapped` first stands
    dropped: int = 0  # boxes that TAO cannot use
    ids: dict[int, str] = field(default_factory=dict)  # the classes' numbers, where the data gives them
    highest_id: int | None = None  # of those in use
    most_boxes: int = 0  # in one image
    samples: list[Sample] = field(default_factory=list)
    is_whole: bool = True  # false where a source could not be read, so that its counts prove nothing
    is_sound: bool = True  # false once an error has been found in it, from which others would only follow

    @property
    def is_complete(self) -> bool:
        """Whether every label was read, so that a class without a count is not there."""
        return self.is_whole and self.is_sound and not self.unread

    def count_unmapped(self, name: str, place: str) -> None:
        self.unmapped[name] += 1
        self.places.setdefault(name, place)

    def note_ids(self, used: Iterable[int]) -> None:
        self.highest_id = max([*used, *([] if self.highest_id is None else [self.highest_id])], default=None)


@dataclass
class Survey:
    training: Split = field(default_factory=lambda: Split("training"))
    validation: Split = field(default_factory=lambda: Split("validation"))
    input_size: tuple[int, int] | None = None  # the network's, in which its anchors are given
    anchors: tuple[tuple[float, float], ...] = ()

    @property
    def splits(self) -> tuple[Split, Split]:
        return self.training, self.validation

    def box_sizes(self) -> list[tuple[float, float]]:
        """The boxes of the training images that were opened, at the network's input size if that is known."""
        sizes = []
        for sample in self.training.samples:
            x, y = (new / old for new, old in zip(self.input_size or sample.size, sample.size, strict=True))
            sizes += [((box.right - box.left) * x, (box.bottom - box.top) * y) for box in sample.boxes]
        return sizes
