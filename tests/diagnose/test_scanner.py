import math
import random
import tracemalloc
from dataclasses import replace
from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taorun.diagnose import Progress
from tests.diagnose.helpers import OOM, TRACEBACK, scan, steps


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Epoch 3/80\n 12/748 [>....] - ETA: 5:02 - loss: 9.5 - cls_loss: 2.0", (3, 80, 12, 9.5)),
        (
            "  num_epochs: 5\nEpoch 1:  33%|█▎ | 2/6 [00:01<00:02, val_loss=3, train_loss_step=2.5]",
            (2, 5, 2, 2.5),
        ),
        ("Training: |   | 6/? [00:00<00:00, train_loss_step=1.5]", (None, None, 6, 1.5)),
        ("epoch = 2.25, learning_rate = 5e-06, loss = 1e-05, step = 400 (5.1 sec)", (3, None, 400, 1e-5)),
        ("epoch = 5.1e-05, loss = 0.5, step = 1", (1, None, 1, 0.5)),
        ("Epoch 0/120: loss: 0.25 Time taken: 0:00:00", (1, 120, None, 0.25)),
        ("Epoch: 9/10:, Cur-Step: 30, loss(dice): 0.5, Running average loss:0.7", (10, 10, 30, 0.5)),
        ("Global step 10 (epoch 1/4): total loss: 3.5 (rpn loss: 1.0)", (1, 4, 10, 3.5)),
        ("Epoch(train)  [2][ 50/313]  lr: 1e-3  loss: 0.75", (2, None, 50, 0.75)),
        ("Iter [50/1000] decode.loss_seg: 0.1, loss: 0.5", (None, None, 50, 0.5)),
    ],
)
def test_each_format_of_progress(output, expected):
    progress = scan(output + "\n").progress
    assert (progress.epoch, progress.epochs, progress.step, progress.loss) == expected
    assert (progress.advances, progress.phase) == (1, "training")


def test_an_epochs_header_glued_to_the_last_bar_is_followed():
    bar = "\r2/2 [====] - 8s 8s/step - loss: {} - lr: 0.0016"
    scanner = scan("Epoch 1/3\n" + bar.format(0.5) + "Epoch 2/3\n" + bar.format("nan") + "Epoch 3/3\n")
    assert (scanner.progress.epoch, scanner.epoch_losses[1], list(scanner.epoch_losses)) == (3, 0.5, [1, 2])
    assert scanner.fatal.kind == "nan_loss"


def test_a_summarys_loss_and_step_belong_to_the_epoch_that_ended():
    output = "".join(
        f"Saving checkpoints for step-{3 * epoch}.\nEpoch {epoch}/4: loss: {loss} learning rate: 0.1\n"
        for epoch, loss in ((1, 0.5), (2, "inf"))
    )
    assert (scan(output).epoch_losses, scan(output).finite_steps) == ({1: 0.5, 2: math.inf}, {1: 3})


def test_after_a_resume_in_mid_epoch_the_checkpoints_name_tells_the_epoch():
    restoring = "Restoring states from the checkpoint path at /r/model_epoch_001_step_00009.pth\n"
    assert scan(restoring + "Training: |  | 0/? [00:00<?, ?it/s]\n").progress.epoch is None
    assert scan(restoring + "Training: |  | 4/? [00:00<00:00, 11.33it/s]\n").progress.epoch == 2


@pytest.mark.parametrize(
    "bar",
    [
        " 12/748 [=>....] - ETA: 5:02 - loss: 60.9716",
        "\b\b\r2/2 [======] - 13s 10s/step - loss: 1.0448 - val_accuracy: 0.3750 - lr: 3.0928e-05",
        "Epoch 1:  33%|█▎ | 2/6 [00:01<00:02,  1.42it/s, v_num=1, train_loss_step=3.830]",
    ],
)
def test_a_quote_leaves_out_the_bar_that_its_message_was_glued_to(bar):
    message = "2026-12-26 07:00:01,805 [INFO] root: " + OOM
    assert scan(bar + message).diagnose(1).evidence[0].text == message.strip()
    assert scan(bar + "Something failed\n").diagnose(1).evidence[-1].text == "Something failed"


def test_a_bar_that_is_itself_the_evidence_is_quoted():
    assert (
        "loss: nan" in scan("1/2 [=>.] - ETA: 1s - loss: nan2026-12-26 saved\n").diagnose(1).evidence[0].text
    )


