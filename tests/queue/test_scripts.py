"""Steps of scripts in the line. The scripts are only records, which the tests keep live."""

from taorun.journal.store import Store
from tests.sweeps.sweeping import wait_until

TWO = ("--gpus", "2")


def waiting(step_id):
    return Store().read(step_id).waiting


def test_a_script_keeps_its_card_between_its_steps_until_it_ends(machine):
    with machine.stranger_on(0):
        with machine.script("s"):
            machine.step("s.1")
            machine.finish_step("s.1")
            machine.start("night", "--queue")
            assert "GPU 1 is reserved for the script s" in machine.run("night").notes[-1]
            status = machine.status()
            assert (status["gpus"][1]["reserved_for"], status["running"][0]["step"]) == ("s", None)

            machine.step("s.2")
            assert machine.cards == {"s.1": [1], "s.2": [1]}
            assert [(job["id"], job["step"]) for job in machine.status()["running"]] == [("s", "s.2")]
            machine.finish_step("s.2")
        assert machine.cards_of("night") == [1]


def test_a_step_stands_where_its_script_began(machine):
    machine.start("holder", "--queue", job=TWO)
    with machine.script("s"):
        machine.start("later", "--queue", job=TWO)
        machine.step("s.1")
        assert waiting("s.1").endswith("(1st in line)")
        machine.end("holder")
        assert (machine.cards_of("s.1"), "later" in machine.cards) == ([0], False)


def test_two_scripts_that_each_come_to_need_both_cards_take_turns(machine):
    with machine.script("t"):
        with machine.script("s"):
            for step_id in ("t.1", "s.1"):
                machine.step(step_id)
            for step_id in ("t.1", "s.1"):
                machine.finish_step(step_id)
            machine.step("s.2", *TWO)
            assert waiting("s.2")
            machine.step("t.2", *TWO)
            machine.finish_step("t.2")
        assert machine.cards["t.2"] == [0, 1]
    assert (machine.cards_of("s.2"), machine.shared) == ([0, 1], [])


def test_steps_that_run_at_once_share_no_card(machine):
    with machine.script("s"):
        for step_id in ("s.1", "s.2", "s.3"):
            machine.step(step_id)
        assert machine.cards == {"s.1": [0], "s.2": [1]}
        machine.finish_step("s.2")
        assert (machine.cards_of("s.3"), machine.shared) == ([1], [])


def test_a_queued_script_waits_its_turn_and_lends_its_card_to_a_script_that_it_starts(machine):
    first, second = (" ".join(machine.words(name)) for name in ("first", "second"))
    (machine.user.stage.folder / "inner.sh").write_text(second)
    (machine.user.stage.folder / "flow.sh").write_text(f"{first}\ntaorun --queue --gpu-pool 1 bash inner.sh")
    machine.start("before", "--queue", "--gpu-pool", "1")
    machine.fork("--name", "flow", "--queue", "--gpu-pool", "1", "bash", "flow.sh")
    wait_until(lambda: (run := machine.run("flow")) and run.waiting)
    machine.start("after", "--queue", "--gpu-pool", "1")
    assert [job["name"] for job in machine.status()["waiting"]] == ["flow", "after"]

    for name in ("before", "first", "second", "after"):
        machine.end(name)

    assert list(machine.cards.items()) == [(name, [1]) for name in ("before", "first", "second", "after")]
    assert (machine.run("flow").outcome, machine.shared) == ("succeeded", [])


def test_a_killed_script_leaves_the_line_and_runs_no_later_command(machine):
    (machine.user.stage.folder / "flow.sh").write_text(" ".join(machine.words("first")) + "\ntouch later")
    machine.start("before", "--queue", "--gpu-pool", "1")
    supervisor = machine.fork("--name", "flow", "--queue", "--gpu-pool", "1", "bash", "flow.sh")
    wait_until(lambda: (run := machine.run("flow")) and run.waiting)
    machine.start("after", "--queue", "--gpu-pool", "1")
    supervisor.kill()
    wait_until(lambda: machine.user.show("flow")["still_running"] == [] and not machine.run("flow").waiting)
    machine.end("before")
    assert (machine.cards_of("after"), "first" in machine.cards) == ([1], False)
    assert not (machine.user.stage.folder / "later").exists()
