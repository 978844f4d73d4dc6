"""The one pass over all the output: which lines deserve a closer look."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import NamedTuple

from taorun.diagnose.patterns import Regex
from taorun.lazy import LazyModule

futures = LazyModule("concurrent.futures")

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
    blocks = iter(blocks)
    yield from (search(trigger, lines) for lines in islice(blocks, _WITHOUT_THREADS))
    under_way: deque[Callable[[], Block]] = deque()
    with ExitStack() as stack:
        pool = None
        for lines in blocks:
            try:
                pool = pool or stack.enter_context(futures.ThreadPoolExecutor(_THREADS))
                under_way.append(pool.submit(search, trigger, lines).result)
            except RuntimeError:  # the machine has no thread left, or the main thread has ended
                under_way.append(partial(search, trigger, lines))
                break
            if len(under_way) > _THREADS:
                yield under_way.popleft()()
        yield from (finish() for finish in under_way)
    yield from (search(trigger, lines) for lines in blocks)
