"""Sweeps stand in the same line as single runs."""

import fcntl
import os
import shlex

import pytest

from taorun.journal.store import records_home
from taorun.journal.sweep import SweepJournal
from taorun.sweeps.detach import cancel_sweep
from taorun.sweeps.ranking import find_sweep
from tests.sweeps.sweeping import wait_until


def detach_sweep(machine, *options):
    path = machine.user.stage.folder / "sweep.toml"
    path.write_text(f'command = "{shlex.join(machine.words("all"))}"\n[grid]\nbatch_size = [1, 2]')
    done = machine.user.run("sweep", "--detach", *options, path)
    assert done.returncode == 0, done.stderr
    sweep_id = done.stdout.decode().strip()
    machine.adopt(SweepJournal(sweep_id).definition.pid)
    return sweep_id


def trial(machine, number):
    """Waits for a trial's job, and returns its name."""
    start = f"trial-{number:03d}"
    wait_until(lambda: any(name.startswith(start) for name in machine.cards))
    return next(name for name in machine.cards if name.startswith(start))


def test_a_detached_sweep_takes_its_turn_between_two_runs_and_can_be_cancelled(machine):
    machine.start("before", "--queue")
    sweep_id = detach_sweep(machine)
    first = trial(machine, 1)
    machine.start("after", "--queue")
    status = machine.status()
    assert [(job["name"], job["sweep"]) for job in status["running"]] == [
        ("before", None),
        ("sweep-1", sweep_id),
    ]
    assert [job["name"] for job in status["waiting"]] == ["sweep", "after"]
    assert status["sweeps"] == [{"id": sweep_id, "name": "sweep", "trials": 2, "ended": 0, "running": 1}]
    assert "already running" in machine.user.run("sweep", "--detach", "sweep.toml").stderr

    machine.end("before")
    second = trial(machine, 2)
    assert machine.cards == {"before": [0], first: [1], second: [0]}
    machine.end(first)
    assert machine.cards_of("after") == [1]

    assert "is cancelled" in machine.user.run("cancel", sweep_id).stderr
    sweep = find_sweep(sweep_id)
    assert (sweep.outcome, {each.outcome for each in sweep.trials}) == (
        "cancelled",
        {"succeeded", "cancelled"},
    )
    assert ([gpu["free"] for gpu in machine.status()["gpus"]], machine.shared) == ([True, False], [])


def test_a_sweep_in_a_script_gets_the_card_that_is_kept_for_that_script(machine):
    with machine.script("s"):
        machine.step("s.1")
        machine.finish_step("s.1")
        machine.user.env["TAORUN_OUTERMOST_SCRIPT_ID"] = "s"
        sweep_id = detach_sweep(machine, "--gpu-pool", "0")
        assert machine.cards_of(trial(machine, 1)) == [0]
        cancel_sweep(sweep_id)


def test_a_sweep_of_the_first_release_and_a_queued_run_see_each_other(machine):
    locks = [records_home() / "gpus" / f"{os.uname().nodename}-{card}" for card in (0, 1)]
    locks[0].parent.mkdir(parents=True)
    with locks[0].open("w") as first, locks[1].open("w") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        machine.start("a", "--queue")
        assert machine.cards == {"a": [1]}
        with pytest.raises(BlockingIOError):
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
