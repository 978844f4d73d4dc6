"""The morning after, and the night itself, in a terminal."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pexpect
import pytest

from tests.rig.terminal import PATIENCE, wait_until
from tests.user import TAORUN

STEPS = """
for epoch in range(1, 1000):
    say(f"Epoch {epoch}/999\\n")
    for step in (1, 2):
        say(f"\\r{step}/2 [=>...] - ETA: 1s - loss: 0.25")
        time.sleep(0.2)
    say("\\n")
"""


@pytest.fixture
def user(user_with):
    return user_with("container")


def table(user, *options):
    return user.run("runs", *options).stdout.decode().splitlines()


def test_the_table_fits_80_columns_filters_and_marks_a_damaged_record(user):
    user.env["COLUMNS"] = "80"
    user.write_program("multitask_classification", "sys.exit(1)")
    user.run("--name", "a-very-long-name-for-trial-017", "multitask_classification", "train")
    user.run(*user.stage.write_experiment("yolo_v4").words)
    user.run(*user.stage.write_experiment("ssd").words)
    (user.records / "runs" / user.show()["id"] / "journal.jsonl").write_bytes(b"\0" * 100)
    lines = table(user)
    assert max(map(len, lines)) <= 80
    assert [line.split()[2] for line in lines] == ["outcome", "finished,", "failed:", "damaged"]
    assert lines[2].split()[1] == "a-very-long-name-for-trial-017"
    assert table(user, "--outcome", "stopped")[1].split()[0] == lines[2].split()[0]
    assert len(json.loads(user.run("runs", "--json", "--network", "yolo_v4").stdout)) == 1


def test_a_running_job_shows_its_epoch_and_the_time_left(user):
    user.write_program("net", STEPS)
    process = user.start("--quiet", "net", "train")
    try:
        wait_until(lambda: "/999, " in table(user)[-1])
        assert re.search(r"running in epoch \d+/999, \d+ min left", table(user)[1])
    finally:
        process.terminate()
    done = user.finish(process)
    assert done.stdout == b""
    assert "taorun: attempt 1, " in done.stderr
    assert "\x1b" not in done.stderr
    assert b"Epoch 1/999" in user.run("logs").stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_quiet_redraws_one_line_on_a_terminal(user, no_color):
    user.write_program("net", STEPS)
    env = user.env | {"TERM": "xterm", "NO_COLOR": no_color}
    terminal = pexpect.spawn(TAORUN[0], [*TAORUN[1:], "--quiet", "net", "train"], env=env, timeout=PATIENCE)
    terminal.expect(rb"\r\x1b\[Ktaorun: attempt 1, epoch \d+/999, loss 0.25, \d+ min left")
    assert b"ETA" not in terminal.before
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert (b"\x1b[1m" in terminal.before) == (not no_color)


def test_taoruns_words_start_below_a_progress_bar(user):
    user.write_program("net", "say('\\r1/9 [=>..]')")
    process = user.start("net", "train", stderr=subprocess.STDOUT)
    assert b"\r1/9 [=>..]\ntaorun: net finished" in process.communicate()[0]


def test_show_has_the_diffs_the_metric_and_a_command_that_needs_no_taorun(user_with):
    user = user_with(max_batch=8, gpus=2, nccl_p2p_broken=True)
    user.run(
        "--deny",
        "shm",
        *user.stage.write_experiment("yolo_v4").words,
        "--gpus",
        "2",
        "-k",
        "a-long-model-key",
    )
    story = [" ".join(line.split()) for line in user.run("show").stdout.decode().splitlines()]
    assert {"env + NCCL_P2P_DISABLE=1", "- batch_size_per_gpu: 16", "+ batch_size_per_gpu: 8"} <= set(story)
    assert "score mean average precision = 0.2857" in story
    assert any(line.startswith("command - -e /workspace/") for line in story)

    reproduce = story[-1]
    assert " tao model yolo_v4 train " in reproduce
    terminal = pexpect.spawn("sh", ["-c", reproduce], env=user.env | {"KEY": "a-long-model-key"})
    terminal.expect("finished successfully")
    terminal.expect(pexpect.EOF)
    *_, supervised, pasted = (call.settings for call in user.stage.calls())
    assert pasted == replace(supervised, results=f"{supervised.results}/reproduce-3")


def test_a_new_scratch_folder_is_no_change_to_the_command(user):
    (user.stage.folder / "spec.yaml").write_text("dataset: {batch_size: 4}\n")
    user.write_program("dino", "sys.exit(0 if ': 1' in open(sys.argv[3]).read() else 'CUDA out of memory')")
    user.run("dino", "train", "-e", "spec.yaml")
    story = user.run("show").stdout.decode()
    assert len(user.show()["attempts"]) == 3
    assert story.count("-e <temporary folder>/spec/spec.yaml") == 1


def test_a_key_in_the_spec_is_brought_by_the_pasted_command(user):
    (user.stage.folder / "spec.yaml").write_text(
        "encryption_key: a-long-model-key\ndataset: {batch_size: 2}\n"
    )
    user.write_program(
        "dino", "sys.exit('CUDA out of memory' if 'size: 2' in open(sys.argv[3]).read() else step())"
    )
    user.run("dino", "train", "-e", "spec.yaml")
    run = user.show()
    assert run["next_time"].endswith(' encryption_key="$KEY"')
    assert run["attempts"][1]["reproduce"].endswith(' encryption_key="$KEY"')


def test_a_finished_run_that_scored_zero_is_flagged(user):
    user.write_program("net", "say('      mAP   0.0\\n')")
    done = user.run("net", "train")
    assert done.returncode == 0
    assert "WARNING: it scored zero" in done.stderr


def test_a_score_that_fell_to_zero_is_not_blamed_on_the_labels(user):
    user.write_program("net", "say('      mAP   0.5\\n      mAP   0.0\\n')")
    done = user.run("net", "train")
    assert "its score fell to zero" in done.stderr and "labels" not in done.stderr


def test_help_fits_a_screen_and_starts_with_an_example(user):
    for topic in ([], ["options"]):
        lines = user.run("--help", *topic).stdout.decode().splitlines()
        assert len(lines) <= 24 or topic
        assert max(map(len, lines)) <= 80
    assert user.run("--help").stdout.split()[:3] == [b"taorun", b"yolo_v4_tiny", b"train"]


def test_help_names_the_remedies_and_the_options_of_resume(user):
    assert "never use these remedies: amp, batch," in user.run("--help", "options").stdout.decode()
    for words in (["--help"], ["some-run", "--help"]):
        shown = user.run("resume", *words).stdout.decode()
        assert "--set KEY=VALUE" in shown and max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("way_in", ["container", "launcher"])
@pytest.mark.parametrize(
    "words, meant", [(["shwo"], "show"), (["explian", "a.log"], "explain"), (["yolov4", "train"], "yolo_v4")]
)
def test_a_mistyped_word_gets_the_nearest_match(user_with, way_in, words, meant):
    done = user_with(way_in).run(*words)
    assert done.returncode in (1, 2)
    assert f"did you mean {meant}?" in done.stderr


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_in_a_real_shell(user, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    user.write_program("net", "pass")
    user.run("--name", "nightly", "net", "train")
    flags, setup = (["--norc"], "") if shell == "bash" else (["-f"], "autoload -U compinit; compinit -uD; ")
    terminal = pexpect.spawn(program, flags, env=user.env | {"TERM": "dumb"}, timeout=PATIENCE)
    terminal.sendline(f'{setup}eval "$(taorun completion {shell})"; echo re""ady')
    terminal.expect("ready")
    for typed, rest in [
        ("--max-att", "empts"),
        ("--grace 3 mask_r", "cnn"),
        ("ssd tr", "ain"),
        ("show nigh", "tly"),
    ]:
        terminal.send(f"taorun {typed}\t")
        terminal.expect(rest)
        terminal.sendcontrol("u")
    terminal.close(force=True)
