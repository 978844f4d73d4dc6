"""The best checkpoint, and `show --model`."""

import csv
import io
import os
from pathlib import Path

import pytest

from taorun.journal.events import EpochEnded, Scored, Setup
from taorun.journal.state import Attempt, Run
from taorun.plan import Checkpoint, StartPoint
from taorun.retry.best_model import best_model
from taorun.retry.ownership import Model
from taorun.tao.checkpoints import Listing
from taorun.tao.disk import Entry
from taorun.tao.job import load_job
from taorun.tao.site import Site

OWN_BEST = Entry("train/best_accuracy.pth", 1, 1)


def attempt(scores, wrote, first=1, name="mAP"):
    epochs = range(first, first + len(scores))
    return Attempt(
        scores=tuple(
            Scored(name, value, epoch, name == "mAP") for epoch, value in zip(epochs, scores, strict=True)
        ),
        epoch_ends=tuple(EpochEnded(epoch, 1.0, epoch * 10) for epoch in epochs),
        epoch=epochs[-1],
        wrote=frozenset(wrote),
        setup=Setup(start_point=StartPoint("/out")),
    )


def saved(epoch, **fields):
    name = f"e{epoch}"
    return Checkpoint("/out", name, **{"epoch": epoch, "weights": name, "stamp": name} | fields)


BY_STEP = Checkpoint("/out", "step-20.ckzip", 0, 20, weights="step-20.tlt", stamp="s")
ALL = ("e1", "e2", "e3")
CASES = {
    "an earlier epoch": ([attempt([0.2, 0.9, 0.5], ALL)], [saved(1), saved(2), saved(3)], ("e2", 2, 0.9)),
    "the lowest loss": ([attempt([2, 9, 5], ALL, name="val_loss")], [saved(1), saved(2)], ("e1", 1, 2)),
    "of equals, the model": ([attempt([0.9, 0.9], ALL)], [saved(1), saved(2)], ("model", 2, 0.9)),
    "not one that was never saved": ([attempt([0.6, 0.9, 0.5], ALL)], [saved(1)], ("e1", 1, 0.6)),
    "nor one cut short": ([attempt([0.9, 0.5], ALL)], [saved(1, complete=False)], ("model", 2, 0.5)),
    "nor another run's": ([attempt([0.9, 0.5], ["e2"])], [saved(1)], ("model", 2, 0.5)),
    "nor with the score of an epoch that was trained again": (
        [attempt([0.1, 0.9], ["e1"]), attempt([0.6, 0.5], ["e2", "e3"], first=2)],
        [saved(1), saved(2), saved(3)],
        ("e2", 2, 0.6),
    ),
    "the weights beside a file named by step": (
        [attempt([0.2, 0.9, 0.5], "s")],
        [BY_STEP],
        ("step-20.tlt", 2, 0.9),
    ),
    "the network's own": ([attempt([0.2, 0.9, 0.5], [OWN_BEST.stamp])], [], (OWN_BEST.name, 2, 0.9)),
}


@pytest.mark.parametrize("attempts, checkpoints, expected", CASES.values(), ids=CASES)
def test_the_best_checkpoint(attempts, checkpoints, expected):
    job, folders = (
        load_job(["ocrnet", "train"], Site({}, "/")),
        {"/out": Listing(tuple(checkpoints), (OWN_BEST,))},
    )
    best = best_model(Run("a", attempts=tuple(attempts)), job, folders, Model("/out", "model"))
    assert (best.model.name, best.model.epoch, best.score) == expected


def test_the_summary_names_the_best_and_a_failed_run_keeps_it(user_with):
    user = user_with("container")
    user.write_program(
        "yolo_v4",
        """
        os.makedirs(f"{sys.argv[3]}/weights")
        for epoch, score in enumerate([0.2, 0.7, 0.9, 0.5], 1):
            step(epoch, 4)
            say(f"      mAP   {score}\\n")
            if epoch != 3:
                open(f"{sys.argv[3]}/weights/m_epoch_00{epoch}.hdf5", "w").write("weights")
        sys.exit(sys.argv[3] == "failed")
        """,
    )
    told = " ".join(user.run("yolo_v4", "train", "-r", "out").stderr.split())
    best = user.stage.folder / "out/weights/m_epoch_002.hdf5"
    assert f"score mAP = 0.5000 best epoch 2, mAP = 0.7000 {best} epoch 3 scored 0.9000, but left no" in told
    assert [user.show()[f"best_model{end}"] for end in ("", "_epoch", "_score")] == [str(best), 2, 0.7]
    assert user.run("show", "--best").stdout.decode() == f"{best}\n"

    os.utime(best, (0, 0))
    assert f"{best} has been written again" in user.show()["warning"]

    user.run("yolo_v4", "train", "-r", "failed")
    refused = user.run("show", "--model")
    assert (refused.returncode, refused.stdout) == (1, b"") and "--best" in refused.stderr
    assert user.run("show", "--best").stdout.endswith(b"failed/weights/m_epoch_002.hdf5\n")


def test_the_path_is_the_containers_and_never_a_stale_models(user_with):
    user = user_with(max_batch=8, from_epoch=2)
    experiment = user.stage.write_experiment("yolo_v4")
    user.run(*experiment.words)
    path, model = user.run("show", "--model").stdout.decode().strip(), Path(user.show()["model"])
    assert path == f"{experiment.results}/weights/{model.name}" != str(model)
    assert user.run("yolo_v4", "evaluate", "-e", experiment.spec, "-m", path).returncode == 0
    rows = list(csv.DictReader(io.StringIO(user.run("show", "--csv").stdout.decode())))
    assert [(row["epoch"], row["attempt"]) for row in rows] == [("1", "1"), ("2", "2"), ("3", "2")]
    assert float(rows[0]["loss"]) > float(rows[2]["loss"]) and rows[2]["score"] == "0.2857"

    for spoil, said, alert in [
        (lambda: os.utime(model, (0, 0)), "written again", b"MODEL OVERWRITTEN"),
        (model.unlink, "no longer there", b"MODEL GONE"),
    ]:
        spoil()
        refused = user.run("show", "--model")
        assert (refused.returncode, refused.stdout) == (1, b"") and said in refused.stderr
        assert alert in user.run("runs").stdout


def test_a_script_tells_of_an_earlier_zero_and_a_skipped_step_keeps_its_curve(user_with):
    user = user_with("container")
    user.write_program(
        "yolo_v4",
        """
        os.makedirs(f"{sys.argv[3]}/weights")
        step()
        say(f"      mAP   {sys.argv[3]}\\n")
        open(f"{sys.argv[3]}/weights/m_epoch_001.hdf5", "w").write("weights")
        """,
    )
    script = ("bash", "-c", "yolo_v4 train -r 0.0; yolo_v4 train -r 0.5")
    user.run(*script)
    trained = user.show()
    user.run("--skip-finished", *script)
    skipped = user.show()
    assert skipped["steps"][1]["same_as"] and skipped["history"] == trained["history"] != []
    assert user.run("runs").stdout.count(b"STEP SCORED ZERO") == 2


def test_an_epoch_that_was_cut_off_is_not_on_the_curve(user_with):
    user = user_with("container")
    user.write_program(
        "net", "step(1, 3); say('Epoch 2/3\\n1/9 [=>....] - ETA: 1s - loss: 7.0\\n'); sys.exit(1)"
    )
    user.run("net", "train")
    assert [(each["epoch"], each["loss"]) for each in user.show()["history"]] == [(1, 1.0)]
