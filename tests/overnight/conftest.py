from contextlib import ExitStack

import pytest

from tests.overnight.desk import WAYS_IN, Desk
from tests.rig.launchers import RELEASES, LauncherStage
from tests.standin.stage import Stage


@pytest.fixture
def desk_with(tmp_path):
    """A desk with one of WAYS_IN, or with a release of the real launcher."""

    def make(way_in="launcher", machine=None):
        if way_in in RELEASES:
            return desks.enter_context(Desk(LauncherStage(tmp_path, way_in, machine)))
        return desks.enter_context(Desk(Stage(tmp_path, machine, **WAYS_IN[way_in])))

    with ExitStack() as desks:
        yield make
