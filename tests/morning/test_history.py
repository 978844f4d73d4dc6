"""One curve across a run's attempts."""

import json

import pytest

from taorun.tao.status import Status, StatusReader
from tests.report.records import Record


def from_checkpoint(start, epoch=0, step=0, stamp="a"):
    checkpoint = {"folder": "/out", "name": "saved", "epoch": epoch, "step": step, "stamp": stamp}
    field = "resumed_from" if start == "resume" else "weights_from"
    return {field: "/out/saved", "state": {"footing": {"start": start, "checkpoint": checkpoint}}}


def curve(record):
    return [(each.epochs_trained, each.epoch, each.attempt, each.score) for each in record.read().history]


@pytest.fixture
def failed_in_epoch_3():
    record = Record().start(state={"footing": {"results": "/out"}}).epochs(0.1, 0.2, 0.9)
    return record.write("files_written", state=["a"]).fail()


CASES = {
    "a resume replaces what is trained again": (
        from_checkpoint("resume", 1),
        2,
        [(1, 1, 1, 0.1), (2, 2, 2, 0.5)],
    ),
    "a restart from weights counts on": (
        from_checkpoint("weights", 2),
        1,
        [(1, 1, 1, 0.1), (2, 2, 1, 0.2), (3, 1, 2, 0.5)],
    ),
    "also where the file names only its step": (
        from_checkpoint("weights", step=10),
        1,
        [(1, 1, 1, 0.1), (2, 1, 2, 0.5)],
    ),
    "a fresh start forgets": ({}, 1, [(1, 1, 2, 0.5)]),
}


@pytest.mark.parametrize("start, first, expected", CASES.values(), ids=CASES)
def test_after_a_retry(failed_in_epoch_3, start, first, expected):
    assert curve(failed_in_epoch_3.start(**start).epochs(0.5, first=first)) == expected


def test_a_step_back_goes_on_from_the_attempt_that_saved_the_file(failed_in_epoch_3):
    record = failed_in_epoch_3.start(**from_checkpoint("weights", 2)).epochs(0.4).fail()
    record.start(**from_checkpoint("resume", 1)).epochs(0.5, first=2)
    assert curve(record) == [(1, 1, 1, 0.1), (2, 2, 3, 0.5)]


def test_an_older_record_has_its_samples_and_a_step_counter_its_scores():
    older = Record().start().write("sampled", epoch=1, loss=9.0).write("sampled", epoch=1, loss=3.0)
    assert [(each.epoch, each.loss) for each in older.read().history] == [(1, 3.0)]
    counts_steps = Record("b").start().write("scored", name="mIoU", value=0.3)
    assert curve(counts_steps) == [(None, None, 1, 0.3)]


def status_of(tmp_path, *records):
    (tmp_path / "status.json").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    (status := Status(StatusReader(tmp_path), epochs=2)).update()
    return status


def test_equal_scores_of_two_validations_both_count(tmp_path):
    def record(epoch, loss):
        return {"epoch": epoch, "graphical": {"validation_loss": loss}, "kpi": {"validation_accuracy": "1.0"}}

    closing = {"kpi": {"validation_accuracy": 1.0}}
    status = status_of(tmp_path, record(1, "0.3"), record(2, "0.2"), record(None, "0.2"), closing)
    assert [each.epoch for each in status.take_scores()] == [1, 2]


def test_lightnings_mean_loss_belongs_to_the_epoch_before_it(tmp_path):
    ends = [{"epoch": epoch, "max_epoch": 1} for epoch in (0, 1)]
    means = [{"message": "Train metrics generated.", "kpi": {"train_loss": loss}} for loss in (2.0, 1.0)]
    assert status_of(tmp_path, ends[0], means[0], ends[1], means[1]).losses == {1: 2.0, 2: 1.0}
    assert status_of(tmp_path, means[0], ends[0], means[1], ends[1]).losses == {}
