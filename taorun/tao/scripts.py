"""What the rest of a `bash -c` script means for the job in it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from taorun.tao.shell import Token, expand, is_unresolved, tokens_of
from taorun.tao.site import Site


class Redirect(NamedTuple):
    path: Path | None  # None where the host cannot see it
    appends: bool


def leaves_in_background(tail: str) -> bool:
    """Whether the script sends the job off with `&`, never to wait for it."""
    ends = (text.strip() for kind, text in tokens_of(tail) if kind == "separator")
    return next((end for end in ends if end not in ("|", "|&")), "") == "&" and "wait" not in tail


def joints(tail: str) -> set[str]:
    """The operators by which other commands follow the job, such as `|` and `&&`."""
    found, pending = set(), None
    for kind, text in tokens_of(tail):
        if kind == "separator":
            pending = pending or text.strip("()\n") or ";"
        elif pending:
            found.add(pending)
            pending = None
    return found


def redirects(tail: str, site: Site) -> Iterator[Redirect]:
    """The files that the job's output is sent to."""
    own = list(takewhile(lambda token: token[0] != "separator", tokens_of(tail)))
    for (kind, operator), (_, target) in pairwise(own):
        if kind == "redirect" and operator.endswith(">"):
            path = expand(target, site.env)
            if (operator, path) != ("2>", "/dev/null"):
                seen = None if path.startswith("/dev/") else site.to_host(path)
                yield Redirect(seen, appends=operator.endswith(">>"))


def once_only(tokens: Sequence[Token], words: Sequence[str], site: Site) -> tuple[int, str] | None:
    """Where to insert what, so that a retry can run this earlier command of the script without harm."""
    program = Path(words[0]).name
    if program == "mkdir":
        return tokens[0].end, " -p"
    # What it did to the host's files is still done, and by now those files may be checkpoints.
    operands = [word for word in words[1:] if not word.startswith("-")]
    lasts = any(is_unresolved(word) or not word.startswith("/") or site.to_host(word) for word in operands)
    if program in ("rm", "rmdir", "mv") and lasts:
        return tokens[0].start, ": "
    return None
