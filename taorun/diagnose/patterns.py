"""RE2, set up for output: any bytes, no match across lines, linear time."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from taorun.lazy import LazyModule, lazy_pattern

re2 = LazyModule("re2")
Regex = Any  # re2 ships no types

_GROUP_NAME = lazy_pattern(r"(?<!\\)\(\?P?<\w+>")
# Forums turn straight quotes into typographic ones, and libraries change theirs between releases.
_ANY_QUOTE = r"""(?:['"`]|\xe2\x80[\x98\x99\x9c\x9d])"""
_MEMORY_PER_CHARACTER = 512


def _options(*, capture: bool, length: int = 0) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_nl = True
    options.never_capture = not capture
    options.log_errors = False
    # A cap, not an allocation. With too little, RE2 drops its DFA for an engine a hundred times slower.
    options.max_mem = max(12 << 20, length * _MEMORY_PER_CHARACTER)
    return options


def lenient(pattern: str) -> str:
    """The dialect of the built-in signatures: letter case is ignored, and ' is any quote."""
    return "(?i:" + pattern.replace("'", _ANY_QUOTE) + ")"


def exactly(literal: str) -> str:
    return str(re2.escape(literal))


@cache
def compile_one(pattern: str) -> Regex:
    """Raises ValueError with RE2's reason."""
    try:
        return re2.compile(pattern.encode(), _options(capture=True))
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


def compile_any(patterns: Iterable[str]) -> Regex:
    """Finds the first place in a block of lines where any of the patterns matches."""
    # RE2 merges the common prefixes of neighbours only, hence the sorting.
    ordered = sorted(patterns, key=str.lower)
    union = _GROUP_NAME.sub("(?:", "|".join(ordered))
    return re2.compile(f"(?m){union}".encode(), _options(capture=False, length=len(union)))


def compile_set(patterns: Iterable[str]) -> Regex:
    """Tells which of the patterns match one line."""
    patterns = list(patterns)
    members = re2.Set.SearchSet(_options(capture=False, length=sum(map(len, patterns))))
    for pattern in patterns:
        members.Add(pattern.encode())
    members.Compile()
    return members
