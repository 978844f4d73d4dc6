"""The catalogue of all kinds of failure and their signatures, read from signatures/*.toml."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import re2

from taorun.diagnose.signature import (
    Regex,
    Signature,
    UserSignature,
    compile_one,
    compile_set,
    compile_union,
    lenient,
)
from taorun.diagnose.values import Kind, Role

# A line that tells something other than a failure; signatures/output.toml explains each.
Marker = Literal[
    "start",
    "success",
    "last_step",
    "other_success",
    "passed",
    "epochs",
    "not_finite",
    "score",
    "validation",
    "ignored",
    "telemetry",
    "exception",
]
T = TypeVar("T")

# Where one line fits two kinds equally well, the one loaded first wins.
_KIND_FILES = ("machine.toml", "gpu.toml", "ranks.toml", "inputs.toml", "job.toml")
_DEFAULT_ADVICE = "One of your own signatures matched; the quoted lines show where."


class _KindTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One kind's table in the data; signatures/output.toml describes the keys."""

    action: Literal["retry", "stop"]
    title: str
    advice: str
    outranks: tuple[str, ...] = ()
    unless: str = ""
    details: tuple[str, ...] = ()
    traceback: tuple[str, ...] = ()
    # Patterns, under the name of their role.
    cause: tuple[str, ...] = ()
    vague: tuple[str, ...] = ()
    alarm: tuple[str, ...] = ()
    fallout: tuple[str, ...] = ()
    hint: tuple[str, ...] = ()
    verdict: tuple[str, ...] = ()
    ending: tuple[str, ...] = ()
    bug: tuple[str, ...] = ()
    exception: tuple[str, ...] = ()

    def signatures(self, kind: str, role: Role, patterns: Sequence[str]) -> Iterator[Signature]:
        unless = self.unless and lenient(self.unless)
        details = [lenient(each) for each in self.details]
        return (Signature(kind, role, lenient(each), unless=unless, details=details) for each in patterns)


class _OutputFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of signatures/output.toml."""

    warning: str
    harmless: tuple[str, ...]
    markers: dict[Marker, tuple[str, ...]]


class Catalogue:
    """The built-in kinds and signatures, together with the user's."""

    def __init__(self, user: Sequence[UserSignature] = ()) -> None:
        self._tables, output = _read_data()
        self._warning = output.warning
        self._markers = [(name, lenient(each)) for name, group in output.markers.items() for each in group]

        kinds = {
            name: Kind(name, each.action, each.title, each.advice) for name, each in self._tables.items()
        }
        for own in user:
            title = own.kind.replace("_", " ")
            kinds.setdefault(own.kind, Kind(own.kind, "stop", title, own.advice or _DEFAULT_ADVICE))
        self.kinds: Mapping[str, Kind] = kinds

        # In order of precedence: the user's first, and then by role.
        signatures = [own.to_signature() for role in Role for own in user if own.role is role]
        signatures += [Signature("", Role.HARMLESS, lenient(each)) for each in output.harmless]
        for role in Role:
            for kind, table in self._tables.items():
                signatures += table.signatures(kind, role, getattr(table, role.value, ()))
        self.signatures: Sequence[Signature] = signatures

        self._traceback_signatures = [
            signature
            for kind, table in self._tables.items()
            for signature in table.signatures(kind, Role.VAGUE, table.traceback)
        ]

    @cached_property
    def trigger(self) -> Regex:
        """The one regex that is run over all output. It finds the lines worth passing to `classify`."""
        alarming = (each for each in self.signatures if each.role is not Role.HARMLESS)
        patterns = [re2.escape(each.literal) if each.literal else each.pattern for each in alarming]
        return compile_union(patterns + [pattern for _, pattern in self._markers])

    def classify(self, line: bytes) -> tuple[Signature | None, set[Marker]]:
        """The signature that fits the line best, and the markers in the line."""
        indexes, count = sorted(self._line_set.Match(line) or ()), len(self.signatures)
        matched = [self.signatures[index] for index in indexes if index < count]
        markers = {self._markers[index - count][0] for index in indexes if index >= count}
        return self._best([each for each in matched if each.applies_to(line)], line), markers

    def classify_traceback(self, last_lines: bytes) -> Signature | None:
        """The signature that fits an exception joined to the frames above it."""
        indexes = self._traceback_set.Match(last_lines)
        return self._traceback_signatures[min(indexes)] if indexes else None

    def outranks(self, kind: str, other: str) -> bool:
        """Whether `kind` is the better explanation where the signs of both appear."""
        return kind in self._tables and other in self._tables[kind].outranks

    def _best(self, matched: Sequence[Signature], line: bytes) -> Signature | None:
        if not matched or matched[0].role is Role.HARMLESS:
            return None
        best = matched[0]
        if best.from_user:
            return best
        for rival in matched[1:]:
            if rival.role is best.role and self.outranks(rival.kind, best.kind):
                best = rival
        if best.role in (Role.CAUSE, Role.VAGUE, Role.FALLOUT) and self._is_quoted_in_warning(best, line):
            alarms = (each for each in matched if each.role is Role.ALARM)
            return next(alarms, replace(best, role=Role.HINT))
        return best

    def _is_quoted_in_warning(self, signature: Signature, line: bytes) -> bool:
        """Whether the error follows a warning's label, which means that it was caught."""
        if signature.kind in ("interrupted", "nan_loss"):  # these are logged at any level
            return False
        if b"op_kernel.cc" in line:  # TensorFlow first logs the error that ends it as a warning
            return False
        warning = compile_one(self._warning).search(line)
        return bool(warning and (error := signature.find(line)) and warning.start() < error[0])

    @cached_property
    def _line_set(self) -> Regex:
        return compile_set([each.pattern for each in self.signatures] + [each for _, each in self._markers])

    @cached_property
    def _traceback_set(self) -> Regex:
        return compile_set([each.pattern for each in self._traceback_signatures])


@cache
def _read_data() -> tuple[dict[str, _KindTable], _OutputFile]:
    tables: dict[str, _KindTable] = {}
    for name in _KIND_FILES:
        tables |= _read_file(name, dict[str, _KindTable])
    return tables, _read_file("output.toml", _OutputFile)


def _read_file(name: str, schema: type[T]) -> T:
    path = Path(__file__).with_name("signatures") / name
    try:
        return msgspec.toml.decode(path.read_bytes(), type=schema)
    except msgspec.DecodeError as error:
        raise ValueError(f"{path}: {error}") from None
