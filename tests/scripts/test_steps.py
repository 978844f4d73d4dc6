"""Each TAO command of a script is a supervised step, and the whole is one run."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.overnight.desk import KEY, TAORUN
from tests.scripts.flows import batches, outcomes, train, write_script
from tests.standin.scripts import write_executable
from tests.user import files_under, kinds


@pytest.mark.parametrize("way_in", ["launcher", "docker", "container"])
def test_a_retry_repeats_its_step_and_never_the_script(desk_with, way_in):
    desk = desk_with(way_in, max_batch=8)
    script = write_script(
        desk, "echo once >> began", train(desk), train(desk, "unet", batch=8), "echo the end"
    )
    done = desk.taorun("--on-event", "cat >> events", script)

    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("the end\n") and "\x1b" not in done.stderr
    assert (desk.stage.home / "began").read_text() == "once\n"
    [run] = desk.runs()
    assert outcomes(run) == [("yolo_v4", "train", "succeeded"), ("unet", "train", "succeeded")]
    assert [kinds(step) for step in run["steps"]] == [["gpu_oom", None], [None]]
    assert (run["command"], run["network"], run["model"]) == ([script], "unet", run["steps"][1]["model"])
    assert "step 1     yolo_v4 train finished on attempt 2" in done.stderr
    events = [json.loads(line) for line in (desk.stage.home / "events").read_text().splitlines()]
    assert sorted((each["event"], each["run"]["id"]) for each in events) == [
        ("retry", run["id"]),
        ("success", run["id"]),
    ]
    assert desk.leftovers() == []


@pytest.mark.parametrize(
    "line, status, goes_on",
    [("set -e; {}", 1, False), ("{} || exit 7", 7, False), ("{}", 1, True)],
    ids=["set -e", "its own status", "unheeded"],
)
def test_the_script_gets_the_status_that_the_launcher_hides(desk_with, line, status, goes_on):
    desk = desk_with(old_driver=True)
    done = desk.taorun(write_script(desk, line.format(train(desk)), "touch later"))
    assert (done.returncode, (desk.stage.home / "later").exists()) == (status, goes_on)
    assert (desk.show()["outcome"], kinds(desk.show())) == ("stopped", ["driver"])
    assert "step 1 (yolo_v4 train) did not finish" in done.stderr


FORMS = {
    "a loop that reads a pipe": "printf 'a\\nb\\n' | while read x; do [ $x = b ] && touch seen || {}; done",
    "a pipe": "{} | grep -q Epoch && touch seen",
    "a substitution": 'case "$({})" in *taorun:*) ;; *Epoch*) touch seen ;; esac',
    "the background": "{} & wait $! && touch seen",
    "the background, never waited for": "({}; sleep 0.5; touch seen) &",
    "taorun in front": "taorun --name inner {} && taorun show --json | grep -q '\"succeeded\"' && touch seen",
    "a cleared environment": 'env -i PATH="$PATH" HOME="$HOME" {} && touch seen',
    "timeout": "timeout 1h {} && touch seen",
    "sudo": "sudo {} && touch seen",
    "another script": "sh -c '{} && touch seen'",
    "a script with taorun in front": "taorun bash -c '{} && touch seen'",
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_step_is_found_in(desk_with, form):
    desk = desk_with("docker", max_batch=8)
    write_executable(desk.stage.bin / "taorun", f'#!/bin/sh\nexec {shlex.join(TAORUN)} "$@"\n')
    done = desk.taorun(write_script(desk, form.format(train(desk, epochs=1))))
    assert (done.returncode, batches(desk)) == (0, [16, 8]), done.stderr
    assert [outcomes(run) for run in desk.runs()] == [[("yolo_v4", "train", "succeeded")]]
    assert (desk.stage.home / "seen").exists() and "unsupervised" not in done.stderr


def test_steps_side_by_side_get_numbers_of_their_own(desk_with):
    desk = desk_with("container")
    lines = [f"{train(desk, network, epochs=1)} &" for network in ("ssd", "unet", "yolo_v4")]
    assert desk.taorun(write_script(desk, *lines, "wait")).returncode == 0
    run = desk.show()
    assert [step["id"] for step in run["steps"]] == [f"{run['id']}.{number}" for number in (1, 2, 3)]
    assert desk.show(f"{run['id']}.2")["network"] == run["steps"][1]["network"]


@pytest.mark.parametrize(
    "way_in, driver",
    [
        ("launcher", "make"),
        ("launcher", "no interpreter"),
        ("container", "make"),
        ("container", "sh"),
        ("container", "python"),
    ],
)
def test_any_program_may_drive_the_steps(desk_with, way_in, driver):
    desk = desk_with(way_in)
    line, home = train(desk, epochs=1), desk.stage.home
    if not (make := shutil.which("make")) and driver == "make":
        pytest.skip("needs make")
    (desk.stage.bin / "make").symlink_to(make or "make")
    (home / "Makefile").write_text(f"train:\n\t{line}\n")
    (home / "drive.py").write_text(f"import subprocess\nsubprocess.run({shlex.split(line)}, check=True)\n")
    write_executable(home / "flow", f"{line}\n")
    words = {"make": ["make", "train"], "python": [sys.executable, "drive.py"], "no interpreter": ["./flow"]}
    done = desk.taorun(*words.get(driver, [driver, "flow"]))
    assert (done.returncode, outcomes(desk.show())) == (0, [("yolo_v4", "train", "succeeded")]), done.stderr


def test_a_launcher_that_the_script_activates_is_found(desk_with):
    desk = desk_with(max_batch=8)
    line, venv = train(desk, epochs=1), desk.stage.home / "venv"
    venv.mkdir()
    (desk.stage.bin / "tao").rename(venv / "tao")
    done = desk.taorun(write_script(desk, f'export PATH="{venv}:$PATH"', line))
    assert (done.returncode, batches(desk)) == (0, [16, 8]), done.stderr


def test_a_script_that_asks_for_a_missing_launcher_is_told_the_truth(desk_with):
    desk = desk_with("container")
    done = desk.taorun(write_script(desk, "command -v tao || command -v docker || echo neither"))
    assert done.stdout == "neither\n"


def test_other_commands_pass_through_untouched(desk_with):
    desk = desk_with()
    echo = '#!/bin/bash\nprintf "%s|" "$@"; cat; mine; exit 9\n'
    write_executable(desk.stage.bin / "docker", echo)
    calls = ["docker ps -a", "docker run -v '/a b:/tao' ubuntu ls", "docker run ultralytics yolo train"]
    lines = [
        "mine() { echo -n mine; }; export -f mine",
        *(f'echo -n in | {each}; echo " $?"' for each in calls),
    ]
    script = write_script(desk, *lines, "tao info | tail -1")
    done = desk.taorun(script)
    assert done.stdout.splitlines() == [
        "ps|-a|inmine 9",
        "run|-v|/a b:/tao|ubuntu|ls|inmine 9",
        "run|ultralytics|yolo|train|inmine 9",
        "toolkit_version: 5.5.0",
    ]
    assert (done.returncode, desk.runs()) == (0, [])
    assert "put taorun in front" in done.stderr


def test_a_training_that_gets_past_the_shims_is_named(desk_with):
    desk = desk_with("container")
    line, gate = train(desk), desk.gate()
    process = desk.start(write_script(desk, f"{desk.stage.layout.networks}/{line}"))
    desk.wait_for_record("`yolo_v4 train` unsupervised")
    gate.touch()
    assert process.wait(30) == 0


def test_a_steps_own_options_come_before_the_scripts(desk_with):
    desk = desk_with("container", max_batch=4)
    write_executable(desk.stage.bin / "taorun", f'#!/bin/sh\nexec {shlex.join(TAORUN)} "$@"\n')
    lines = [train(desk, "ssd"), f"taorun --min-batch 8 {train(desk)}", "export TAORUN_MIN_BATCH=4"]
    done = desk.taorun("--min-batch", "16", "--deny", "dali", write_script(desk, *lines, train(desk, "unet")))
    assert (done.returncode, batches(desk)) == (1, [16, 16, 8, 16, 8, 4])


def test_a_refused_step_is_on_record(desk_with):
    desk = desk_with("container")
    done = desk.taorun("--set", "no_such_key=1", write_script(desk, train(desk)))
    assert (done.returncode, batches(desk)) == (2, [])
    assert "the job has no no_such_key" in desk.show()["steps"][0]["reason"]


@pytest.mark.parametrize("source", ["KEY={}", "KEY=$1", "KEY=$(cat key)"])
def test_the_scripts_key_is_in_no_record(desk_with, source):
    desk = desk_with()
    (desk.stage.home / "key").write_text(KEY)
    script = write_script(desk, "set -x", source.format(KEY), 'echo "using $KEY"', f'{train(desk)} -k "$KEY"')
    assert desk.taorun(script, KEY).returncode == 0
    assert [path for path, data in files_under(desk.records).items() if KEY.encode() in data] == []
    assert "using <KEY>" in desk.taorun("logs").stdout
    assert desk.show()["command"] == [script, "<KEY>"]


@pytest.mark.parametrize(
    "text, mode, cause",
    [
        (b"#!/bin/bash\r\ntrue\r\n", 0o755, "Windows line ends"),
        (b"true\n", 0o644, "chmod +x"),
        (None, 0, "no script"),
    ],
)
def test_a_script_that_cannot_start_is_refused_with_the_cause(desk_with, text, mode, cause):
    desk = desk_with()
    if text:
        (desk.stage.home / "flow.sh").write_bytes(text)
        (desk.stage.home / "flow.sh").chmod(mode)
    done = desk.taorun("./flow.sh")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_without_a_place_for_records_a_failed_step_still_counts(desk_with):
    desk = desk_with(old_driver=True)
    (desk.stage.home / "file").touch()
    done = desk.taorun(write_script(desk, train(desk), "true"), env={"TAORUN_HOME": "file/records"})
    assert done.returncode == 1
    assert "yolo_v4 train FAILED" in done.stderr


@pytest.mark.parametrize("by_path", [False, True], ids=["by name", "by path"])
def test_bash_c_takes_the_same_way_so_no_retry_repeats_its_rm(desk_with, by_path):
    desk = desk_with("container", max_batch=8, from_epoch=2)
    line = f"{desk.stage.layout.networks}/" * by_path + train(desk)
    done = desk.taorun("bash", "-c", f"rm -rf {desk.results} && echo once >> began && {line} && touch later")
    assert (done.returncode, outcomes(desk.show())) == (0, [("yolo_v4", "train", "succeeded")])
    assert [call.first_epoch for call in desk.stage.calls()] == [1, 2]
    assert (desk.stage.home / "began").read_text() == "once\n" and (desk.stage.home / "later").exists()


def test_a_script_has_its_own_input_and_files_and_no_terminal_for_a_pager(desk_with):
    desk = desk_with("container")
    script = write_script(desk, "[ -t 1 ] && echo terminal", 'wc -c; cat "$1"')
    line = f"printf '\\003%010000d' 0 | {shlex.join(TAORUN)} {script} <(echo more)"
    done = subprocess.run(
        ["bash", "-c", line], env=desk.env, cwd=desk.stage.home, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "10001\nmore\n")


@pytest.mark.parametrize("source", ["source env.sh", "KEY=$1", "export NGC_API_KEY=$(cat key)"])
def test_a_key_is_in_no_record_of_a_script_that_dies_before_its_first_step(desk_with, source):
    desk = desk_with("container")
    (desk.stage.home / "key").write_text(KEY)
    (desk.stage.home / "env.sh").write_text(f"KEY={KEY}")
    traces = "set -x" * ("cat" in source)
    desk.taorun(write_script(desk, traces, source, "echo $KEY; false"), *[KEY] * ("$1" in source))
    assert [path for path, data in files_under(desk.records).items() if KEY.encode() in data] == []


def test_python_runs_a_script_and_a_scripts_python_runs_steps(desk_with):
    desk = desk_with("container", max_batch=8)
    (desk.stage.home / "drive.py").write_text(f"import taorun\nprint(taorun.run({train(desk)!r}).id)\n")
    outer = f"import taorun; print(taorun.run([{sys.executable!r}, 'drive.py']).steps[0].attempts[0].kind)"
    printed = subprocess.check_output(
        [sys.executable, "-c", outer], env=desk.env, cwd=desk.stage.home, text=True
    )
    [run] = desk.runs()
    assert f"\n{run['id']}.1\n" in printed and printed.endswith("\ngpu_oom\n")


def test_keys_reach_a_script_and_its_steps_at_a_terminal(desk_with):
    desk = desk_with("container")
    line = train(desk, epochs=1)
    desk.before_training('printf "step? "; read -r answer; echo "step got $answer"')
    terminal = desk.at_terminal(
        *TAORUN, write_script(desk, line, 'read -rp "script? " x; echo "script got $x"')
    )
    for asker in ("step", "script"):
        terminal.expect_exact(f"{asker}? ")
        terminal.sendline("yes")
        terminal.expect_exact(f"{asker} got yes")
    terminal.expect_exact("finished 1 step")


def test_a_launcher_that_is_named_by_its_path_is_still_caught_at_its_docker_exec(desk_with):
    desk = desk_with(max_batch=8)
    done = desk.taorun(write_script(desk, f"{desk.stage.bin}/{train(desk)}"))
    assert (done.returncode, batches(desk), desk.leftovers()) == (0, [16, 8], []), done.stderr


def test_a_detached_container_runs_as_typed_and_the_script_is_told(desk_with):
    desk = desk_with("docker")
    line = train(desk).replace(" -it ", " -d ")
    done = desk.taorun(write_script(desk, f"id=$({line}) && docker wait $id > /dev/null; echo $id"))
    assert re.fullmatch(r"[0-9a-f]{64}\n", done.stdout) and "runs unsupervised" in done.stderr
