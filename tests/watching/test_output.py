import json

import pytest

from taorun.diagnose import Catalogue, Scanner
from taorun.supervisor.output import Output
from taorun.tao.status import Status, StatusReader
from tests.user import EPOCH


def output_of(*chunks):
    log, notes = bytearray(), []
    output = Output(Catalogue(), notes.append, log.extend)
    for stream, data in chunks:
        output.add(stream, data)
    output.finish()
    return output, bytes(log), notes


def test_one_stream_is_logged_byte_for_byte():
    assert output_of((1, b"a\r\nb"), (1, b"c\rd"), (1, b"e"))[1] == b"a\r\nbc\rde"


def test_another_stream_does_not_cut_a_message_in_two():
    output, _, _ = output_of((2, b"RuntimeError: CUDA out"), (1, b"hello\n"), (2, b" of memory\n"))
    assert output.scanner.fatal.kind == "gpu_oom"


def test_a_bar_drawn_before_an_error_is_no_progress_after_it():
    output, _, _ = output_of(
        (1, b"Epoch 1/2\n\r1/9 [=>..] - loss: 2.0"), (2, b"RuntimeError: CUDA out of memory\n")
    )
    assert output.scanner.fatal.kind == "gpu_oom"


def test_a_line_that_only_ever_grows_is_still_heard():
    output, _, _ = output_of()
    for _ in range(2):
        output.add(1, b".")
        output.tick()
    assert output.said_something_new()


def test_a_fault_in_a_detector_leaves_the_log_and_the_exit_status(monkeypatch):
    monkeypatch.setattr(Scanner, "feed", lambda *_: 1 / 0)
    output, log, notes = output_of((1, b"a\n"))
    assert (log, len(notes), output.scanner.fatal) == (b"a\n", 1, None)
    assert [output.diagnose(status).outcome for status in (0, 1)] == ["succeeded", "failed"]


def test_only_this_attempts_status_records_count(tmp_path):
    path, success = tmp_path / "status.json", '{"status": "SUCCESS", "message": "Experiment complete."}\n'
    path.write_text(success)
    status = Status(StatusReader(tmp_path, [len(success)]))
    finished = []
    for text in (
        '{"status": "SUCCESS", "message": "Evaluation metrics"}\n',
        "[]\nnot JSON\n",
        success[:9],
        success[9:],
    ):
        with path.open("a") as file:
            file.write(text)
        status.update()
        finished.append(status.finished)
    assert finished == [False, False, False, True]


@pytest.mark.parametrize(
    "line, is_progress",
    [
        ("Evaluated {}/4000 images", True),
        ("12:00:{} wrote {} records", True),
        ("Evaluated {}/4000 images, 0 errors", True),
        ("calibrating: {}.5%", True),
        ("2026-12-{} 10:00:{},123 still here", False),
        ("[1700000000.{}] heard nothing for {} s", False),
        ("WARNING: rank 1 has not answered {} times", False),
        ("reconnecting, attempt {}", False),
        ("queue holds 3 items, load 0.{}", False),
    ],
)
def test_a_rising_count_is_a_sign_of_life_and_a_clock_is_none(line, is_progress):
    output, _, _ = output_of((1, EPOCH.format(1, 2).encode()))
    heard = []
    for number in (10, 11, 12):
        output.add(1, line.format(number, number).encode() + b"\n")
        heard.append(output.said_something_new())
    assert heard == [True, is_progress, is_progress]


@pytest.mark.parametrize(
    "line, numbers, heard",
    [("GPU at {} C", [41, 42, 41, 42], [1, 1, 0, 0]), ("image {}/2", [1, 2, 2, 1, 2], [1, 1, 0, 1, 1])],
)
def test_a_count_must_pass_its_highest_unless_it_has_reached_its_total(line, numbers, heard):
    output, _, _ = output_of((1, EPOCH.format(1, 2).encode()))
    lines = (line.format(number).encode() + b"\n" for number in numbers)
    assert [output.add(1, each) or output.said_something_new() for each in lines] == heard


def status_of(tmp_path, *records, epochs=None):
    (tmp_path / "status.json").write_text("".join(json.dumps(each) + "\n" for each in records))
    status = Status(StatusReader(tmp_path), epochs)
    status.update()
    return status


STARTED, STEP = {"status": "STARTED"}, {"status": "RUNNING", "epoch": 1}
PRUNED, TRAINED = ({"status": "SUCCESS", "message": f"{what} finished"} for what in ("Pruning", "Training"))


@pytest.mark.parametrize(
    "records, finished",
    [
        ([STARTED, PRUNED, STARTED], False),
        ([STARTED, STEP, STARTED, PRUNED], False),
        ([STARTED, PRUNED, STARTED, STEP, TRAINED], True),
        ([STARTED, STEP, TRAINED, STARTED], True),
    ],
)
def test_another_commands_success_is_not_the_trainings(tmp_path, records, finished):
    assert status_of(tmp_path, *records).finished == finished


def test_lightnings_scores_get_their_epochs_counted_from_1_even_where_they_are_equal(tmp_path):
    kpi = {"kpi": {"val_acc": 0.5}}
    validation = {"message": "Eval metrics generated.", **kpi}
    records = [each for epoch in (0, 1) for each in (validation, {"epoch": epoch, "max_epoch": 1, **kpi})]
    assert [score.epoch for score in status_of(tmp_path, *records, epochs=2).take_scores()] == [1, 2]
