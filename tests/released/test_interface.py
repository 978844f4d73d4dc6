"""The commands, flags, exit statuses, JSON fields and Python names of 0.1.0 still exist."""

import json
import os
import signal

import pytest

from tests.released import interface
from tests.released.machine import (
    HOME,
    ROOT,
    finish,
    job,
    lines_of,
    plan_faults,
    python,
    saved,
    taorun,
    taorun_json,
    taorun_started,
    wait_for_fake,
)

RELEASED = saved("interface")
JOB = job("new")
# Only ever given with --dry-run, so nobody is notified.
OPTIONS = """
    --name a --max-attempts 2 --max-time 12h --retry-delay 90m --min-batch 2 --min-gpus 1 --gpu-pool 0,1
    --deny dali,xla --same-results --scale-lr --set batch_size=4 --reuse --raw-data data/images data/labels
    --grace 5 --hang-timeout 2d --notify json://localhost --on-event true --quiet --detach --config empty.toml
"""
# Those that no other test here uses.
COMMANDS = {
    "--help": "taorun",
    "--version": "taorun",
    "completion bash": "complete",
    "completion zsh": "taorun",
    "logs -f succeeded": "Training finished successfully.",
    "logs --follow succeeded": "Training finished successfully.",
    "explain --config empty.toml oom.log": "gpu_oom",
    "sweep --dry-run --per-gpu 2 grid.toml": "batch_size",
}


def test_every_option_is_taken():
    (ROOT / "empty.toml").touch()
    taorun(f"--dry-run {OPTIONS} -- {JOB}")
    assert lines_of("starts") == []


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_works(line):
    (ROOT / "empty.toml").touch()
    (ROOT / "oom.log").write_text("RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n")
    assert COMMANDS[line] in taorun(line).stdout


def test_prune_removes_records_and_no_results():
    for path in HOME.rglob("*"):
        os.utime(path, (0, 0))
    taorun("runs --prune 0")
    assert taorun_json("runs --json") == []
    assert (ROOT / "results" / "succeeded" / "weights" / "model_epoch_004.tlt").exists()


def test_the_demo_keeps_its_scenarios():
    assert set(RELEASED["lists"]["demo --list"]) <= set(interface.first_words("demo --list"))


def test_options_are_read_from_variables_and_each_config_file():
    (ROOT / ".config" / "taorun").mkdir(parents=True)
    (ROOT / ".config" / "taorun" / "config.toml").write_text("min_batch = 12")
    (ROOT / "taorun.toml").write_text('set = ["epochs=2"]')
    (ROOT / "named.toml").write_text("max_attempts = 2")
    plan_faults("1 oom", "1 ram")  # a third attempt would finish
    taorun(f"--retry-delay 0 --config named.toml {JOB}", 3, TAORUN_NAME="named")
    specs = [start["spec"] for start in lines_of("starts")]
    assert [(spec["batch_size_per_gpu"], spec["num_epochs"]) for spec in specs] == [("16", "2"), ("12", "2")]
    assert taorun_json("show --json named")["outcome"] == "gave_up"


@pytest.mark.parametrize(
    "line, fault, status",
    [
        pytest.param(JOB, "", 0, id="finished"),
        pytest.param(JOB, "1 disk", 1, id="stopped"),
        pytest.param(f"--no-such-option {JOB}", "", 2, id="bad usage"),
        pytest.param(f"--max-attempts 1 {JOB}", "1 oom", 3, id="gave up"),
        pytest.param("ssd evaluate", "", 7, id="the job's own"),
        pytest.param("sweep --gpu-pool 0 grid.toml", "1 disk", 1, id="a sweep stopped early"),
        pytest.param("sweep empty.toml", "", 2, id="a mistake in a sweep"),
        pytest.param("sweep --gpu-pool 0 grid.toml", "1 oom", 3, id="a trial did not finish"),
    ],
)
def test_exit_status(line, fault, status):
    (ROOT / "empty.toml").touch()
    plan_faults(fault)
    taorun(line, status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_with_128_plus_its_number(number):
    plan_faults("1 wait")
    with taorun_started(JOB) as process:
        wait_for_fake(process)
        process.send_signal(number)
        finish(process, 128 + number)


def test_a_new_run_is_recorded_in_the_documented_files_and_events():
    plan_faults("2 oom")
    taorun(f"--name new --retry-delay 0 {JOB}")
    folder = HOME / "runs" / taorun_json("show --json new")["id"]
    assert (folder / "attempt-2" / "output.log").exists()
    assert (folder / "attempt-2" / "spec" / "new.txt").exists()
    events = [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines()]
    assert all("time" in event for event in events)
    assert (events[0]["event"], events[0]["format"], events[-1]["event"]) == ("run_started", 1, "run_ended")
    assert {"machine_seen", "attempt_started", "scored", "attempt_ended"} <= {
        each["event"] for each in events
    }


def test_every_json_field_is_printed():
    assert set(RELEASED["json"]) - set(interface.json_fields()) == set()


def test_every_python_name_keeps_its_parameters_and_fields():
    today = interface.python_names()
    gone = {name: set(parts) - set(today[name]) for name, parts in RELEASED["python"].items()}
    assert {name: parts for name, parts in gone.items() if parts} == {}


def test_every_field_of_a_python_result_is_there():
    assert set(RELEASED["python_fields"]) - set(interface.python_fields()) == set()


def test_python_raises_usage_error_where_nothing_was_started():
    code = f"import taorun\ntry: taorun.run({JOB!r}, min_batch=0)\nexcept taorun.UsageError: print('no')"
    assert python(code) == "no\n"
