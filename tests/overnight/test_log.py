"""Following a log while its middle is dropped, with a cap small enough to read."""

import os

import pytest

from taorun.journal import log as logs
from taorun.masking import Masker

LINES = [b"%09d\n" % number for number in range(60)]


@pytest.fixture
def follow_in_bursts(monkeypatch, tmp_path):
    """What a follower gets where it looks once after each so many lines."""
    for name, size in (("CAP", 200), ("HEAD", 20), ("TAIL", 50)):
        monkeypatch.setattr(logs, name, size)

    def follow(burst):
        path, unwritten = tmp_path / "output.log", list(LINES)
        log = logs.Log(os.open(path, os.O_RDWR | os.O_CREAT), path, Masker(), pytest.fail)

        def write_more():
            for line in unwritten[:burst]:
                log.write(line)
            del unwritten[:burst]
            return bool(unwritten)

        followed = b"".join(logs.follow(path, write_more))
        log.close()
        assert path.stat().st_size <= logs.CAP
        return followed

    return follow


@pytest.mark.parametrize("burst", [1, 6])
def test_a_follower_that_keeps_up_misses_nothing(follow_in_bursts, burst):
    assert follow_in_bursts(burst) == b"".join(LINES)


def test_a_follower_that_fell_behind_is_told_how_much_it_missed(follow_in_bursts):
    head, gap, tail = follow_in_bursts(len(LINES)).replace(b"]\n", b"\n[").split(b"\n[")
    everything = b"".join(LINES)
    assert everything.startswith(head) and everything.endswith(tail)
    assert len(head) + int(gap.split()[1]) + len(tail) == len(everything)
