import html
import re
from pathlib import Path

import pytest

from taorun.errors import UsageError
from tests.export.readers import START, Board, resume, retried_run, train
from tests.report.records import MARKUP, Record, run_full_of
from tests.user import files_under

RUN = "cars-7f3a9c21"


def test_a_retry_continues_the_curve(export):
    retried_run()
    printed = export("--tensorboard", "tb")
    assert printed.out == f"{Path.cwd()}/tb/{RUN}\n"
    assert f"tensorboard --logdir {Path.cwd()}/tb" in printed.err
    board = Board("tb")
    assert board.runs == [RUN]
    assert board.points(RUN, "loss") == [
        *((1, 9, START + 60), (2, 8, START + 120), (3, 6, START + 240), (4, 5, START + 300))
    ]
    assert board.curve(RUN, "mAP") == [(1, 0.1), (2, 0.2), (3, 0.6), (4, 0.5)]
    assert "ran out of memory in epoch 4" in board.html(RUN, "failures")[4]
    assert "train.batch_size 16 -&gt; 8 (changes results)" in board.html(RUN, "changes")[3]
    [row] = board.hparams()
    assert [row[name] for name in ("batch_size", "outcome", "final_mAP", "best_mAP")] == [
        8,
        "finished",
        0.5,
        0.6,
    ]


def test_writing_again_replaces_only_its_own_file(export):
    record = train(Record(name="cars").start(), {1: (9, 0.1), 2: (8, 0.2), 3: (7, 0.3)})
    Path("tb", RUN).mkdir(parents=True)
    for name in ("events.out.tfevents.1.host", "model.hdf5", f"{RUN}/events.out.tfevents.1.host"):
        Path("tb", name).touch()
    others = files_under("tb")
    export("--tensorboard", "tb")
    first = files_under("tb")
    export("--tensorboard", "tb")
    assert files_under("tb") == first

    train(resume(record.write("run_resumed"), 1), {2: (4, 0.7)}).finish()
    export("--tensorboard", "tb")
    assert Board("tb").curve(RUN, "loss") == [(1, 9), (2, 4)]
    assert others.items() <= files_under("tb").items()
    assert len(files_under("tb")) == len(others) + 1


@pytest.mark.parametrize("name", ["../../up", "/", "..", "ü車" * 300, "a\nb\0"], ids=range(5))
def test_any_name_makes_one_folder(export, name):
    train(Record(name=name).start(), {1: (9, 0.1)}).finish()
    folder = Path(export("--tensorboard", "tb").out.strip())
    assert folder.parent == Path("tb").absolute()
    assert Board("tb").curve(folder.name, "loss") == [(1, 9)]


@pytest.mark.parametrize("markdown", [True, False])
def test_typed_text_stays_text(export, markdown):
    text = f"{MARKUP}\n```\n[a](b)\n```\n\n# c\n~~~\nd\n~~~\n"
    run_full_of(text)
    export("--tensorboard", "tb")
    board = Board("tb")
    for tag in ("run", "changes", "failures"):
        [shown] = board.html(board.runs[0], tag, markdown).values()
        assert re.findall("<[^>]*>", shown) == ["<pre>", "</pre>"]
        assert text in html.unescape(shown)


def test_scores_without_epochs_go_by_position(export):
    record = Record(name="cars").start()
    record.write("scored", name="loss", value=3).write("scored", name="loss", value=2).finish()
    export("--tensorboard", "tb")
    assert Board("tb").curve(RUN, "val_loss") == [(1, 3), (2, 2)]


def test_a_folder_that_cannot_be_made(export):
    retried_run()
    Path("file").touch()
    with pytest.raises(UsageError, match=r"cannot write to .*file/tb: Not a directory"):
        export("--tensorboard", "file/tb")
