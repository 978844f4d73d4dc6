"""The real launcher of each grammar, starting a real container on the real engine."""

import json
import re
import shlex
import shutil
import sys
import time
from pathlib import Path

import pexpect
import pytest

from tests.real_tao import engine
from tests.real_tao.backends import ROOT, TF1
from tests.real_tao.experiment import KEY, TIMEOUT, epochs_of, write_executable
from tests.real_tao.selection import for_each
from tests.user import EPOCH, files_under, kinds

pytestmark = [pytest.mark.real_tao, pytest.mark.docker]
LAUNCHERS = ("4.0.1", "5.5.1", "6.26.3")


def on_terminal(line):
    """The launcher runs nothing without one."""
    return f"script --quiet --return --command {shlex.quote(line)} /dev/null"


@for_each("release", LAUNCHERS, "5.5.1")
def test_yolo_recovers_from_running_out_of_memory_and_its_model_loads(experiment_with, release):
    experiment = experiment_with("yolo_v4_tiny", launcher=release)
    experiment.run_out_of_memory()
    users_files = {path: path.read_bytes() for path in (experiment.spec, experiment.mounts_file)}

    experiment.run(
        'taorun yolo_v4_tiny train -e /workspace/specs/train.txt -r /workspace/results -k "$KEY" --gpus 1'
    )

    assert experiment.containers() == []
    assert experiment.output.count("Stopping container.") == 2
    assert "docker.errors" not in experiment.output
    run = experiment.show()
    first, retry = run["attempts"]
    assert (run["verified"], first["kind"], first["epoch"], first["exit_status"]) == (True, "gpu_oom", 3, 255)
    assert first["container"] != retry["container"]
    assert "ETA" not in first["evidence"][0]["text"]
    assert retry["resumed_from"].endswith("_epoch_002.tlt")
    trained = sorted({(step["epoch"], step["batch"]) for step in experiment.take_steps()})
    assert trained == [(1, 8), (2, 8), (3, 4), (3, 8), (4, 4)]
    assert {path: path.read_bytes() for path in users_files} == users_files
    assert not any(KEY.encode() in data for data in files_under(experiment.records).values())

    assert experiment.taorun("show", "--model") == f"{experiment.inside(run['model'])}\n"
    experiment.run(
        'taorun yolo_v4_tiny evaluate -e /workspace/specs/train.txt -k "$KEY" -m "$(taorun show --best)"'
    )
    evaluated = float(re.search(r" mAP +([\d.]+)", experiment.output)[1])
    assert evaluated == pytest.approx(run["best_model_score"], abs=1e-3)
    assert experiment.containers() == []


@for_each("release", LAUNCHERS)
def test_a_cancel_leaves_no_container_and_resume_goes_on(experiment_with, release):
    experiment = experiment_with("classification_tf1", launcher=release)
    experiment.cancel_in(3)
    assert experiment.containers() == []
    experiment.take_steps()

    assert experiment.resume()["verified"]
    assert epochs_of(experiment.take_steps()) == [3, 4]
    assert experiment.containers() == []


@for_each("release", LAUNCHERS)
def test_the_printed_commands_work_when_pasted(experiment_with, release):
    experiment = experiment_with("classification_tf1", launcher=release)
    experiment.run_out_of_memory()
    run = experiment.train()
    results = files_under(experiment.results)
    experiment.take_steps()

    experiment.run(on_terminal(run["attempts"][-1]["reproduce"]))
    assert "Execution status: PASS" in experiment.output
    assert epochs_of(experiment.take_steps()) == [3, 4]

    experiment.run(run["next_time"])
    assert kinds(experiment.show()) == [None]
    assert epochs_of(experiment.take_steps()) == [1, 2, 3, 4]
    assert {path: path.read_bytes() for path in results} == results


@pytest.mark.matrix
def test_the_example_for_someone_with_no_gpu():
    engine.image_tag()
    example = (ROOT / "examples" / "no_gpu" / "README.md").read_text()
    set_up, train, afterwards = re.findall(r"```sh\n(.*?)```", example, re.DOTALL)
    shell = pexpect.spawn(sys.executable, set_up.split()[-2:], cwd=ROOT, timeout=TIMEOUT)
    shell.expect_exact("tao-on-cpu$")
    shell.send(train)
    shell.expect("finished on attempt 2")
    shell.expect_exact("tao-on-cpu$")
    shell.send(afterwards)
    shell.expect(r"\+ +batch_size_per_gpu: 4")
    shell.expect(r" mAP +\d")
    shell.expect_exact("tao-on-cpu$")
    shell.sendline("exit")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0


def with_script_as_the_job(experiment, script):
    write_executable(experiment.work / "bin" / "ssd", f"#!/bin/bash\necho '{EPOCH.format(4, 4)}'\n{script}\n")
    experiment.set_variables(PATH=f"/workspace/bin:{TF1.environment()['PATH']}")


def signals_to(container):
    """What the engine sent to its first process."""
    query = [
        "--since",
        "1",
        "--until",
        time.time(),
        "--filter",
        f"container={container}",
        "--filter",
        "event=kill",
    ]
    events = map(json.loads, engine.docker("events", *query, "--format", "{{json .}}").splitlines())
    return [event["Actor"]["Attributes"]["signal"] for event in events]


@for_each("release", LAUNCHERS, "5.5.1")
def test_an_idle_container_is_ended_while_the_launcher_waits_for_it(experiment_with, release, tmp_path):
    experiment = experiment_with("ssd", launcher=release)
    with_script_as_the_job(experiment, "echo Training finished successfully.")
    calls = tmp_path / "docker-calls"
    real = shutil.which("docker")
    write_executable(tmp_path / "bin" / "docker", f'#!/bin/sh\necho "$@" >> {calls}\nexec {real} "$@"\n')

    container = experiment.train()["attempts"][0]["container"]

    assert f"kill {container}" in calls.read_text().splitlines()
    assert signals_to(container) == ["15", "9"]  # the launcher's request came first
    assert "Traceback" not in experiment.output
    assert experiment.containers() == []


def test_a_process_that_outlives_the_command_is_not_cut_short(experiment_with):
    experiment = experiment_with("ssd", launcher="5.5.1")
    writer = "(trap '' HUP; sleep 5; echo whole > /workspace/late) &> /dev/null & sleep 0.5"
    with_script_as_the_job(experiment, f"{writer}\necho Training finished successfully.")
    experiment.train()
    assert Path(experiment.work / "late").read_text() == "whole\n"
    assert experiment.containers() == []
