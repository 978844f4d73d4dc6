"""Bad usage is refused in one line. What taorun merely cannot read or write stops no job."""

import os
import resource

import pytest

from tests.user import EPOCH, kinds

REFUSALS = {
    "no command": ([], "give a TAO command"),
    "unknown option": (["--max-atempts", "2", "ssd", "train"], "did you mean --max-attempts?"),
    "TAO's option first": (["-kSECRET", "ssd", "train"], "unknown option -k;"),
    "bad number": (["--min-batch", "eight", "ssd", "train"], '--min-batch is "eight"; give a whole number'),
    "bad remedy": (["--deny", "bach", "ssd", "train"], "choose from amp, batch, dali"),
    "no value": (["--grace"], "--grace needs TIME"),
    "no config": (["--config", "none.toml", "ssd", "train"], "none.toml: No such file"),
    "endless config": (["--config", "/dev/zero", "ssd", "train"], "larger than 1 MB"),
    "bad URL": (["--notify", "nosuch://token", "ssd", "train"], "does not understand the nosuch:// URL"),
    "bad URL, detached": (["--detach", "--notify", "json://", "ssd", "train"], "the json:// URL"),
    "no tao": (["dino", "train"], "neither `tao` nor `dino` is on PATH"),
    "only tao": (["tao"], "`tao` is not on PATH"),
    "late dry run": (["ssd", "train", "--dry-run"], "goes before the network"),
    "no key to set": (["--set", "+=1", "ssd", "train"], "cannot set +"),
    "no docker": (["docker", "run", "image", "ssd", "train"], "`docker` is not on PATH"),
    "background": (["bash", "-c", "ssd train > log 2>&1 &"], "`&` lets it exit before the job"),
    "no run": (["show", "nope"], 'no run has the id or name "nope"'),
    "no runs": (["logs"], "there are no runs"),
    "no log": (["explain", "none.log"], "cannot read none.log: No such file"),
    "no scenario": (["demo", "nope"], "choose from gpu_oom"),
    "stray option": (["runs", "--jsn"], "unrecognized arguments: --jsn"),
}


@pytest.mark.parametrize("words, said", REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_one_line_and_exit_status_2(user_with, words, said):
    user = user_with("container")
    done = user.run(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n"), user.stage.calls()) == (2, b"", 1, [])
    assert said in done.stderr


def test_a_bad_signature_is_refused_with_its_file_and_key(user_with):
    user = user_with("container")
    (user.stage.folder / "taorun.toml").write_text('[[signatures]]\nkind = "gpu_oom"\npattern = "("\n')
    done = user.run("ssd", "train")
    assert done.returncode == 2
    assert "taorun.toml" in done.stderr
    assert "pattern" in done.stderr


def test_a_users_signature_brings_its_kinds_remedies(user_with):
    user = user_with("container")
    (user.stage.folder / "taorun.toml").write_text('[[signatures]]\nkind = "gpu_oom"\nliteral = "too big"\n')
    (user.stage.folder / "spec.yaml").write_text("loader: {batch_size: 2}\n")
    user.write_program("my_net", "sys.exit('too big' if '2' in open(sys.argv[3]).read() else 0)")
    assert user.run("my_net", "train", "-e", "spec.yaml").returncode == 0
    assert kinds(user.show()) == ["gpu_oom", None]


@pytest.mark.parametrize(
    "content, said", [(None, "No such file"), ("training_config { batch", "line 1"), ("a {" * 200, "100")]
)
def test_a_spec_that_cannot_be_read_is_named_and_the_job_runs(user_with, content, said):
    user = user_with("container")
    user.write_program("ssd", "step()")
    if content:
        (user.stage.folder / "spec.txt").write_text(content)
    done = user.run("ssd", "train", "-e", "spec.txt")
    assert (done.returncode, done.stdout) == (0, EPOCH.format(1, 1).encode())
    assert said in done.stderr
    assert "without these remedies: batch, workers, lr, dali" in done.stderr


def test_a_host_path_is_named_as_the_container_would_see_it(user_with):
    user = user_with()
    experiment = user.stage.write_experiment("ssd")
    done = user.run("ssd", "train", "-e", user.stage.host_path(experiment.spec), "-r", experiment.results)
    assert (done.returncode, kinds(user.show())) == (1, ["missing_file"])
    assert f"which the container sees as {experiment.spec}" in done.stderr


def test_a_records_folder_that_cannot_be_written_costs_no_remedy(user_with):
    user = user_with(max_batch=8)
    user.records.write_text("a file in the folder's place")
    done = user.run(*user.stage.write_experiment("yolo_v4").words)
    assert (done.returncode, user.settings("batch")) == (0, [16, 8])
    assert done.stderr.count("cannot write the record") == 1


def test_closed_standard_streams_stop_no_job(user_with):
    user = user_with("container")
    line = " ".join(["taorun", *user.stage.write_experiment("yolo_v4").words, "<&- >&- 2>&-"])
    assert user.paste(line).returncode == 0
    assert user.show()["verified"]


def test_output_to_a_full_disk_is_one_line_and_exit_status_1(user_with):
    user = user_with("container")
    user.run(*user.stage.write_experiment("ssd").words)
    for line in ("show", "runs --json", "logs", "report --markdown", "--help"):
        done = user.paste(f"taorun {line} > /dev/full")
        said = "taorun: cannot write the output: No space left on device\n"
        assert (line, done.returncode, done.stderr) == (line, 1, said)


def test_a_caller_with_a_thousand_open_files(user_with):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if 0 < most < 2048:
        pytest.skip("this machine allows too few open files")

    def open_many():
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, most))
        for fd in range(3, 1100):
            os.dup2(0, fd)

    user = user_with("container", max_batch=8)
    words = user.stage.write_experiment("ssd", tfrecords=False).words
    done = user.finish(user.start("--retry-delay", "0.1", *words, preexec_fn=open_many, close_fds=False))
    assert done.returncode == 0, done.stderr
    assert kinds(user.show()) == ["gpu_oom", None]


@pytest.mark.parametrize("name", ["night\u00a0one", "\U0001f469\u200d\U0001f52c cars"])
def test_a_name_may_hold_a_no_break_space_or_a_joined_emoji(user_with, name):
    user = user_with("container")
    (user.stage.folder / "taorun.toml").write_text(f'name = "{name}"\n', encoding="utf-8")
    assert user.run(*user.stage.write_experiment("ssd").words).returncode == 0
    assert user.show()["name"] == name
