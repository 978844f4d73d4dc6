"""Sweeps that 0.1.0 left half finished go on, here and in Slurm's queue."""

import base64
import json
from pathlib import Path

from tests.released.compare import assert_holds
from tests.released.interface import sweep_of_mapping
from tests.released.machine import (
    HOME,
    KEY,
    NO_KEY,
    RELEASE,
    ROOT,
    finish,
    lines_of,
    plan_faults,
    saved,
    started,
    taorun,
    taorun_json,
    taorun_started,
    wait_for_fake,
)

SWEEPS, SLURM = saved("sweeps"), saved("slurm")


def released_trial_ids(sweep_id):
    """Returns the ids that 0.1.0 gave a sweep's trials, even those that it never started."""
    journal = RELEASE / "files" / HOME.name / "sweeps" / sweep_id / "journal.jsonl"
    events = map(json.loads, journal.read_text().strip().splitlines())
    return [trial[0] for event in events for trial in event.get("new", [])]


def trials_after(sweep, released):
    """Returns the trials by number, having checked that the first is as released and did not run again."""
    assert_holds(sweep, {key: released[key] for key in ("id", "name", "command", "keys", "metric")})
    trials = sorted(sweep["trials"], key=lambda trial: trial["number"])
    assert_holds(trials[0], {key: value for key, value in released["trials"][0].items() if key != "rank"})
    assert trials[0]["results_dir"] not in results_folders()
    return trials


def results_folders():
    return [start["argv"][start["argv"].index("-r") + 1] for start in lines_of("starts")]


def test_a_grid_resumes_its_cancelled_trial_and_runs_the_pending_one():
    released = SWEEPS["grid"]
    trials = trials_after(taorun_json("sweep --json --gpu-pool 0 grid.toml"), released)

    assert [trial["run"] for trial in trials] == released_trial_ids(released["id"])
    assert [trial["values"] for trial in trials] == [trial["values"] for trial in released["trials"]]
    assert results_folders() == [released["trials"][1]["results_dir"], trials[2]["results_dir"]]
    attempts = taorun_json("show --json grid-2")["attempts"]
    assert attempts[1]["resumed_from"] == f"{trials[1]['results_dir']}/weights/model_epoch_002.tlt"


def test_a_search_goes_on_in_its_study():
    released = SWEEPS["search"]
    trials = trials_after(taorun_json("sweep --json --gpu-pool 0 search.toml"), released)

    assert [trial["outcome"] for trial in trials] == ["succeeded"] * 3
    assert_holds(trials[1], {key: released["trials"][1][key] for key in ("run", "values", "results_dir")})
    assert results_folders() == [trial["results_dir"] for trial in trials[1:]]
    assert len({trial["values"]["learning_rate"] for trial in trials}) == 3
    study = [
        json.loads(line) for line in (HOME / "sweeps" / released["id"] / "study.log").read_text().splitlines()
    ]
    assert {line["study_id"] for line in study if "study_id" in line} == {0}
    assert sum(bool(line.get("values")) for line in study) == 3


def test_a_mapping_from_python_runs_only_an_added_value():
    _, added = trials_after(sweep_of_mapping([2, 4]), SWEEPS["mapping"])
    assert results_folders() == [added["results_dir"]]


def test_report_shows_a_half_finished_sweep():
    taorun(f"report --markdown -o page.md {SWEEPS['grid']['id']}")
    assert "0.302" in (ROOT / "page.md").read_text()


def run_queued_job():
    """Does what the job's batch script does on its node."""
    folder = Path(SLURM["folder"])
    folder.mkdir()
    (folder / "4242_submitted.pkl").write_bytes(base64.b64decode(SLURM["pickle"]))
    order = base64.b64encode(base64.b64decode(SLURM["order"]).replace(NO_KEY.encode(), KEY.encode()))
    env = {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": "4242", "TAORUN_SWEEP_ORDER": order.decode()}
    with started("-m", "submitit.core._submit", folder, **env) as process:
        finish(process)


def test_a_queued_slurm_job_runs_its_trial_with_its_values_and_options():
    plan_faults("1 oom", "1 oom")
    run_queued_job()

    batches = ("16", "8", "6")  # the sweep was given --min-batch 6 --set epochs=2
    specs = [
        {"batch_size_per_gpu": each, "num_epochs": "2", "max_learning_rate": "0.005"} for each in batches
    ]
    assert_holds([start["spec"] for start in lines_of("starts")], specs)
    (trial_id,) = released_trial_ids(Path(SLURM["folder"]).parent.name)
    assert_holds(taorun_json(f"show --json {trial_id}"), {"name": "slurm-1", "outcome": "succeeded"})


def test_a_slurm_sweep_takes_up_its_queued_job():
    (ROOT / "queued").write_text(SLURM["name"])
    with taorun_started("sweep --json --slurm --set epochs=2 slurm.toml") as sweep:
        wait_for_fake(sweep)
        run_queued_job()
        (ROOT / "queued").unlink()
        printed = json.loads(finish(sweep).stdout)
    assert_holds(printed["trials"], [{"outcome": "succeeded", "metric": 0.216}])
    assert lines_of("submitted") == []
    assert len(lines_of("starts")) == 1
