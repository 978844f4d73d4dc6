"""`--queue` on single runs."""

import os
import signal

import pytest

from taorun.host.gpus import Gpu
from taorun.schedule.line_file import LineFile
from tests.rig.nvml import DRIVER_NOT_LOADED
from tests.sweeps.sweeping import wait_until

OOM = "CUDA out of memory"


def test_three_jobs_take_two_cards_in_turn_and_nothing_is_called_a_change(machine):
    for name in "abc":
        machine.start(name, "--queue")
    waiter = machine.user.show("c")
    assert machine.cards == {"a": [0], "b": [1]}
    assert (waiter["outcome"], waiter["waiting"]) == ("running", "1 free GPU of 0,1 (1st in line)")

    machine.finish("b")
    run = machine.finish("c")

    assert machine.cards["c"] == [1]
    assert (run.outcome, run.waiting, run.changes, run.next_time) == ("succeeded", None, (), None)
    assert [gpu.index for gpu in run.attempts[0].gpus] == [1]


def test_a_dry_run_says_which_gpu_the_job_would_take(machine):
    def told(*options):
        return machine.user.run("--dry-run", *options, *machine.words("a")).stdout.decode().splitlines()[2]

    assert told() == "It would run on GPU 0."
    assert told("--queue") == "It would wait its turn for 1 free GPU among GPU 0,1."
    assert told("--queue", "--gpu-pool", "1") == "It would wait its turn for GPU 1."
    with machine.stranger_on(0):
        assert told() == "It would run on GPU 0. GPU 0 is in use; --queue waits for a free GPU."


def test_detach_returns_with_the_place_in_line(machine):
    machine.start("a", "--queue", job=["--gpu_index", "1"])
    with machine.stranger_on(0) as stranger:
        done = machine.user.run("--queue", "--detach", "--name", "b", *machine.words("b"))
        machine.adopt(machine.run("b").supervisor.pid)
        assert (
            f"queued as {done.stdout.decode().strip()}, 1st in line; GPU 0 is held by pid {stranger.pid} "
            f"(8.8 GiB), GPU 1 runs {machine.run('a').id}\n"
        ) in done.stderr
        assert "warning" not in done.stderr
    assert machine.cards_of("b") == [0]


BUSY = {
    "a desktop": (Gpu(0, total_mib=11264, used_mib=900, utilisation=30, holders={}), False),
    "an idle notebook": (Gpu(0, total_mib=11264, used_mib=300, utilisation=0, holders={7: 300}), False),
    "a small job at work": (Gpu(0, total_mib=11264, used_mib=300, utilisation=60, holders={7: 300}), True),
    "a job on a large card": (Gpu(0, total_mib=81920, used_mib=4000, holders={7: 4000}), True),
    "a job of unknown size": (Gpu(0, name="A100", holders={7: None}), True),
    "processes out of sight": (Gpu(0, total_mib=11264, used_mib=4000), True),
    "off the bus": (Gpu(0), True),
}


@pytest.mark.parametrize("gpu, is_busy", BUSY.values(), ids=BUSY)
def test_what_makes_a_card_busy(gpu, is_busy):
    assert gpu.is_busy == is_busy


def test_a_job_that_was_not_queued_holds_its_card_and_the_next_is_warned(machine):
    machine.start("a")
    machine.start("b", "--gpu-pool", "0,1")
    machine.start("c", "--queue")
    assert machine.cards == {"a": [0], "b": [0], "c": [1]}
    assert machine.run("a").notes == ()
    assert machine.run("b").notes == (
        f"warning: GPU 0 runs {machine.run('a').id}, while GPU 1 is free; "
        "--queue would give the job a free one",
    )


def test_a_large_job_is_not_overtaken_until_it_is_cancelled(machine):
    machine.start("a", "--queue")
    machine.start("large", "--queue", job=["--gpus", "2"])
    machine.start("small", "--queue")
    assert f"GPU 1 is reserved for {machine.run('large').id}" in machine.run("small").notes[-1]
    assert machine.user.run("cancel", "large").returncode == 0
    assert (machine.cards_of("small"), machine.run("large").outcome) == ([1], "cancelled")


def test_a_suspended_waiter_is_passed_over(machine):
    with machine.stranger_on(0), machine.stranger_on(1):
        first = machine.start("a", "--queue")
        machine.start("b", "--queue")
        with LineFile().locked():  # as under Ctrl-Z, which it obeys only while it waits
            os.kill(first.pid, signal.SIGSTOP)
            wait_until(lambda: machine.run("b").waiting.endswith("(1st in line)"))
    taken = machine.cards_of("b")
    os.kill(first.pid, signal.SIGCONT)
    assert sorted(taken + machine.cards_of("a")) == [0, 1]


