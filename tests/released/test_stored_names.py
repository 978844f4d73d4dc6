"""Names that 0.1.0 stored in files, locks and processes keep their meaning.

A held lock stands for a 0.1.0 that still runs. test_sweeps.py has the trial ids, and test_records.py the
cache keys.
"""

from tests.released.interface import first_words
from tests.released.machine import (
    HOME,
    job,
    lines_of,
    locked,
    python,
    saved,
    started,
    taorun,
    taorun_json,
)

RUNS = saved("show")
REMEDIES = "batch,dali,xla,gpus,workers,shm,nccl,growth,lr,amp"
LOGS = {each["kind"]: each["log"] for run in RUNS.values() for each in run["attempts"] if each["kind"]}


def test_every_remedy_can_be_denied_by_its_name():
    taorun(f"--dry-run --deny {REMEDIES} {job('new')}")
    taorun(f"--dry-run --deny no_such_remedy {job('new')}", 2)


def test_every_kind_is_listed():
    assert set(saved("interface")["lists"]["explain --kinds"]) <= set(first_words("explain --kinds"))


def test_a_recorded_log_is_of_the_same_kind():
    code = "import sys, taorun; print(*(taorun.explain(open(log).read()).kind for log in sys.argv[1:]))"
    assert python(code, *LOGS.values()).split() == list(LOGS)


def test_a_locked_journal_is_a_running_run():
    with locked(HOME / "runs" / RUNS["lost"]["id"] / "journal.jsonl"):
        assert taorun_json("show --json lost")["outcome"] == "running"
        taorun("resume lost", 2)


def test_a_locked_results_folder_is_refused():
    holder = RUNS["stopped"]["id"]
    (claim,) = [path for path in (HOME / "claims").iterdir() if path.read_text().strip() == holder]
    with locked(claim):
        assert holder in taorun(job("stopped", "yolo_v4"), 2).stderr
    assert lines_of("starts") == []


def test_a_locked_sweep_is_refused():
    with locked(HOME / "sweeps" / saved("sweeps")["grid"]["id"] / "journal.jsonl"):
        taorun("sweep grid.toml", 2)
    assert lines_of("starts") == []


def test_a_locked_gpu_gets_no_trial():
    with locked(HOME / "gpus" / "example-host-0"):
        taorun("sweep --gpu-pool 0,1 grid.toml")
    last_attempts = [taorun_json(f"show --json grid-{number}")["attempts"][-1] for number in (2, 3)]
    assert [gpu["index"] for attempt in last_attempts for gpu in attempt["gpus"]] == [1, 1]


def test_a_lost_runs_job_is_found_by_its_variable_and_ended():
    code = "import time; print(flush=True); time.sleep(60)"
    with started("-c", code, TAORUN_ATTEMPT_ID=saved("marker")) as left:
        left.stdout.readline()
        assert taorun_json("show --json lost")["still_running"] == [f"process {left.pid}"]
        taorun("cancel lost")
        assert left.wait(10) < 0
