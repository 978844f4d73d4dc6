"""A killed taorun leaves a record that leads to everything else that it left."""

import fcntl
import json
import subprocess

import psutil
import pytest

from tests.overnight.desk import ENDLESS, finished
from tests.rig.launchers import NEW
from tests.rig.terminal import wait_until
from tests.standin.machine import Machine


def kill(taorun):
    taorun.kill()
    finished(taorun)


def lose_a_run(desk):
    taorun = desk.start(*desk.job())
    desk.wait_for_training()
    kill(taorun)
    return taorun.pid


@pytest.mark.parametrize("way_in", ["launcher", "docker", pytest.param(NEW, marks=pytest.mark.launcher)])
def test_the_container_is_reported_and_cancel_ends_it(desk_with, way_in):
    desk = desk_with(way_in, ENDLESS)
    lose_a_run(desk)
    (container,) = desk.stage.running_containers()
    shown = desk.taorun("show")
    assert "is lost" in shown.stdout and f"still running: container {container[:12]}" in shown.stderr
    assert desk.taorun("cancel").returncode == 0
    assert desk.leftovers() == []
    assert desk.show()["outcome"] == "cancelled"


def test_resume_ends_the_container_and_goes_on_from_the_last_plan_and_checkpoint(desk_with):
    desk = desk_with("docker", Machine(max_batch=8, freezes=True, from_epoch=2))
    taorun = desk.start(*desk.job("ssd", "--name", "night"))
    desk.wait_for_training(attempt=2)
    kill(taorun)
    with desk.journals()[0].open("a") as journal:
        journal.write('{"event": "attempt_progr')  # as a power cut would leave it

    desk.stage.set_machine(Machine(max_batch=8))
    assert desk.taorun("resume").returncode == 0
    last = desk.stage.calls()[-1]
    assert (last.settings.batch, last.first_epoch) == (8, 2)
    assert [each["outcome"] for each in desk.show()["attempts"]] == ["failed", "lost", "succeeded"]
    assert desk.leftovers() == []


@pytest.mark.parametrize("network", ["ssd", "unet"])
def test_resume_after_the_job_finished_unwatched(desk_with, network):
    desk = desk_with()
    words, gate = desk.job(network), desk.gate()
    taorun = desk.start(*words)
    desk.wait_at_gate()
    kill(taorun)
    gate.touch()
    wait_until(lambda: desk.stage.calls() and not desk.stage.running_jobs())
    assert desk.taorun("resume").returncode == 0
    assert (len(desk.stage.calls()), desk.show()["verified"]) == (1, True)
    assert desk.leftovers() == []


@pytest.mark.launcher
def test_a_container_that_the_launcher_was_still_starting_is_found(desk_with):
    desk = desk_with(NEW, ENDLESS)
    desk.stage.engine.start_delay = 1.5
    taorun = desk.start(*desk.job())
    wait_until(desk.stage.engine.started.is_set)
    kill(taorun)
    assert desk.taorun("cancel").returncode == 0
    assert desk.leftovers() == []


def test_a_lost_runs_container_keeps_its_results_folder_and_its_record(desk_with):
    desk = desk_with("launcher", ENDLESS)
    lose_a_run(desk)
    refused = desk.taorun(*desk.experiment.words)
    assert refused.returncode == 2 and f"run {desk.show()['id']} was lost" in refused.stderr
    assert "removed 0 of 1" in desk.taorun("runs", "--prune", "0").stderr


def test_a_scratch_folder_that_never_reached_the_journal_is_removed(desk_with):
    desk = desk_with("container", ENDLESS)
    lose_a_run(desk)
    (journal,) = desk.journals()
    journal.write_text(journal.read_text().partition("\n")[0] + "\n")
    assert list(desk.tmp.iterdir())
    assert desk.taorun("cancel").returncode == 0
    assert list(desk.tmp.iterdir()) == []


def test_a_stranger_with_the_supervisors_pid_is_not_signalled(desk_with):
    desk = desk_with("container", ENDLESS)
    lose_a_run(desk)
    (journal,) = desk.journals()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        events = [json.loads(line) for line in journal.read_text().splitlines()]
        events[0]["state"]["pid"] = stranger.pid
        journal.write_text("".join(json.dumps(event) + "\n" for event in events))
        assert desk.show()["outcome"] == "lost"

        # Even while the run looks alive, because another command is about to take its record over.
        with journal.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            cancel = desk.start("cancel")
            wait_until(lambda: psutil.Process(cancel.pid).status() == psutil.STATUS_SLEEPING)
            assert desk.show()["outcome"] == "running"
        assert finished(cancel).returncode == 0
    assert stranger.returncode == 0
