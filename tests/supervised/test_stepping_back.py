"""A resume or warm start that taorun chose, and that dies before its first step."""

from pathlib import Path

import pytest

from tests.user import kinds

# Three epochs, then out of memory at the typed batch. `refusal` is what it dies of before its first step.
TRAINER = """
import pathlib
flags = dict(zip(sys.argv[2::2], sys.argv[3::2]))
loaded, first = flags.get("-m"), int(flags.get("--initial_epoch", 1))
is_typed = "gpu: 8" in open(flags["-e"]).read()
if not is_typed and (refusal := {refusal}):
    sys.exit(refusal)
for epoch in range(first, 6):
    say(f"Epoch {{epoch}}/5\\n1/1 [==] - 1s 1s/step - loss: 1.0\\n")
    if epoch == 4 and is_typed:
        sys.exit("Ran out of GPU memory")
    path = pathlib.Path(flags["-r"], "weights", f"ssd_a_epoch_00{{epoch}}.hdf5")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("weights")
say("Training finished successfully.\\n")
"""
BUG = '"TypeError: type NoneType is not an acceptable base type"'


def missing(path):
    """`path` is Python, too."""
    return f'"FileNotFoundError: [Errno 2] No such file or directory: %r" % {path}'


@pytest.fixture
def user(user_with):
    user = user_with("container")
    (user.stage.folder / "spec.txt").write_text("training_config { batch_size_per_gpu: 8 }")
    return user


def train(user, refusal, *arguments):
    user.write_program("ssd", TRAINER.format(refusal=refusal))
    return user.run("ssd", "train", "-e", "spec.txt", "-r", "out", *arguments)


def starts(run):
    """Of each retry: "resume 3", "weights 3" or "fresh"."""
    return [
        f"{'resume' if each['resumed_from'] else 'weights'} {Path(path).stem[-1]}"
        if (path := each["resumed_from"] or each["weights_from"])
        else "fresh"
        for each in run["attempts"][1:]
    ]


CASES = {
    "one bad file": (f'loaded.endswith("3.hdf5") and {BUG}', ["resume 3", "resume 2"]),
    "no resume works": (f"first > 1 and {BUG}", ["resume 3", "resume 2", "weights 3"]),
    "no file loads": (f"loaded and {BUG}", ["resume 3", "resume 2", "weights 3", "fresh"]),
    "it is taken for a spec's mistake": (
        'first > 1 and "AssertionError: Experiment Spec Setting Error: initial epoch"',
        ["resume 3", "resume 2", "weights 3"],
    ),
    "the file is not found": (
        "first == 4 and " + missing("os.path.abspath(loaded)"),
        ["resume 3", "resume 2"],
    ),
    "nor is a part of it, unpacked": (
        "first == 4 and " + missing("'/tmp/tmpa1_b/checkpoint'"),
        ["resume 3", "resume 2"],
    ),
    "a damaged file gives no weights either": (
        f'first > 1 and ("Invalid decryption" if loaded.endswith("3.hdf5") else {BUG})',
        ["resume 3", "resume 2", "resume 1", "weights 2"],
    ),
}


@pytest.mark.parametrize("refusal, expected", CASES.values(), ids=CASES)
def test_it_steps_back_says_so_and_blames_nobody(user, refusal, expected):
    done = train(user, refusal)
    run = user.show()
    assert (done.returncode, starts(run)) == (0, expected), done.stderr
    for failed in run["attempts"][1:-1]:
        assert failed["kind"] in ("resume_failed", "corrupt_checkpoint")
        assert "Your command and spec are probably fine" in failed["advice"]
        assert failed["evidence"]
    assert done.stderr.rpartition("taorun: ")[2].count("step back") == len(expected) - 1
    assert Path(run["model"]).name == "ssd_a_epoch_005.hdf5"


@pytest.mark.parametrize(
    "refusal, kind",
    [
        (missing("'/data/images'"), "missing_file"),
        (missing("'data/images'"), "missing_file"),
        (missing("os.path.abspath('outside/images')"), "missing_file"),
        ('"OSError: [Errno 28] No space left on device"', "disk_full"),
        ('"Command was interrupted."', "interrupted"),
        (f'say("Epoch 4/5\\n1/9 [=>.] - ETA: 1s - loss: 1.0\\n") or {BUG}', "unknown"),
    ],
    ids=["the data", "relative data", "data beside the results", "the machine", "a person", "after a step"],
)
def test_a_failure_that_points_elsewhere_throws_no_work_away(user, refusal, kind):
    assert train(user, refusal).returncode == 1
    assert kinds(user.show()) == ["gpu_oom", kind]


def test_a_checkpoint_that_the_user_typed_is_not_stepped_back_from(user):
    assert train(user, "None").returncode == 0
    (user.stage.folder / "spec.txt").write_text("training_config { batch_size_per_gpu: 4 }")
    typed = "out/weights/ssd_a_epoch_003.hdf5"
    assert train(user, BUG, "-m", typed, "--initial_epoch", "4").returncode == 1
    assert kinds(user.show()) == ["unknown"]


@pytest.mark.parametrize(
    "refusal, stepped_back, last",
    [(BUG, "resume_failed", "unknown"), ('"Invalid decryption"', "corrupt_checkpoint", "wrong_key")],
    ids=["a bug", "a key"],
)
def test_where_a_fresh_start_fails_too_resume_returns_to_the_newest_checkpoint(
    user, refusal, stepped_back, last
):
    assert train(user, refusal).returncode == 1
    assert kinds(user.show()) == ["gpu_oom", *[stepped_back] * 3, last]
    user.write_program("ssd", TRAINER.format(refusal="None"))
    assert user.run("resume").returncode == 0
    assert starts(user.show())[-1] == "resume 3"


def test_a_lone_checkpoint_that_tao_refuses_without_a_word_is_given_up(user_with):
    user = user_with(max_batch=8, from_epoch=2, crash_truncates_checkpoint=True, release=4)
    done = user.run(*user.stage.write_experiment("classification_tf1").words)
    assert b"Training was interrupted" in done.stdout + done.stderr.encode()
    assert (done.returncode, kinds(user.show())) == (0, ["gpu_oom", "corrupt_checkpoint", None])
