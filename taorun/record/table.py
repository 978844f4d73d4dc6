"""Runs as a table that fits the terminal."""

from collections.abc import Sequence

from taorun.record.brief import Brief
from taorun.record.wording import duration, plain, seconds_between

_HEADINGS = ("id", "name", "network", "outcome", "attempts", "epoch", "changes", "age")
_MAY_SHRINK = (1, 2, 6)
_NARROWEST = 7


def runs_table(briefs: Sequence[Brief], width: int) -> str:
    rows = [_HEADINGS, *map(_row, briefs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * len(widths) - 2 <= width else " "
    while sum(widths) + len(widths) - 1 > width:
        widest = max(_MAY_SHRINK, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    return plain("\n".join(gap.join(map(_fit, row, widths)).rstrip() for row in rows))


def _row(brief: Brief) -> tuple[str, ...]:
    if brief.outcome == "damaged":
        return brief.id, "?", "?", brief.outcome, "?", "?", "?", "?"
    epoch = "/".join(str(number) for number in (brief.epoch, brief.epochs) if number) if brief.epoch else "-"
    if brief.outcome == "running" and brief.expected_end:
        when = f"{duration(seconds_between(None, brief.expected_end), rough=True)} left"
    else:
        when = duration(seconds_between(brief.started, None), rough=True)
    name, network = brief.name or "-", brief.network or "-"
    return brief.id, name, network, brief.outcome, str(brief.attempts), epoch, brief.remedies or "-", when


def _fit(text: str, width: int) -> str:
    """Names in a series differ at their ends, so the middle goes."""
    if len(text) <= width:
        return text.ljust(width)
    return f"{text[: width // 2]}~{text[len(text) - (width - 1) // 2 :]}"
