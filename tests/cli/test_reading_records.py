import json
from pathlib import Path

import pytest


@pytest.fixture
def user(user_with):
    """With two runs behind them: `first` needed a smaller batch, and the newer one stopped."""
    user = user_with("container", max_batch=8)
    user.run("--name", "first", *user.stage.write_experiment("yolo_v4").words)
    user.run("ssd", "train", "-e", "/nowhere.txt", "-r", user.stage.workspace / "out")
    return user


def test_runs_are_listed_newest_first_and_found_by_name_or_prefix(user):
    newest, first = json.loads(user.run("runs", "--json").stdout)
    assert [(run["network"], run["outcome"]) for run in (newest, first)] == [
        ("ssd", "stopped"),
        ("yolo_v4", "succeeded"),
    ]
    assert user.show()["id"] == newest["id"]
    assert user.show("first")["id"] == user.show(first["id"][:6])["id"] == first["id"]
    user.env["COLUMNS"] = "100"
    table = [line.split() for line in user.run("runs").stdout.decode().splitlines()]
    assert table[2][:4] == [first["id"], "first", "yolo_v4", "finished,"]


def test_each_attempt_keeps_its_log_and_spec(user):
    failed, finished = user.show("first")["attempts"]
    assert "batch_size_per_gpu: 16" in Path(failed["spec"]).read_text()
    assert "batch_size_per_gpu: 8" in Path(finished["spec"]).read_text()
    evidence = failed["evidence"][0]
    assert (
        evidence["text"][-40:] in Path(failed["log"]).read_bytes().decode().split("\n")[evidence["line"] - 1]
    )
    story = user.run("show", "first").stdout.decode()
    assert all(part in story for part in ("gpu_oom", "16 -> 8", failed["log"], "next time"))


def test_the_journal_is_json_lines_with_a_format_version(user):
    journal = user.records / "runs" / user.show("first")["id"] / "journal.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    assert (events[0]["event"], events[0]["format"], events[-1]["event"]) == ("run_started", 1, "run_ended")


@pytest.mark.parametrize(
    "damage, said", [("\0\0\0", "cannot read"), ('{"event": "run_started", "format": 99}', "newer")]
)
def test_a_record_that_cannot_be_read_hides_no_other(user, damage, said):
    (user.records / "runs" / user.show()["id"] / "journal.jsonl").write_text(damage)
    done = user.run("runs", "--json")
    assert [run["name"] for run in json.loads(done.stdout)] == ["first"]
    assert said in done.stderr


def test_explain_reads_standard_input_and_lists_the_kinds(user_with):
    user = user_with("container")
    done = user.run("explain", "-", keys="Can\u2019t allocate 6383730688 bytes on device 0.\r\n".encode())
    assert done.returncode == 0
    assert b"(dali_oom)" in done.stdout
    assert b"shared_memory" in user.run("explain", "--kinds").stdout


def test_runs_without_a_training_are_passed_over_unless_asked_for(user_with):
    user = user_with("container")
    experiment = user.stage.write_experiment("ssd", epochs=1)
    user.run("ssd", "evaluate", "-e", experiment.spec)
    assert "runs --all" in user.run("show").stderr
    user.run(*experiment.words)
    user.run("ssd", "evaluate", "-e", experiment.spec)

    def actions(*flags):
        return [run["action"] for run in json.loads(user.run("runs", "--json", *flags).stdout)]

    assert (user.show()["action"], actions()) == ("train", ["train"])
    assert actions("--all") == ["evaluate", "train", "evaluate"]
    assert "also lists 2 runs" in user.run("runs").stderr
