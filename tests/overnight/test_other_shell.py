"""--detach, and the commands that reach a run from any shell."""

import subprocess

import pytest

from tests.overnight.desk import ENDLESS, KEY, TAORUN, finished
from tests.rig.terminal import finish
from tests.standin.machine import Machine


def test_a_detached_run_is_followed_through_its_retry(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8, from_epoch=2))
    words, gate = desk.job(), desk.gate()
    detached = desk.taorun("--detach", *words)
    run_id = detached.stdout.strip()
    assert detached.returncode == 0 and desk.show(run_id)["outcome"] == "running"

    follower = desk.start("logs", "-f", run_id, stderr=subprocess.STDOUT, bufsize=0)
    assert any(b"at the gate" in line for line in follower.stdout)
    gate.touch()
    first, notice, second = finished(follower).stdout.partition("Starting attempt 2")
    assert "Ran out of GPU memory" in first and notice
    assert "Epoch 3/3" in second and "finished on attempt 2" in second


def test_cancel_returns_once_a_detached_run_has_ended(desk_with):
    desk = desk_with("docker", ENDLESS)
    desk.taorun("--detach", "--name", "night", *desk.job())
    desk.wait_for_training()
    assert "is still running" in desk.taorun("resume", "night").stderr
    cancel = desk.taorun("cancel", "night")
    assert cancel.returncode == 0 and "is cancelled" in cancel.stderr
    assert desk.stage.running_containers() == desk.stage.running_jobs() == []
    assert "had already ended (cancelled)" in desk.taorun("cancel", "night").stderr


@pytest.fixture
def given_up(desk_with):
    """A desk whose one run needs a key and a second attempt, and names its spec by a relative path."""
    desk = desk_with("container", Machine(unknown_fault=True, from_epoch=2, release=4))
    desk.job()
    words = ["ssd", "train", "-e", desk.spec.name, "-r", str(desk.results), "-k", KEY]
    assert desk.taorun(*words, cwd=desk.spec.parent, env={"NCCL_DEBUG": "INFO"}).returncode == 1
    desk.stage.set_machine(Machine(release=4))
    return desk


def test_resume_works_from_another_folder_and_shell_but_not_without_the_key(given_up):
    elsewhere = {"PATH": "/nowhere", "NCCL_DEBUG": "TRACE", "TF_STRAY": "1"}
    refused = given_up.taorun("resume", env=elsewhere, cwd="/")
    assert refused.returncode == 2 and "set KEY or TAORUN_KEY" in refused.stderr

    assert given_up.taorun("resume", env=elsewhere | {"TAORUN_KEY": KEY}, cwd="/").returncode == 0
    _, resumed = given_up.stage.calls()
    assert (resumed.settings.key, resumed.first_epoch) == (KEY, 2)
    assert resumed.environment["NCCL_DEBUG"] == "INFO" and "TF_STRAY" not in resumed.environment
    assert "has finished" in given_up.taorun("resume").stderr


def test_resume_asks_for_the_key_without_showing_it(given_up):
    terminal = given_up.at_terminal(*TAORUN, "resume", "--detach")
    terminal.expect("type KEY again: ")
    terminal.sendline(KEY)
    status, output = finish(terminal)
    assert status == 0 and KEY.encode() not in output
    assert "finished on attempt 2" in given_up.taorun("logs", "-f").stderr


def test_a_run_that_finished_while_the_prompt_waited_is_not_resumed_again(given_up):
    terminal = given_up.at_terminal(*TAORUN, "resume")
    terminal.expect("type KEY again: ")
    assert given_up.taorun("resume", env={"KEY": KEY}).returncode == 0
    terminal.sendline(KEY)
    assert finish(terminal).status == 2
    assert len(given_up.stage.calls()) == 2


def test_resume_heeds_a_variable_and_a_config_file_over_the_recorded_options(desk_with):
    desk = desk_with("container", Machine(max_batch=2))
    assert desk.taorun("--min-batch", "16", *desk.job(batch=16)).returncode == 3
    config = desk.stage.home / "lower.toml"
    config.write_text("min_batch = 2")

    assert desk.taorun("resume", env={"KEY": KEY, "TAORUN_MIN_BATCH": "8"}).returncode == 3
    assert desk.stage.calls()[-1].settings.batch == 8
    assert desk.taorun("resume", "--config", config.name, env={"KEY": KEY}).returncode == 0


def test_resume_keeps_the_signatures_of_the_runs_config_file(desk_with):
    desk = desk_with("container", Machine())
    words, config = desk.job(), desk.stage.home / "mine.toml"
    config.write_text('[[signatures]]\nkind = "stale_mount"\nliteral = "Stale file handle"')
    desk.before_training("echo Stale file handle; exit 1")
    desk.taorun("--config", config.name, *words)
    desk.taorun("resume", env={"KEY": KEY}, cwd="/")
    assert [attempt["kind"] for attempt in desk.show()["attempts"]] == ["stale_mount"] * 2


def test_a_dry_run_of_any_command_changes_nothing(desk_with):
    desk = desk_with("container", ENDLESS)
    words = desk.job()
    desk.taorun("--max-time", "0.01", *words)
    desk.taorun("--detach", *words)
    desk.wait_for_training()
    before = sorted([*desk.records.iterdir(), *desk.journals(), *desk.stage.home.iterdir()])

    for line in ("--dry-run runs --prune 0", "cancel --dry-run", "--dry-run report", "--dry-run demo"):
        done = desk.taorun(*line.split())
        assert done.returncode == 0 and "would" in done.stderr, line

    assert sorted([*desk.records.iterdir(), *desk.journals(), *desk.stage.home.iterdir()]) == before
    assert desk.show()["outcome"] == "running"


def test_a_detached_supervisor_ignores_the_jobs_python_as_its_caller_does(desk_with):
    desk = desk_with("container", Machine())
    command = [TAORUN[0], "-E", *TAORUN[1:], "--detach", *desk.job(epochs=1)]
    subprocess.run(command, env=desk.env | {"PYTHONHOME": "/nowhere"}, check=True, capture_output=True)
    desk.wait_for_end()
    assert desk.show()["outcome"] == "succeeded"
