"""The stand-in `docker` keeps the habits of Docker that a supervisor has to deal with."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.rig.terminal import finish, run, start
from tests.standin.launcher import IMAGE
from tests.standin.machine import Machine
from tests.standin.stage import Stage


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path / "a folder with spaces", way_in="docker") as stage:
        yield stage


def docker(stage, *words, stdin=""):
    environment = os.environ | stage.env
    return subprocess.run(["docker", *words], env=environment, input=stdin, capture_output=True, text=True)


def start_slow_job(stage, *options):
    stage.set_machine(Machine(seconds_per_step=60))
    child = start(stage, [*stage.docker_run(*options), *stage.write_experiment("ssd").words])
    child.expect("Epoch 1/3")
    return child


def test_the_job_gets_only_the_containers_environment(stage):
    (stage.home / "env").write_text("# a comment\nFROM_FILE=1\nBOTH=file\n")
    options = stage.docker_run("-e", "BOTH=flag", "-e", "PASSED", "--env-file", str(stage.home / "env"))
    assert run(stage, [*options, *stage.write_experiment("ssd").words], PASSED="on", KEPT="off").status == 0
    (call,) = stage.calls()
    assert call.environment.items() >= {"FROM_FILE": "1", "BOTH": "flag", "PASSED": "on"}.items()
    assert "KEPT" not in call.environment
    assert call.stdin_is_terminal and call.stdout_is_terminal


def test_the_longest_mount_wins_and_host_paths_are_not_found(stage):
    experiment = stage.write_experiment("ssd")
    hidden = stage.docker_run("--mount", f"type=bind,src={stage.home},dst={stage.job_workspace}/ssd")
    assert f"No such file or directory: '{experiment.spec}'" in run(stage, hidden + experiment.words).output
    by_host_path = [*experiment.words, "-e", str(stage.host_path(experiment.spec))]
    assert "FileNotFoundError" in run(stage, stage.docker_run() + by_host_path).output


def test_sudo_and_a_shell_command_with_relative_paths(stage):
    stage.write_experiment("ssd")
    script = f"cd {stage.job_workspace}/ssd && ssd train -e specs/ssd_train.txt -r out"
    assert run(stage, ["sudo", *stage.docker_run("--entrypoint", "bash"), "-c", script]).status == 0
    assert (stage.workspace / "ssd" / "out" / "status.json").exists()


@pytest.mark.parametrize("options, status", [((), 255), (("--shm-size=1g",), 0), (("--ipc", "host"), 0)])
def test_shared_memory(stage, options, status):
    stage.set_machine(Machine(shm_mib_per_worker=100))
    assert run(stage, stage.docker_run(*options) + stage.write_experiment("ssd").words).status == status


def test_without_a_terminal_streams_stay_apart_and_it_is_refused(stage):
    piped = docker(stage, "run", "-i", IMAGE, "sh", "-c", "cat; echo err >&2; exit 3", stdin="in\n")
    assert (piped.returncode, piped.stdout, piped.stderr) == (3, "in\n", "err\n")
    refused = docker(stage, "run", "-it", IMAGE, "true")
    assert (refused.returncode, refused.stderr) == (1, "the input device is not a TTY\n")


def test_the_job_outlives_its_client_and_ends_on_stop(stage):
    cidfile = stage.home / "cid"
    child = start_slow_job(stage, "--cidfile", str(cidfile))
    assert psutil.Process(child.pid).children() == []
    child.kill(signal.SIGKILL)
    finish(child)
    container = cidfile.read_text()
    assert docker(stage, "inspect", "-f", "{{.State.Running}}", container).stdout == "true\n"
    assert docker(stage, "ps", "-q").stdout == f"{container[:12]}\n"
    assert len(stage.running_jobs()) == 2

    assert docker(stage, "stop", "-t", "1", container).returncode == 0
    assert "No such container" in docker(stage, "inspect", container).stderr
    assert stage.running_jobs() == []


def test_ctrl_c_passes_through(stage):
    child = start_slow_job(stage)
    child.sendintr()
    status, output = finish(child)
    assert status == 0
    assert "Command was interrupted." in output
    assert stage.running_containers() == []


def test_a_name_stays_taken_until_renamed_or_removed(stage):
    def named():
        return docker(stage, "run", "--name", "mine", IMAGE, "true")

    assert named().returncode == 0
    refused = named()
    assert refused.returncode == 125 and "already in use" in refused.stderr
    docker(stage, "rename", "mine", "old")
    assert named().returncode == 0
    docker(stage, "rm", "mine")
    assert named().returncode == 0


def test_closing_the_stage_ends_what_it_left(stage):
    child = start_slow_job(stage)
    socket_folder = stage.layout.engine_socket.resolve().parent
    stage.close()
    assert finish(child).status != 0
    assert stage.running_jobs() == []
    assert not socket_folder.exists()
