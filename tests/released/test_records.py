"""Runs that 0.1.0 recorded are shown whole, resumed, and learned from."""

from pathlib import Path

import pytest

from tests.released.compare import assert_holds
from tests.released.machine import (
    KEY,
    ROOT,
    job,
    lines_of,
    plan_faults,
    saved,
    taorun,
    taorun_json,
)

RUNS = saved("show")
OUTCOMES = ["succeeded", "stopped", "gave_up", "cancelled", "lost"]  # each names a run that ended so


@pytest.mark.parametrize("name", RUNS)
def test_show_json_has_every_released_value(name):
    assert_holds(taorun_json(f"show --json {RUNS[name]['id']}"), RUNS[name])


def test_runs_json_has_every_released_value_newest_first():
    listed = [{key: value for key, value in run.items() if key != "still_running"} for run in RUNS.values()]
    assert_holds(taorun_json("runs --json"), listed)


def test_runs_lists_and_filters_them():
    table = taorun("runs --all", COLUMNS="120").stdout
    assert [name for name in RUNS if name not in table] == []
    assert [run["name"] for run in taorun_json("runs --json --outcome lost")] == ["lost"]
    assert [run["name"] for run in taorun_json("runs --json --network yolo_v4")] == ["stopped", "succeeded"]


def test_a_run_is_found_by_the_start_of_its_id_or_as_the_newest():
    assert taorun_json(f"show --json {RUNS['lost']['id'][:6]}")["name"] == "lost"
    assert taorun_json("show --json")["name"] == next(iter(RUNS))


@pytest.mark.parametrize("name", OUTCOMES)
def test_show_logs_and_report_tell_the_run(name):
    first, last = RUNS[name]["attempts"]
    assert RUNS[name]["outcome"] == name
    taorun(f"report --markdown --output page.md {name}")
    for text in (taorun(f"show {name}").stdout, (ROOT / "page.md").read_text()):
        assert "OOM when allocating tensor" in text
        assert "batch_size_per_gpu" in text
    assert taorun(f"logs --attempt 1 {name}").stdout == Path(first["log"]).read_text()
    assert taorun(f"logs {name}").stdout == Path(last["log"]).read_text()


def test_report_writes_a_web_page():
    taorun("report -o page.html lost")  # one run only, since plotting is slow
    assert "OOM when allocating tensor" in (ROOT / "page.html").read_text()


@pytest.mark.parametrize("name, epochs", [("stopped", 5), ("cancelled", 4), ("lost", 4)])
def test_resume_goes_on_from_the_last_checkpoint_and_settings(name, epochs):
    weights = f"{RUNS[name]['results_dir']}/weights"
    taorun(f"resume {name}")

    (start,) = lines_of("starts")
    assert_holds(start["spec"], {"batch_size_per_gpu": "8", "num_epochs": str(epochs)})
    assert f"{weights}/model_epoch_002.tlt" in [*start["argv"], start["spec"].get("resume_model_path")]
    assert KEY in start["argv"]
    ending = {"outcome": "succeeded", "verified": True, "model": f"{weights}/model_epoch_{epochs:03}.tlt"}
    resumed = {"number": 3, "resumed_from": f"{weights}/model_epoch_002.tlt", "changes": []}
    attempts = [*RUNS[name]["attempts"], resumed]
    assert_holds(taorun_json(f"show --json {RUNS[name]['id']}"), {**ending, "attempts": attempts})


def test_resume_keeps_the_recorded_options():
    plan_faults("3 oom")
    taorun("resume gave_up", 3)  # it was given --min-batch 8
    assert [start["spec"]["batch_size_per_gpu"] for start in lines_of("starts")] == ["8"]


@pytest.mark.parametrize("name, key", [("stopped", "another-model-key"), ("succeeded", KEY)])
def test_resume_refuses_another_key_and_a_finished_run(name, key):
    taorun(f"resume {name}", 2, KEY=key)
    assert lines_of("starts") == []


def assert_has_every_switch(start):
    """Asserts that a training was given all the changes of the run `switches`."""
    assert_holds(start["env"], {"TF_XLA_FLAGS": "--tf_xla_auto_jit=-1", "NCCL_P2P_DISABLE": "1"})
    spec = {"n_workers": "2", "max_learning_rate": "0.0025", "image_directory_path": f"{ROOT}/data/images"}
    assert_holds(start["spec"], spec)
    assert "--use_amp" not in start["argv"]


def test_resume_keeps_the_other_remedies_and_the_environment():
    taorun("resume switches")
    (start,) = lines_of("starts")
    assert_has_every_switch(start)
    assert start["env"]["TF_CPP_MIN_LOG_LEVEL"] == "1"


def test_resume_keeps_a_containers_remedies():
    taorun("resume container")
    (start,) = lines_of("starts")
    assert "16g" in " ".join(start["argv"])
    assert "TF_FORCE_GPU_ALLOW_GROWTH=true" in " ".join(start["argv"])


def anew(name, network="ssd"):
    """Returns a released run's job, with another results folder."""
    return job(name, network).replace(f"/results/{name}", "/results/anew")


@pytest.mark.parametrize(
    "options, line, env, batch",
    [
        pytest.param("--reuse", anew("succeeded", "yolo_v4"), {}, "8", id="known by its GPU"),
        pytest.param("--reuse", anew("no_gpus"), {"NO_GPUS": "1"}, "8", id="known by its host"),
        pytest.param("--reuse", anew("new"), {}, "16", id="another input size"),
        pytest.param("", anew("succeeded", "yolo_v4"), {}, "16", id="not asked for"),
    ],
)
def test_reuse_starts_from_the_remembered_batch_size(options, line, env, batch):
    taorun(f"{options} {line}", **env)
    assert [start["spec"]["batch_size_per_gpu"] for start in lines_of("starts")] == [batch]


def test_reuse_starts_from_the_other_remembered_remedies():
    options = f"--reuse --raw-data {ROOT}/data/images {ROOT}/data/labels"
    taorun(f"{options} {anew('switches')} --gpus 2 --use_amp", TF_XLA_FLAGS="--tf_xla_auto_jit=2")
    (start,) = lines_of("starts")
    assert_has_every_switch(start)
