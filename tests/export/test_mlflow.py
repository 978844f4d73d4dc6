import os
import socket
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from taorun.errors import UsageError
from taorun.files import take_lock
from taorun.journal.file import JOURNAL
from tests.export.readers import START, Tracking, resume, retried_run, train
from tests.report.records import MARKUP, Record


@pytest.mark.parametrize("uri, made", [("./mlruns", "mlruns"), ("sqlite:///runs.db", "runs.db")])
def test_a_run_written_twice_is_there_once(export, uri, made):
    retried_run()
    printed = export("--mlflow", uri)
    assert export("--mlflow", uri) == printed
    assert [each.name for each in Path().iterdir()] == [made]
    tracking = Tracking(printed.out.strip())
    [run] = tracking.runs
    assert (run.info.run_name, run.info.status) == ("cars", "FINISHED")
    assert (run.info.start_time, run.info.end_time) == (START * 1000, (START + 300) * 1000)
    assert tracking.points(run, "loss") == [
        *((1, 9, START + 60), (2, 8, START + 120), (3, 6, START + 240), (4, 5, START + 300))
    ]
    assert run.data.metrics == {"loss": 5, "mAP": 0.5, "final_mAP": 0.5, "best_mAP": 0.6}
    assert run.data.params == {"batch_size": "8"}
    assert run.data.tags["taorun.changes"] == "attempt 2: train.batch_size 16 -> 8 (changes results)"
    assert "line 212: CUDA out of memory" in run.data.tags["taorun.failures"]
    assert run.data.tags["taorun.model"] == "/results/model.hdf5"


def test_a_run_grows_in_place_and_is_replaced_once_its_past_changes(export):
    record = train(Record().start(), {1: (9, 0.1)})
    with (record.folder / JOURNAL).open() as journal:
        take_lock(journal.fileno())  # as its supervisor would
        export("--mlflow", "mlruns")
    tracking = Tracking()
    [running] = tracking.runs
    assert (running.info.status, running.info.end_time) == ("RUNNING", None)

    train(record, {2: (8, 0.2)}).fail().end("gave_up")
    export("--mlflow", "mlruns")
    [failed] = tracking.runs
    assert (failed.info.run_id, failed.info.status) == (running.info.run_id, "FAILED")
    assert failed.data.tags["taorun.cause"] == "the GPU ran out of memory"
    assert tracking.curve(failed, "loss") == [(1, 9), (2, 8)]

    train(resume(record.write("run_resumed"), 1, spec="batch_size: 4\n"), {2: (3, 0.7)}).finish()
    export("--mlflow", "mlruns")
    [resumed] = tracking.runs
    assert (resumed.info.status, resumed.data.params) == ("FINISHED", {"batch_size": "4"})
    assert tracking.curve(resumed, "loss") == [(1, 9), (2, 3)]


def test_a_write_that_was_cut_short_is_mended(export, monkeypatch):
    retried_run()
    export("--mlflow", "other")
    client = type(Tracking("other").client)
    log_batch = client.log_batch

    def log_half(self, run_id, metrics, *others, **options):
        log_batch(self, run_id, metrics[:3])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(UsageError, match="No space left"):
        patch.setattr(client, "log_batch", log_half)
        export("--mlflow", "mlruns")
    export("--mlflow", "mlruns")
    [run] = Tracking().runs
    assert Tracking().curve(run, "loss") == [(1, 9), (2, 8), (3, 6), (4, 5)]


def test_odd_names_and_long_values_are_kept_apart(export, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "night work")
    spec = f"a@: 1\na!: 2\n{'車' * 200}: 3\nlong: {'x' * 9000}\nlist:\n- b: 4\n"
    train(Record(name=MARKUP).start(spec=spec), {1: (9, 0.1)}, name="../mAP@[.5]").finish()
    export("--mlflow", f"file:{Path.cwd()}/a%20b")
    [run] = Tracking("a b", "night work").runs
    assert run.info.run_name == MARKUP
    assert sorted(value[:3] for value in run.data.params.values()) == ["1", "2", "3", "4", "xxx"]
    assert sorted(run.data.metrics.values()) == [0.1, 0.1, 0.1, 9]


REFUSALS = {
    "http://me:hunter2@127.0.0.1:{port}": "MLflow at http://127.0.0.1:{port}: Connection refused",
    "http://me:hun/ter2@127.0.0.1:{port}": "percent-encode",
    "htp://me:hunter2@127.0.0.1:{port}": "it knows no htp://",
    "127.0.0.1:{port}": "give a server's http:// URL",
    "sqlite://runs.db": "sqlite:///FILE",
    "": "names no place",
    "file/mlruns": "Not a directory",
    "sqlite:///.": "unable to open database file",
    "sqlite:///file": "file is not a database",
    "other.db": "another program's database",
}


@pytest.mark.parametrize("uri, expected", REFUSALS.items())
def test_a_bad_place_is_one_line_at_once(export, capsys, uri, expected):
    retried_run()
    Path("file").write_text("no database " * 20)
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("create table studies (id)")
    began = time.monotonic()
    with socket.socket() as bound, pytest.raises(UsageError) as refusal:
        bound.bind(("127.0.0.1", 0))
        port = bound.getsockname()[1]
        export("--mlflow", uri.format(port=port))
    message = str(refusal.value)
    assert time.monotonic() - began < 60  # MLflow's own retries take 100 s and more
    assert expected.format(port=port) in message
    assert "\n" not in message
    assert "ter2" not in message + "".join(capsys.readouterr())
    assert sorted(each.name for each in Path().iterdir()) == ["file", "other.db"]


def test_telemetry_is_turned_off(export):
    retried_run()
    export("--mlflow", "mlruns")  # so that mlflow is imported with it off, whatever follows
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="false", DO_NOT_TRACK="true")
    export("--mlflow", "mlruns")
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
