"""Which cases of a test are in CI's short selection. The rest are marked `matrix`."""

import pytest


def for_each(name, values, *in_short_selection):
    marks = {value: () if value in in_short_selection else pytest.mark.matrix for value in values}
    return pytest.mark.parametrize(name, [pytest.param(value, marks=each) for value, each in marks.items()])
