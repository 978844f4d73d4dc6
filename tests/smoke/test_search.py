"""The search for the largest batch, against every limit."""

import pytest

from taorun.smoke.search import next_size


def search(first, limit, smallest=1, **bounds):
    fitted, size = {}, first
    while size:
        assert size not in fitted and size >= smallest
        fitted[size] = size <= limit
        size = next_size(fitted, smallest, **bounds)
    return max((size for size, fits in fitted.items() if fits), default=0), len(fitted)


@pytest.mark.parametrize("first", [*range(1, 17), 20, 24, 32, 50, 64, 100, 128, 512])
def test_seven_starts_are_enough_up_to_four_times_the_first(first):
    for limit in range(4 * first + 1):
        found, starts = search(first, limit)
        assert starts <= 7, limit
        assert found == limit if first <= 16 else limit * 0.8 <= found <= limit, limit


@pytest.mark.parametrize("limit", [9, 17, 100, 1000])
def test_it_goes_on_above_that(limit):
    assert limit * 0.93 <= search(2, limit)[0] <= limit


def test_it_keeps_within_its_bounds():
    assert search(8, 100, largest=12)[0] == 12
    assert search(8, 1, smallest=2)[0] == 0
