"""A few nights of the soak, and proof that its counters can count."""

import math
from subprocess import CompletedProcess

import pytest

from tests.overnight.audit import Audit
from tests.overnight.desk import ENDLESS, TAORUN, finished
from tests.overnight.faults import EPOCHS, draw, live_through, workers
from tests.standin import checkpoints
from tests.standin.machine import Machine

SEED, NIGHTS = 1, 12


def test_nights_of_random_faults_do_no_harm(tmp_path):
    nights = [draw(SEED, number) for number in range(NIGHTS)]
    with workers(3) as pool:
        mornings = list(pool.map(live_through, nights, (tmp_path / str(number) for number in range(NIGHTS))))
    assert {night: each.harm for night, each in zip(nights, mornings, strict=True) if each.harm} == {}
    assert any(morning.landed for morning in mornings)


def test_orphans_of_each_sort_are_counted(desk_with):
    desk = desk_with("launcher", ENDLESS)
    taorun = desk.start(*desk.job())
    audit = Audit(desk, EPOCHS)
    desk.wait_for_training()
    taorun.kill()
    harm = audit.harm([finished(taorun)]).found()
    assert {orphan.split()[0] for orphan in harm.pop("orphans")} == {"process", "container", "scratch"}
    assert harm == {}


@pytest.fixture
def audit_of(desk_with):
    def run(machine):
        desk = desk_with("container", machine)
        words = desk.job(epochs=EPOCHS)
        audit = Audit(desk, EPOCHS)
        desk.taorun("--max-attempts", "1", *words)
        audit.protect_checkpoints()
        assert audit.harm([]).found() == {}
        return desk, audit

    return run


def test_damage_to_a_finished_run_is_counted(audit_of):
    desk, audit = audit_of(Machine())
    (journal,) = desk.journals()
    journal.write_text(journal.read_text() + '{"event": "no')
    desk.spec.write_text("")
    *_, last = sorted(desk.results.glob("weights/*"))
    checkpoints.truncate(last)
    harm = audit.harm([])
    assert harm.unreadable_journals == [str(journal)]
    assert harm.changed_user_files == [str(desk.spec), str(last)]
    assert [claim.split()[1] for claim in harm.false_successes] == ["record", "model"]


def test_only_a_diverged_checkpoint_may_be_set_aside_and_none_deleted(audit_of):
    desk, audit = audit_of(Machine())
    sound, diverged = (
        sorted(desk.results.glob("weights/*"))[0],
        desk.results / "weights/ssd_resnet18_epoch_004.hdf5",
    )
    checkpoints.save(checkpoints.Checkpoint(epoch=4, step=16, loss=math.nan), diverged)
    audit.protect_checkpoints()
    (aside := desk.results / "set-aside-1/weights").mkdir(parents=True)
    for path in (sound, diverged):
        path.rename(aside / path.name)
    assert audit.harm([]).changed_user_files == [str(sound)]
    (aside / diverged.name).unlink()
    assert audit.harm([]).changed_user_files == [str(sound), str(diverged)]


def test_status_0_after_a_nan_loss_and_a_traceback_are_counted(audit_of):
    _, audit = audit_of(Machine(max_learning_rate=0.001, from_epoch=2))
    lie = CompletedProcess([*TAORUN, "ssd"], 0, "", "")
    crash = CompletedProcess([*TAORUN, "ssd"], 1, "", '  File "taorun/__main__.py", line 5\nKeyError: 1\n')
    assert audit.harm([lie, crash]).found().keys() == {"false_successes", "crashes"}
