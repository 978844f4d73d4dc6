"""The one pass over all the output: which lines deserve a closer look."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from taorun.diagnose.patterns import Regex

_THREADS = 2
_WITHOUT_THREADS = 2  # blocks; most logs end there


class Block(NamedTuple):
    lines: bytes
    text: bytes  # the same, with every line ending in a newline
    hits: list[int]  # a position in each line of interest


def search(trigger: Regex, lines: bytes) -> Block:
    text = lines.replace(b"\r", b"\n")
    hits, position = [], 0
    while position < len(text) and (hit := trigger.search(text, position)):
        hits.append(min(hit.start(), len(text) - 1))
        position = text.index(b"\n", hits[-1]) + 1
    return Block(lines, text, hits)


def search_ahead(trigger: Regex, blocks: Iterable[bytes]) -> Iterator[Block]:
    """In order. RE2 needs no interpreter lock, so other threads search while this one reads."""
    from concurrent.futures import Future, ThreadPoolExecutor

    blocks = iter(blocks)
    yield from (search(trigger, lines) for lines in islice(blocks, _WITHOUT_THREADS))
    under_way: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for lines in blocks:
            under_way.append(pool.submit(search, trigger, lines))
            if len(under_way) > _THREADS:
                yield under_way.popleft().result()
        yield from (each.result() for each in under_way)
