"""Hours of a job's life, a second a tick."""

import pytest

from taorun.supervisor.hang_detector import HangDetector
from taorun.supervisor.hang_detector import SignsOfLife as Signs

STEP = (1, Signs(advanced=True, went_on=True, busy=True))
IDLE, BUSY, UNSEEN = Signs(busy=False), Signs(busy=True), Signs()
FOREVER = 200_000


def end_of(*spells, grace=30, hang_timeout=None):
    """Why the job is ended, and how long into the last spell."""
    detector = HangDetector(grace, hang_timeout)
    for index, (seconds, signs) in enumerate(spells):
        for second in range(seconds):
            if verdict := detector.tick(1, signs):
                assert index == len(spells) - 1, "ended too early"
                return verdict, second
    return None


CASES = {
    "idle in training": ([STEP, (FOREVER, IDLE)], ("hang", 600)),
    "a deadlock keeps the GPU busy": ([STEP, (FOREVER, BUSY)], ("hang", 3600)),
    "what cannot be seen may be busy": ([STEP, (FOREVER, UNSEEN)], ("hang", 3600)),
    "idle at the start": ([(FOREVER, IDLE)], ("hang", 1800)),
    "a long pull, then graph building": ([(20_000, Signs(went_on=True)), (7000, BUSY), STEP], None),
    "a long validation teaches patience": ([STEP, (2999, BUSY), STEP, (FOREVER, BUSY)], ("hang", 15_000)),
    "a stopped job": ([STEP, (FOREVER, Signs(busy=False, stopped=True))], None),
    "a fatal line": ([STEP, (99, Signs(fatal=True))], ("fatal", 30)),
    "an alarm between slow reports": ([STEP, (60, BUSY), STEP, (60, Signs(fatal=True)), STEP], None),
    "a caught error before graph building": ([(300, Signs(busy=True, fatal=True)), STEP], None),
    "a caught error before a silent validation": ([STEP, (3000, Signs(busy=True, fatal=True)), STEP], None),
    "a caught error before a rising count": ([STEP, (9000, Signs(went_on=True, fatal=True)), STEP], None),
    "an error and then nothing": ([(99, Signs(busy=False, fatal=True))], ("fatal", 30)),
    "an error and then a spin": ([STEP, (FOREVER, Signs(busy=True, fatal=True))], ("hang", 3600)),
    "ranks spin for one that died": (
        [STEP, (99, Signs(busy=True, fatal=True, others_may_spin=True))],
        ("fatal", 30),
    ),
    "records go on after a NaN": (
        [STEP, (99, Signs(advanced=True, went_on=True, busy=True, fatal=True, has_diverged=True))],
        ("fatal", 30),
    ),
}


@pytest.mark.parametrize("spells, end", CASES.values(), ids=CASES)
def test_when_a_job_is_ended(spells, end):
    assert end_of(*spells) == end


def test_a_given_timeout_holds_however_busy_the_job():
    assert end_of(STEP, (FOREVER, BUSY), hang_timeout=100) == ("hang", 100)


def test_a_suspended_laptop_is_no_hang():
    assert HangDetector(30, hang_timeout=60).tick(8 * 3600, IDLE) is None
