import pytest

from tests.released.machine import empty_machine, restore


@pytest.fixture(autouse=True)
def _machine_as_the_release_left_it():
    with empty_machine():
        restore()
        yield
