"""A comparison for the terminal: a column for each run, in as many blocks as the width needs."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from taorun.report.comparison import CHANGED_NOTE, Comparison
from taorun.report.wording import fitted, one_line, plain, width_of

_MARGIN = len("effective batch") + 2
_WIDEST_VALUE = 28  # a longer one, such as a path, gets a line of its own


def comparison_table(comparison: Comparison, width: int) -> str:
    labels = [fitted(each, _WIDEST_VALUE).rstrip() for each in comparison.labels]
    settings = comparison.setting_rows()
    ids = [run.id for run in comparison.runs]
    head = {"": labels, **({"id": ids} if ids != labels else {}), **comparison.result_rows()}
    long = {name: row for name, row in settings.items() if max(map(len, row)) > _WIDEST_VALUE}
    short = {name: row for name, row in settings.items() if name not in long}
    sizes = [max(map(width_of, column)) + 2 for column in zip(*head.values(), *short.values(), strict=True)]
    parts = [
        "\n".join(_lines(rows, places, sizes, width))
        for places in _blocks(sizes, width)
        for rows in (head, short)
    ]
    padded = [fitted(each, max(map(width_of, labels))) for each in labels]
    for name, row in long.items():
        lines = (f"  {label}  {value}" for label, value in zip(padded, row, strict=True))
        parts.append("\n".join([_end_of(name, width), *lines]))
    notes = [] if settings else ["No setting differs in their specs and TAO's arguments."]
    notes += [CHANGED_NOTE] if comparison.has_changed_values else []
    notes += [f"warning: {warning}" for warning in comparison.warnings]
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return plain("\n\n".join(filter(None, [*parts, "\n".join(map(wrapper.fill, notes))])))


def _end_of(setting: str, width: int) -> str:
    """A path in a spec, less its first blocks where it is too long."""
    name = one_line(setting)
    return name if len(name) <= width else f"...{name[3 - width :].partition('.')[2] or name[3 - width :]}"


def _blocks(sizes: Sequence[int], width: int) -> Iterator[list[int]]:
    """The places of the runs that fit beside each other."""
    block: list[int] = []
    for place, size in enumerate(sizes):
        if block and _MARGIN + sum(sizes[each] for each in block) + size - 2 > width:
            yield block
            block = []
        block.append(place)
    yield block


def _lines(
    rows: Mapping[str, Sequence[str]], places: list[int], sizes: Sequence[int], width: int
) -> Iterator[str]:
    for name, row in rows.items():
        if len(name) > _MARGIN - 2:
            yield _end_of(name, width)
        lead = name if len(name) <= _MARGIN - 2 else ""
        yield (lead.ljust(_MARGIN) + "".join(fitted(row[place], sizes[place]) for place in places)).rstrip()
