"""Ctrl-C and SIGTERM end the job and its container, and the run is cancelled."""

import signal

import pytest

from tests.overnight.desk import ENDLESS, TAORUN, finished
from tests.rig.launchers import NEW, OLD
from tests.rig.terminal import finish, wait_until
from tests.standin.machine import Machine


def real(release):
    return pytest.param(release, marks=pytest.mark.launcher)


def assert_cancelled(desk, exit_status):
    assert desk.leftovers() == []
    run = desk.show()
    assert (run["outcome"], run["exit_status"], len(run["attempts"])) == ("cancelled", exit_status, 1)


@pytest.mark.parametrize("way_in", ["launcher", "docker", "container", real(NEW)])
def test_ctrl_c_is_no_success_although_tao_says_pass(desk_with, way_in):
    desk = desk_with(way_in, ENDLESS)
    terminal = desk.at_terminal(*TAORUN, *desk.job())
    terminal.expect("Epoch 1/3")
    terminal.sendintr()
    status, output = finish(terminal)
    assert status == 130 and b"Execution status: PASS" in output
    assert_cancelled(desk, 130)


@pytest.mark.parametrize("way_in", ["no_docker", real(OLD)])
def test_sigterm(desk_with, way_in):
    desk = desk_with(way_in, ENDLESS)
    taorun = desk.start(*desk.job())
    desk.wait_for_training()
    taorun.terminate()
    assert finished(taorun).returncode == 143
    assert_cancelled(desk, 143)


@pytest.mark.parametrize("key", ["c", "\\"], ids=["Ctrl-C", "Ctrl-backslash"])
def test_a_key_for_a_scripts_foreground_leaves_its_background_training_alone(desk_with, key):
    desk = desk_with("container")
    words, gate = desk.job(), desk.gate()
    script = 'trap : INT QUIT; "$@" > log 2>&1 & tail -f log; echo "tail ended"; wait $!'
    terminal = desk.at_terminal("/bin/sh", "-c", "ulimit -c 0; : > log; " + script, "sh", *TAORUN, *words)
    terminal.expect("at the gate")
    terminal.sendcontrol(key)
    terminal.expect("tail ended")
    gate.touch()
    assert finish(terminal).status == 0
    assert desk.show()["outcome"] == "succeeded"


def test_a_job_is_interrupted_although_taorun_ignores_sigint(desk_with):
    desk = desk_with("container", ENDLESS)
    taorun = desk.start(*desk.job(), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    desk.wait_for_training()
    taorun.terminate()
    ended = finished(taorun)
    assert ended.returncode == 143 and "Training was interrupted" in ended.stderr
    assert_cancelled(desk, 143)


def test_a_second_ctrl_c_does_not_wait_for_a_deaf_job(desk_with):
    desk = desk_with()
    words, heard = desk.job(), desk.stage.folder / "heard"
    # It would say so if it were given the time that a job gets to save a checkpoint.
    desk.before_training(
        f"trap 'touch {heard}' INT; echo deaf; until [ -e {heard} ]; do sleep 0.02; done\n"
        "sleep 0.1; echo still here; sleep 8; echo waited for; sleep 3600"
    )
    terminal = desk.at_terminal(*TAORUN, *words)
    terminal.expect("deaf")
    terminal.sendintr()
    terminal.expect("still here")
    terminal.sendintr()
    status, output = finish(terminal)
    assert status == 130 and b"waited for" not in output
    assert_cancelled(desk, 130)


def test_a_signal_during_the_wait_for_a_retry(desk_with):
    desk = desk_with("container", Machine(max_batch=8))
    terminal = desk.at_terminal(*TAORUN, "--retry-delay", "1h", *desk.job())
    terminal.expect("before the next attempt")
    terminal.sendintr()
    assert finish(terminal).status == 130
    assert_cancelled(desk, 130)


@pytest.mark.launcher
def test_a_signal_while_the_launcher_starts_its_container(desk_with):
    desk = desk_with(NEW)
    desk.stage.engine.start_delay = 1.5
    taorun = desk.start(*desk.job())
    wait_until(desk.stage.engine.started.is_set)
    taorun.terminate()
    assert finished(taorun).returncode == 143
    assert desk.stage.calls() == []
    assert_cancelled(desk, 143)
