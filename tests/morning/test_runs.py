"""`taorun runs`."""

import csv
import io
import json
import os

import pexpect
import pytest

from taorun.journal.store import Store
from taorun.report.wording import width_of
from tests.report.records import BATCH, HOUR, Record
from tests.sweeps.sweeping import sweep, write_sweep
from tests.user import PATIENCE, TAORUN

HALVED = {"plan": {"batch": 8, "gpus": [0, 1]}, "typed": {"batch": 16, "gpus": [0, 1]}}


def by_id(table):
    return {line.split()[0]: " ".join(line.split()[1:]) for line in table.splitlines()}


@pytest.fixture
def night(tmp_path):
    (model := tmp_path / "model.hdf5").touch()
    won = Record("0000000a", name="dino-a").start().train().fail().start(BATCH, state=HALVED)
    won.train(seconds=6 * HOUR + 600, name="val_mAP").finish(model=str(model))
    missing = Record("0000000b", network="pose_classification").start().train(seconds=40, scores=())
    missing.fail(kind="missing_file", cause="a file is missing").end("stopped")
    Record("0000000c", network="multitask_classification").start().train().fail().end("gave_up")
    Record("0000000d").start().train(scores=[0.0]).finish(model=str(model))
    Record("0000000e").start().train().finish(model=str(tmp_path / "deleted.hdf5"))
    Record("0000000f").start().train().fail(kind="model_lost").end("stopped")


def test_a_night_fits_80_columns_with_no_name_cut(night, taorun_prints):
    table = taorun_prints("runs")
    assert max(map(len, table.splitlines())) <= 80
    assert by_id(table) == {
        "id": "name outcome and score took batch started",
        "0000000a": "dino-a finished, val_mAP 0.5000* 7h10 32->16 2025-03",
        "0000000b": "pose_classification failed: missing file 40 s 2025-03",
        "0000000c": "multitask_classification gave up: GPU out of memory 1h00 2025-03",
        "0000000d": "ssd finished, ZERO SCORE 1h00 2025-03",
        "0000000e": "ssd finished, MODEL GONE 1h00 2025-03",
        "0000000f": "ssd failed: MODEL LOST 1h00 2025-03",
    }
    wide = by_id(taorun_prints("runs", COLUMNS="120"))
    assert wide["0000000a"].startswith("dino-a ssd ") and "mAP 0.5000, MODEL GONE" in wide["0000000e"]


def test_csv_has_the_same_with_the_stored_names(night, taorun_prints):
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(taorun_prints("runs", "--csv")))}
    won, expected = rows["0000000a"], {"outcome": "succeeded", "score": "0.5", "seconds": "25800.0"}
    assert won.items() >= (expected | {"typed_batch": "32", "effective_batch": "16"}).items()
    assert (rows["0000000b"]["cause"], rows["0000000d"]["alert"]) == ("a file is missing", "zero score")
    assert set(by_id(taorun_prints("runs", "--outcome", "failed"))) == {
        "id",
        "0000000b",
        "0000000c",
        "0000000f",
    }


@pytest.mark.parametrize("name", ["=cmd|' /C calc'!A0", "1e-4", 'a,"b"\n\x1b[2J' + "long" * 30])
def test_a_name_stays_text(taorun_prints, name):
    Record(name=name).start().finish()
    [row] = csv.DictReader(io.StringIO(taorun_prints("runs", "--csv"), newline=""))
    assert row["name"] == (name if name.startswith("a") else f"'{name}")
    _, line = taorun_prints("runs").splitlines()
    assert len(line) <= 80 and "\x1b" not in line


def test_wide_characters_keep_the_columns(taorun_prints):
    Record(name="東京の夜間データ" * 4).start().train().finish(model=None)
    heading, line = taorun_prints("runs").splitlines()
    assert width_of(line) <= 80 and width_of(line.partition("finished")[0]) == heading.index("outcome")


def test_the_days_before_a_resume_are_no_time_taken(taorun_prints):
    record = Record().start().train().fail().end("stopped")
    record.now += 48 * HOUR
    record.write("run_resumed").start().train().finish()
    assert " 2h00 " in taorun_prints("runs")


def test_an_older_record_is_read_whole_once_and_again_when_it_has_grown(taorun_prints):
    def end(record, outcome):
        return record.end(outcome, brief={"id": record.id, "outcome": outcome})

    record = end(Record().start().train().fail(), "gave_up")
    assert "GPU out of memory" in taorun_prints("runs")
    kept = Store().home / "briefs.json"
    kept.write_text(kept.read_text().replace("gpu_oom", "nan_loss"))
    assert "NaN loss" in taorun_prints("runs")
    end(record.write("run_resumed").start().train(), "succeeded")
    assert "finished, mAP 0.5000" in taorun_prints("runs")
    kept.write_text("[")
    assert "finished, mAP 0.5000" in taorun_prints("runs")


def test_a_terminal_gets_the_newest_that_fit(taorun_prints):
    for number in range(30):
        Record(f"{number:08x}", time=f"2025-03-01T22:00:{number:02}.000000Z").end("cancelled")
    terminal = pexpect.spawn(
        TAORUN[0], [*TAORUN[1:], "runs"], env=os.environ | {"LINES": "24"}, timeout=PATIENCE
    )
    lines = terminal.read().decode().splitlines()
    assert len(lines) < 24 and lines[1].startswith("0000001d") and lines[-1].endswith("also lists 11 older")
    assert len(taorun_prints("runs").splitlines()) == 31


def test_a_sweep_and_a_script_are_a_line_each(user_with):
    user = user_with("container", max_learning_rate=0.01)
    path = write_sweep(user, "[grid]\nlearning_rate = [0.015, 0.001]", epochs=3)
    ranking = sweep(user, path)[1]
    (user.stage.folder / "flow.sh").write_text("ssd evaluate -e /nowhere.txt -m none\n")
    user.run("bash", "flow.sh")

    def table(*flags):
        return by_id(user.run("runs", *flags).stdout.decode())

    assert list(table()) == ["id", ranking["id"]]
    best, failed = ranking["trials"]
    assert f"sweep: 1/2 done, mAP {best['metric']:#.4g}" in table()[ranking["id"]]
    _, script, *others = table("--all").items()
    assert script[1].startswith("flow.sh") and "evaluate failed: missing file" in script[1]
    assert {best["run"], failed["run"], ranking["id"]} == dict(others).keys()
    assert len(json.loads(user.run("runs", "--json").stdout)) == 2

    assert user.run("resume", "--set", "learning_rate=0.001", failed["run"]).returncode == 0
    assert "sweep: 2/2 done" in table()[ranking["id"]]
    user.run("runs", "--prune", "0")
    assert user.run("runs").stdout.startswith(b"No runs yet")
