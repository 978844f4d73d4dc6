"""Real runs of the stand-in and old records in both tools, and the command around them."""

import shutil
import sys
from pathlib import Path

import pytest

from taorun.errors import UsageError
from taorun.journal.store import Store
from tests.export.readers import Board, Tracking, retried_run, train
from tests.released.machine import RELEASE, saved
from tests.report.records import Record
from tests.standin.scenarios import KEY, SCENARIOS
from tests.sweeps.sweeping import by_number, sweep, write_sweep
from tests.user import files_under

BOTH = ("--tensorboard", "tb", "--mlflow", "mlruns")


def test_a_supervised_run_that_ran_out_of_memory(export, user_of, tmp_path, monkeypatch):
    argv, _, stage = SCENARIOS["gpu_oom"].prepare(tmp_path / "stage")
    user = user_of(stage)
    assert user.run(*argv).returncode == 0
    monkeypatch.setenv("TAORUN_HOME", str(user.records))
    export(*BOTH)
    losses = [(each["epoch"], round(each["loss"], 4)) for each in user.show()["history"]]
    board, tracking = Board("tb"), Tracking()
    [run], [row] = tracking.runs, board.hparams()
    assert [step for step, _ in losses] == [1, 2, 3]
    assert board.curve(board.runs[0], "loss") == tracking.curve(run, "loss") == losses
    batch = "training_config.batch_size_per_gpu"
    assert (row[batch], run.data.params[batch]) == (8, "8")
    assert f"{batch} 16 -> 8" in run.data.tags["taorun.changes"]
    assert not [path for path, data in files_under(".").items() if KEY.encode() in data]


def test_a_sweep_groups_its_trials(export, user_with, monkeypatch):
    user = user_with("container")
    _, standings = sweep(user, write_sweep(user, 'metric = "loss"\n[grid]\nepochs = [1, 2]'))
    ids, scores = by_number(standings, "run"), [round(each, 4) for each in by_number(standings, "metric")]
    monkeypatch.setenv("TAORUN_HOME", str(user.records))
    Store().remove(ids[0])  # as `taorun runs --prune` does
    for subject in (ids[1], standings["id"], ids[1]):
        export(*BOTH, subject)

    board, folder = Board("tb"), f"sweep-{standings['id']}"
    assert board.runs == [f"{folder}/trial-001_epochs=1-{ids[0]}", f"{folder}/trial-002_epochs=2-{ids[1]}"]
    assert [(row["swept.epochs"], row["final_loss"]) for row in board.hparams()] == [*enumerate(scores, 1)]
    parent, *trials = Tracking().runs
    assert (parent.info.run_name, parent.info.status) == ("sweep", "FINISHED")
    assert [run.info.run_name for run in trials] == ["trial-001 epochs=1", "trial-002 epochs=2"]
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
    assert [round(run.data.metrics["final_loss"], 4) for run in trials] == scores
    assert [step for step, _ in Tracking().curve(trials[1], "loss")] == [1, 2]


def test_a_script_groups_the_steps_that_have_a_curve_or_a_score(export):
    Record("5c", command=["bash", "flow.sh"], action=None, state={"marker": "m"}).end("succeeded")
    Record("5c.1", action="dataset_convert").start().finish()
    with pytest.raises(UsageError, match="nothing to write of flow"):
        export(*BOTH, "5c")
    train(Record("5c.2").start(), {1: (9, 0.1)}).finish()
    Record("5c.3", action="evaluate").start().write("scored", name="mAP", value=0.4).finish()
    export(*BOTH, "5c")
    export(*BOTH, "5c.2")
    assert Board("tb").runs == ["flow.sh-5c/step-02_ssd_train-5c.2", "flow.sh-5c/step-03_ssd_evaluate-5c.3"]
    assert [(run.info.run_name, run.data.metrics.get("final_mAP")) for run in Tracking().runs] == [
        *(("flow.sh", None), ("step-02 ssd train", 0.1), ("step-03 ssd evaluate", 0.4))
    ]


def test_records_of_the_first_release(export, tmp_path):
    shutil.copytree(RELEASE / "files" / "records", tmp_path / "records")
    statuses = {"cancelled": "KILLED", "gave_up": "FAILED", "lost": "FAILED", "succeeded": "FINISHED"}
    for name in statuses:
        export(*BOTH, name)
    runs, shown = Tracking().runs, saved("show")["succeeded"]
    assert {run.info.run_name: run.info.status for run in runs} == statuses
    assert runs[-1].data.metrics[f"final_{shown['metric']['name']}"] == shown["metric"]["last"]
    assert Board("tb").curve(f"succeeded-{shown['id']}", "loss") == Tracking().curve(runs[-1], "loss") != []


def test_a_dry_run_writes_nothing(export):
    retried_run()
    printed = export("--dry-run", "--tensorboard", "tb", "--mlflow", "sqlite:///new/runs.db")
    assert printed.err.splitlines() == [
        f"taorun: would write {Path.cwd()}/tb/cars-7f3a9c21",
        f'taorun: would write 1 run to experiment "taorun" at sqlite:///{Path.cwd()}/new/runs.db',
    ]
    assert (printed.out, list(Path().iterdir())) == ("", [])


def test_a_report_is_written_too_only_on_request(export):
    retried_run()
    export(*BOTH)
    assert sorted(each.name for each in Path().iterdir()) == ["mlruns", "tb"]
    assert export(*BOTH, "--markdown").out == export("--markdown").out


def test_a_missing_extra_is_named_before_anything_is_written(export, monkeypatch):
    retried_run()
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[mlflow\]"'):
        export(*BOTH)
    assert list(Path().iterdir()) == []
