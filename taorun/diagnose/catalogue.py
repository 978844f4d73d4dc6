"""The kinds of failure and their signatures, loaded from signatures/*.toml."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from taorun.diagnose.patterns import Regex, compile_any, compile_one, compile_set, exactly, lenient
from taorun.diagnose.user import UserSignature
from taorun.diagnose.values import Kind, Role
from taorun.files import read_toml

_DATA = Path(__file__).with_name("signatures")
# Where one line fits two kinds equally well, the one loaded first wins.
_KIND_FILES = ("machine.toml", "gpu.toml", "ranks.toml", "inputs.toml", "job.toml")
_ROLE_ORDER = {role: rank for rank, role in enumerate(Role)}


class Signature(NamedTuple):
    kind: str
    role: Role
    pattern: str
    literal: str = ""  # the line must hold this too
    unless: str = ""  # and must not match this
    details: Sequence[str] = ()  # further patterns whose named groups describe the failure
    advice: str | None = None
    from_user: bool = False


class Catalogue:
    """Reads its files and compiles its expressions on first use, so that the job's start does not wait."""

    def __init__(self, user: Sequence[UserSignature] = ()) -> None:
        self._user = user

    def load(self) -> None:
        """Raises if taorun's own files, or RE2, are broken."""
        _ = self.kinds, self.signatures, compile_one(_output()["warning"])

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        kinds = {
            name: Kind(name, each["action"], each["title"], each["advice"]) for name, each in _kinds().items()
        }
        for own in self._user:
            advice = own.advice or "One of your own signatures matched; the quoted lines show where."
            kinds.setdefault(own.kind, Kind(own.kind, "stop", own.kind.replace("_", " "), advice))
        return kinds

    @cached_property
    def signatures(self) -> Sequence[Signature]:
        """The user's first, and then by role."""
        found = [_from_user(own) for own in self._user]
        found += [Signature("", Role.HARMLESS, lenient(pattern)) for pattern in _output()["harmless"]]
        for role in Role:
            found += _built_in(role.value, role)
        return sorted(found, key=lambda each: (not each.from_user, _ROLE_ORDER[each.role]))

    def outranks(self, kind: str, other: str) -> bool:
        """Whether `kind` is the better explanation where the signs of both appear."""
        return other in _kinds().get(kind, {}).get("outranks", ())

    @cached_property
    def trigger(self) -> Regex:
        """Finds the next line that deserves a closer look."""
        own = [exactly(each.literal) if each.literal else each.pattern for each in self._alarming()]
        return compile_any(own + [pattern for _, pattern in self._markers])

    def classify(self, line: bytes) -> tuple[Signature | None, set[str]]:
        """The signature that fits the line best, and the names of the markers in it."""
        hits, count = sorted(self._set.Match(line) or ()), len(self.signatures)
        fitting = [self.signatures[hit] for hit in hits if hit < count and _holds(self.signatures[hit], line)]
        return self._best(fitting, line), {self._markers[hit - count][0] for hit in hits if hit >= count}

    def classify_traceback(self, last_lines: bytes) -> Signature | None:
        """For an exception that says too little: what the place where it was raised tells."""
        hits = self._traceback_set.Match(last_lines)
        return self._tracebacks[min(hits)] if hits else None

    def _best(self, fitting: Sequence[Signature], line: bytes) -> Signature | None:
        if not fitting or fitting[0].role is Role.HARMLESS:
            return None
        best = fitting[0]
        if best.from_user:
            return best
        for rival in fitting[1:]:
            if rival.role is best.role and self.outranks(rival.kind, best.kind):
                best = rival
        if best.role in (Role.CAUSE, Role.VAGUE, Role.FALLOUT) and self._is_warning(best, line):
            alarms = (each for each in fitting if each.role is Role.ALARM)
            return next(alarms, best._replace(role=Role.HINT))
        return best

    def _is_warning(self, signature: Signature, line: bytes) -> bool:
        """An error that is quoted in a warning was caught."""
        warning = compile_one(_output()["warning"]).search(line)
        return bool(
            warning
            and signature.kind not in ("interrupted", "nan_loss")  # these are logged at any level
            and warning.start() < compile_one(signature.pattern).search(line).start()
            and b"op_kernel.cc" not in line  # TensorFlow's first word of the error that ends it
        )

    def _alarming(self) -> Iterator[Signature]:
        return (each for each in self.signatures if each.role is not Role.HARMLESS)

    @cached_property
    def _set(self) -> Regex:
        return compile_set([each.pattern for each in self.signatures] + [each for _, each in self._markers])

    @cached_property
    def _traceback_set(self) -> Regex:
        return compile_set(each.pattern for each in self._tracebacks)

    @cached_property
    def _tracebacks(self) -> Sequence[Signature]:
        return list(_built_in("traceback", Role.VAGUE))

    @cached_property
    def _markers(self) -> Sequence[tuple[str, str]]:
        return [(name, lenient(each)) for name, patterns in _output()["markers"].items() for each in patterns]


@cache
def _kinds() -> dict[str, Any]:
    return {name: table for file in _KIND_FILES for name, table in read_toml(_DATA / file).items()}


@cache
def _output() -> dict[str, Any]:
    return read_toml(_DATA / "output.toml")


def _built_in(key: str, role: Role) -> Iterator[Signature]:
    for kind, table in _kinds().items():
        for pattern in table.get(key, ()):
            unless = lenient(table["unless"]) if "unless" in table else ""
            details = [lenient(each) for each in table.get("details", ())]
            yield Signature(kind, role, lenient(pattern), unless=unless, details=details)


def _from_user(own: UserSignature) -> Signature:
    pattern = f"(?:{own.pattern})" if own.pattern else exactly(own.literal or "")
    return Signature(own.kind, own.role, pattern, own.literal or "", advice=own.advice, from_user=True)


def _holds(signature: Signature, line: bytes) -> bool:
    if signature.unless and compile_one(signature.unless).search(line):
        return False
    return signature.literal.encode() in line
