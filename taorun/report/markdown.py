"""Text into Markdown, where it stays text and names nobody's home folder."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from taorun.record.wording import plain

_ANY_HOME = re.compile(r"(?<=/home/)[\w@-]+(?:\.[\w@-]+)*")


def code(text: str) -> str:
    text = " ".join(text.split())
    ticks = _longer_run_of_backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def prose(text: str) -> str:
    """For a sentence that may quote a path or a setting."""
    return re.sub(r"[\\`*\[\]<>&$|~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(without_homes(text).split()))


def fenced(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(lines)
    fence = _longer_run_of_backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(code(cell).replace("|", r"\|") if cell else "" for cell in cells) + " |"

    return "\n".join([row(head), "|" + " --- |" * len(head), *map(row, rows)])


def document(blocks: Iterable[str]) -> str:
    return without_homes(plain("\n\n".join(blocks))) + "\n"


def without_homes(text: str) -> str:
    home = Path("~").expanduser()
    for path in sorted({str(home), str(home.resolve())} - {"/"}, key=len, reverse=True):
        # A home of one part, like /root, may as well be the end of another path.
        start = r"(?<![\w.])" if path.count("/") == 1 else ""
        text = re.sub(rf"{start}{re.escape(path)}(?![\w-]|\.\w)", "~", text)
    return _ANY_HOME.sub("USER", text)


def _longer_run_of_backticks(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