def test_a_killed_holders_card_is_free_only_once_its_job_has_ended(machine):
    machine.start("a", "--queue").kill()
    wait_until(lambda: machine.run("a").outcome == "lost")
    machine.start("b", "--queue", "--gpu-pool", "0")
    assert f"still runs the job of the lost run {machine.run('a').id}" in machine.run("b").notes[-1]
    assert machine.status()["gpus"][0]["lost_runs"] == [machine.run("a").id]
    machine.end("a")
    assert (machine.cards_of("b"), machine.shared) == ([0], [])


def test_max_time_ends_the_wait_and_resume_joins_the_line_again(machine):
    machine.start("a", "--queue", job=["--gpus", "2"])
    assert machine.user.run("--queue", "--max-time", "1", "--name", "b", *machine.words("b")).returncode == 3
    assert (machine.run("b").attempts, machine.run("b").waiting) == ((), None)
    machine.start("c", "--queue")
    machine.fork("resume", "--max-time", "1h", "b")
    wait_until(lambda: machine.run("b").waiting)
    assert machine.run("b").waiting.endswith("(2nd in line)")
    machine.end("a")
    assert (machine.cards_of("c"), machine.cards_of("b")) == ([0], [1])


def test_a_retry_keeps_its_card_and_next_time_names_none(machine):
    machine.start("a", "--queue")
    machine.start("b", "--queue")
    machine.start("c", "--queue")
    machine.end("b", OOM)
    wait_until(lambda: len(machine.starts) == 3)
    assert (machine.starts[-1][0], machine.cards["b"]) == ("b", [1])
    run = machine.finish("b")
    assert [change.remedy for change in run.changes] == ["batch"]
    assert "spec" in run.next_time and "--gpu_index" not in run.next_time


@pytest.mark.parametrize("options", [["--queue"], ["--gpu-pool", "0,1"]], ids=["queued", "with a pool"])
def test_a_crowded_retry_takes_the_next_free_card_and_keeps_its_batch(machine, options):
    machine.start("a", *options)
    machine.start("b", "--queue")
    with machine.stranger_on(0):
        machine.end("a", OOM)
        wait_until(lambda: machine.run("a").waiting)
        machine.finish("b")
        wait_until(lambda: len(machine.starts) == 3)
        run = machine.finish("a")
    assert (machine.cards["a"], machine.shared) == ([1], [])
    assert (run.effective_batch, run.changes_results) == (8, False)


def test_a_retry_takes_no_card_that_is_promised_to_a_waiter(machine):
    machine.start("a", "--gpu-pool", "0,1")
    waiter = machine.start("large", "--queue", job=["--gpus", "2"])
    with machine.stranger_on(0):
        machine.end("a", OOM)
        wait_until(lambda: machine.run("a").waiting)
        assert len(machine.run("a").attempts) == 1
        waiter.kill()
        wait_until(lambda: machine.cards["a"] == [1])


def test_the_pool_is_the_allotted_cards(machine):
    machine.user.env["CUDA_VISIBLE_DEVICES"] = "GPU-00000001"
    machine.start("a", "--queue")
    machine.start("b", "--queue")
    assert (machine.cards, machine.run("b").waiting) == ({"a": [1]}, "GPU 1 (1st in line)")


def test_gpus_that_were_set_are_waited_for(machine):
    machine.start("a", "--queue")
    machine.start("b", "--queue", "--set", "on_gpus=[0]")
    assert machine.run("b").notes[0] == "the job cannot be moved to other GPUs, so it queues for GPU 0"


def test_without_nvml_jobs_still_take_turns(machine):
    machine.nvml.fail("nvmlInit", DRIVER_NOT_LOADED)
    machine.start("a", "--queue")
    machine.start("b", "--queue")
    machine.start("c", "--queue", "--gpu-pool", "0,1")
    assert machine.cards == {"a": [0], "c": [1]}
    assert any("sees only taorun's own jobs, on GPU 0" in note for note in machine.run("b").notes)
    assert [len(gpu["runs"]) for gpu in machine.status()["gpus"]] == [1, 1]


@pytest.mark.parametrize(
    "options, job, said",
    [
        ([], ["--gpus", "3"], "needs 3 GPUs"),
        (["--gpu-pool", "5"], [], "sees only [0, 1]"),
        (["--gpu-pool", "1", "--set", "on_gpus=[0]"], [], "cannot be moved off GPU 0"),
    ],
)
def test_a_wait_that_could_never_end_is_refused(machine, options, job, said):
    done = machine.user.run("--queue", "--name", "a", *options, *machine.words("a"), *job)
    assert (done.returncode, machine.run("a")) == (2, None)
    assert said in done.stderr


def test_a_damaged_line_is_begun_anew_and_one_that_cannot_be_written_is_told(machine):
    path = LineFile().path
    path.parent.mkdir(parents=True)
    path.write_text('{"tickets": [')
    machine.start("a", "--queue")
    machine.start("b", "--queue")
    assert machine.cards == {"a": [0], "b": [1]}
    machine.finish("a")
    machine.finish("b")
    path.unlink()
    path.mkdir()
    machine.start("c", "--queue")
    assert "cannot write the queue" in machine.run("c").notes[0]