@pytest.mark.parametrize("gap", ["\n        ", ""], ids=["starts below", "goes on below"])
def test_a_message_on_the_lines_below_its_exception_is_quoted(gap):
    output = f"{TRACEBACK}AssertionError: {gap}Too low,\n         got 64\nExecution status: FAIL\n"
    quoted = [each.text for each in scan(output).diagnose(1).evidence]
    assert " ".join(quoted) == "AssertionError: Too low, got 64"


def test_only_new_finite_steps_and_validation_advance():
    assert scan(steps(1, 3) + steps(3, 3) + steps(4, 9, "nan")).progress.advances == 3
    bars = "".join(f"\rValidation DataLoader 0:  9%|# | {step}/9 [00:01]" for step in (0, 1, 1, 2))
    assert scan(bars + "\n").progress.advances == 2


def test_fatal_is_the_first_line_until_training_goes_on():
    scanner = scan("starting\n" + OOM + TRACEBACK + "Validation:  50%|# | 1/2 [00:01]\n")
    assert (scanner.fatal.kind, scanner.fatal.line) == ("gpu_oom", 2)
    scanner.feed(steps(1, 1).encode())
    assert scanner.fatal is None
    scanner.feed((steps(2, 5, "nan") + steps(6, 9, "inf")).encode())
    assert (scanner.fatal.kind, scanner.fatal.line) == ("nan_loss", 8)


def test_idle_reads_the_unfinished_line_and_takes_it_back():
    scanner = scan("1/9 [=>..] - loss: nan")
    assert scanner.fatal is None
    scanner.idle()
    assert scanner.fatal.kind == "nan_loss"
    scanner.feed(b"ometres\n")
    assert scanner.fatal is None


def test_a_burst_ends_at_the_right_place_and_clears_an_alarm():
    epochs = "".join(f"Epoch {epoch}/9\n" + steps(1, 3000) for epoch in range(1, 5))
    scanner = scan(OOM + epochs + "a line of no interest\n" * 9000)
    assert replace(scanner.progress, advances=0) == Progress(
        4, 9, 3000, 1.5, first_epoch=ANY, is_partway=True, phase="training", steps_per_epoch=9999
    )
    assert scanner.diagnose(1).kind == "unknown"


@pytest.mark.parametrize("before", [65_520, 65_530, 200_000])
def test_a_message_inside_an_endless_line_is_found_and_quoted_briefly(before):
    (evidence,) = scan("x" * before + OOM.strip() + "y" * 200_000, chunk=4096).diagnose(1).evidence
    assert "CUDA out of memory" in evidence.text
    assert (evidence.line, len(evidence.text)) == (1, 300)


def test_a_long_line_is_cut_between_words():
    (evidence,) = scan("earlier " * 99 + OOM.strip() + " documentation" * 99 + "\n").diagnose(1).evidence
    assert evidence.text.startswith("earlier ") and evidence.text.endswith(" documentation")


def test_a_message_split_by_colours_and_a_rank_prefix():
    assert (
        scan("CUDA \x1b[1;31mout\x1b[0m of [1,3]<stderr>:memory\n", chunk=3).fatal.text
        == "CUDA out of memory"
    )


@pytest.mark.parametrize(
    "chunk",
    [
        b"x" * 100_000,
        b"\r" * 100_000,
        b"\x1b[" * 50_000,
        random.Random(1).randbytes(100_000),
        OOM.encode() * 30,
    ],
    ids=["one line", "returns", "escapes", "binary", "all hits"],
)
def test_hostile_output_leaves_little_behind(chunk):
    scanner = scan(OOM + chunk.decode("latin-1"))
    tracemalloc.start()
    for _ in range(40):
        scanner.feed(chunk)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < (len(chunk) * 5 if len(chunk) > 10_000 else 40_000)
    assert scanner.diagnose(1).kind == "gpu_oom"


PIECES = [
    *(steps(n, n + 2).encode() for n in (1, 4)),
    *(text.encode() for text in (OOM, TRACEBACK, steps(7, 7, "nan"), "Epoch 1/2\n", "KeyError: 'car'\n")),
    *(b"Training finished successfully.", b"Exception ignored in", b"Killed", b"\r", b"\n", b"\x1b[0m"),
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=12), st.integers(1, 40))
def test_neither_chunks_nor_pauses_change_the_diagnosis(pieces, size):
    data = b"".join(pieces)
    scanner = scan(b"")
    advances = []
    for start in range(0, len(data), size):
        scanner.feed(data[start : start + size])
        scanner.idle()
        advances.append(scanner.progress.advances)
    assert advances == sorted(advances)
    for status in (None, 0, 1):
        assert scanner.diagnose(status) == scan(data).diagnose(status)
