"""Gathers what is wrong with a data set, so that a thousand files with one fault make one finding."""

from collections.abc import Iterator
from dataclasses import dataclass

from taorun.findings import Finding, Status
from taorun.survey import Split

_NEGLIGIBLE = 0.001  # even COCO has a few boxes of no width
_HARDLY_ANY = 0.1


@dataclass
class _Problem:
    first: str
    count: int = 0

    def __str__(self) -> str:
        return self.first + (f" (and {self.count - 1:,} more)" if self.count > 1 else "")


class Problems:
    """Each takes where and what the fault is, what TAO will do about it, and the fix."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, Status, str, str], _Problem] = {}
        self._skipped: dict[tuple[str, str, str, str], _Problem] = {}

    def add(self, status: Status, fault: str, result: str, fix: str, check: str = "data") -> None:
        self._found.setdefault((check, status, result, fix), _Problem(fault)).count += 1

    def skip_image(self, split: Split, fault: str, result: str, fix: str) -> None:
        self._skipped.setdefault((split.name, "images", result, fix), _Problem(fault)).count += 1

    def skip_box(self, split: Split, fault: str, result: str, fix: str) -> None:
        split.dropped += 1
        self._skipped.setdefault((split.name, "boxes", result, fix), _Problem(fault)).count += 1

    def findings(self, splits: tuple[Split, ...]) -> Iterator[Finding]:
        """What TAO skips is an error only where next to nothing is left."""
        for (check, status, result, fix), problem in self._found.items():
            yield Finding(check, status, f"{problem}; {result}", fix)
        by_name = {split.name: split for split in splits}
        for (name, unit, result, fix), problem in self._skipped.items():
            split = by_name[name]
            left = split.images if unit == "images" else split.classes.total()
            if not left:
                yield Finding("data", "error", f"{problem}; {result}, and no {name} {unit} are left", fix)
            elif left < problem.count * _HARDLY_ANY:
                yield Finding(
                    "data", "error", f"{problem}; {result}, and only {left:,} {name} {unit} are left", fix
                )
            elif unit == "images" or problem.count > left * _NEGLIGIBLE:
                yield Finding("data", "warning", f"{problem}; {result}", fix)
