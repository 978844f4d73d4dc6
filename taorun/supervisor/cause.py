"""Picks, from the findings of the checks, the one that explains a failure.

A job may have several mistakes and dies of one, so being an error is not enough. A finding must name what
the failure names, or be of the very sort that gives that kind of failure.
"""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from taorun.diagnose import Diagnosis
from taorun.findings import Finding
from taorun.supervisor.clues import PATH, Clues, last_part, words_in


@dataclass(frozen=True)
class _Fit:
    """The findings that can explain one kind of failure."""

    checks: tuple[str, ...]
    # A pattern for "CHECK: MESSAGE" of those that explain it even where it names nothing.
    sort: str | None = None


_ANY = ("spec", "paths", "data", "classes", "model", "key", "results")
_DAMAGE = "is empty|cut short|web page|server's error|Git LFS|zip archive|is no |is a folder"
_FITS = {
    "spec_error": _Fit(_ANY),
    "unknown": _Fit(_ANY),
    "missing_file": _Fit(("spec", "paths", "data", "model"), "not there|placeholder|is a host path"),
    "empty_dataset": _Fit(
        ("spec", "paths", "data", "classes"),
        r"have no \w+ images|holds no|are left|set has \d|no files of|that many steps",
    ),
    "corrupt_data": _Fit(("data",), "when it reaches that|cut short|also matches|not COCO's"),
    "dataset_format": _Fit(
        ("spec", "data", "classes"), "^data: (?!.*(cut short|is empty|damaged|set has)).*TAO (stops|needs)"
    ),
    "label_mismatch": _Fit(("spec", "data", "classes"), "^classes: .*stops"),
    "corrupt_checkpoint": _Fit(("model", "results"), _DAMAGE),
    "wrong_key": _Fit(("model", "key"), f"{_DAMAGE}|key"),
    "checkpoint_mismatch": _Fit(("spec", "model"), "holds a|quantized"),
    "output_exists": _Fit(("results",), "there already"),
}
# With one of these TAO reads no setting, whatever it then complains of.
_UNREAD_SPEC = re.compile(
    r"cannot read the spec|which TAO cannot read|only under a name|is a spec of|reads (YAML|protobuf)"
)
_OF_AN_UNREAD_SPEC = ("spec_error", "missing_file", "unknown")
_BY_WORDS = ("spec_error", "unknown")
_ENDS_THE_JOB = re.compile(
    r"\bstops\b|TAO (refuses|needs|cannot|ends|would have no)|no \w+ images are left|not there|placeholder"
)
_SURVIVED = re.compile(r"TAO (skips (?!the layers)|drops|fills|takes|never sees)|would (not be|score)")
_SETTING = re.compile(r"\w+(?:\[\d+\])?(?:\.\w+(?:\[\d+\])?)+|[a-z]+(?:_[a-z]+)+")
_LINE = re.compile(r"\bline \d+")


def is_checked(diagnosis: Diagnosis) -> bool:
    """Whether it is a failure that the checks of the spec, the data and the model might explain."""
    return diagnosis.kind in _FITS


def cause_among(findings: Iterable[Finding], diagnosis: Diagnosis, clues: Clues) -> Finding | None:
    fit = _FITS.get(diagnosis.kind or "", _Fit(()))
    suspects = [each for each in findings if each.is_fault and each.check in fit.checks]
    ties = {each: _ties(each, fit, diagnosis, clues) for each in suspects}
    # Of equals the first, as the checks come in the order in which a job meets the trouble.
    return max((each for each in ties if any(ties[each])), key=ties.__getitem__, default=None)


def fatal_among(findings: Iterable[Finding]) -> Finding | None:
    """The first mistake that ends a job, though nothing ties it to this failure."""
    errors = (each for each in findings if each.status == "error" and each.check in _ANY)
    return next((each for each in errors if _ENDS_THE_JOB.search(each.message)), None)


def _ties(finding: Finding, fit: _Fit, diagnosis: Diagnosis, clues: Clues) -> tuple[int, ...]:
    """What ties a finding to the failure, the surest tie first. All zero where nothing does."""
    message, is_error = finding.message, finding.status == "error"
    if finding.check == "spec" and is_error and _UNREAD_SPEC.search(message):
        return (diagnosis.phase == "startup" and diagnosis.kind in _OF_AN_UNREAD_SPEC,)
    prose = _LINE.sub("", PATH.sub(" ", message))
    settings = [last_part(each) for each in _SETTING.findall(prose)]
    terms = {*settings, *re.findall(r"-?\w[\w-]*", _SETTING.sub(" ", prose))}
    named_terms = clues.names & terms
    names = _has_path(message, clues) + len(named_terms)
    is_about_another = clues.key not in terms if clues.key else bool(clues.paths) and not names
    if is_about_another or (_SURVIVED.search(message) and not (is_error or named_terms)):
        return (0,)
    # The checks of the paths and the model cannot always tell whether TAO will stop, and then only warn.
    may_stop = is_error or finding.check in ("paths", "model")
    is_of_sort = may_stop and bool(fit.sort and re.search(fit.sort, f"{finding.check}: {message}"))
    is_fatal = is_error and bool(_ENDS_THE_JOB.search(message))
    has_numbers = len(clues.numbers) > 1 and clues.numbers <= terms
    # Any other kind has told more than a like word can.
    stems = _stems("".join(settings[:1])) & _stems(clues.text) if diagnosis.kind in _BY_WORDS else ()
    shared = is_fatal * (has_numbers + len(stems))
    return (0, names > 0 and is_fatal, names > 0 and is_of_sort, is_of_sort, names, shared)


def _has_path(message: str, clues: Clues) -> bool:
    """Whether it is about one of the failure's paths, the folder of one, or a file in one."""
    folders = set(map(posixpath.dirname, clues.paths))
    for path in PATH.findall(message):
        folder = posixpath.dirname(path)
        stands_for_others = " more)" in message and folder in folders
        is_above = any(each.startswith(f"{path}/") for each in clues.paths)
        if path in clues.paths or folder in clues.paths or stands_for_others or is_above:
            return True
    return False


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words_in(text.lower().replace("_", " ")) if len(word) > 3}
