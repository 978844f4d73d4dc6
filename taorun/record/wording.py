"""Commands, times and untrusted text, as people are shown them."""

import re
import shlex
from collections.abc import Mapping
from datetime import datetime, timezone

from taorun.masking import PLACEHOLDER


def shell_line(words: list[str], env: Mapping[str, str] | None = None) -> str:
    """Ready to paste: a masked secret becomes a variable, so `<KEY>` is "$KEY"."""

    def quote(word: str) -> str:
        parts = enumerate(PLACEHOLDER.split(word))
        return (
            "".join(f'"${part}"' if index % 2 else shlex.quote(part) for index, part in parts if part) or "''"
        )

    return " ".join([*(f"{name}={quote(value)}" for name, value in (env or {}).items()), *map(quote, words)])


def duration(seconds: float, *, rough: bool = False) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24} days"
    if hours:
        return f"{hours} h" if rough else f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if minutes >= 2 else f"{seconds:.0f} s"


def seconds_between(start: str | None, end: str | None) -> float:
    """None is now."""
    return max(0.0, (_parse(end) - _parse(start)).total_seconds())


def plain(text: str) -> str:
    """Text from a log or a spec must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def local_time(time: str | None) -> str:
    return _parse(time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def _parse(time: str | None) -> datetime:
    return datetime.fromisoformat(time.replace("Z", "+00:00")) if time else datetime.now(timezone.utc)
