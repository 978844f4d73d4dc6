"""Which batch to try next. Sizes here count whole units, such as the identities of re_identification."""

import math
from collections.abc import Mapping

_STARTS = 7
_REACH = 4  # times the first size
_HEADROOM = 0.9


def next_size(fitted: Mapping[int, bool], smallest: int, largest: float = math.inf) -> int | None:
    """The next size after these, of which the first is the spec's. None once the search is over.

    Up to four times the first, it takes seven starts at most. That is exact for a first size up to 16.
    """
    first, left = next(iter(fitted)), _STARTS - len(fitted)
    low = max((size for size, fits in fitted.items() if fits), default=smallest - 1)
    failed = min((size for size, fits in fitted.items() if not fits), default=math.inf)
    is_beyond = low > _REACH * first
    unseen = 3 * low if is_beyond else (_REACH + 1) * first + 1
    high = int(min(failed if failed < math.inf else unseen, largest + 1))
    is_close_enough = high - low <= low // 16 if is_beyond else left <= 0 and low >= smallest
    if high - low <= 1 or is_close_enough:
        return None
    if high - low > 2**left and high > 8 * low and not is_beyond:  # too wide to halve: find the magnitude
        return max(math.isqrt(max(low, 1) * high), low + 1)
    return (low + high) // 2


def with_headroom(size: int, smallest: int) -> int:
    """A few steps do not meet the largest image, or the one with the most boxes."""
    return max(int(size * _HEADROOM), smallest)
