"""A file belongs to whoever wrote it."""

import math
import os
import shlex
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from tests.rig.terminal import wait_until
from tests.standin import checkpoints
from tests.truth.scripted import JOB, write_job
from tests.user import files_under, kinds


def set_machine(user, **traits):
    user.stage.set_machine(replace(user.stage.machine, **traits))


def models_in(folder):
    return {path: data for path, data in files_under(folder).items() if path.name != "status.json"}


def stop_in_epoch_3(user, words, blow=signal.SIGTERM):
    set_machine(user, freezes=True, from_epoch=3)
    process = user.start("--name", "first", *words)
    wait_until(
        lambda: any(b'"epoch": 2' in path.read_bytes() for path in user.stage.workspace.rglob("status.json"))
    )
    process.send_signal(blow)
    user.finish(process)
    assert user.run("cancel").returncode == 0
    set_machine(user, freezes=False)


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL], ids=["cancelled", "lost"])
@pytest.mark.parametrize("network", ["detectnet_v2", "yolo_v4_tiny"])
def test_resume_leaves_the_files_of_a_run_that_came_between(user, network, blow):
    experiment = user.stage.write_experiment(network, epochs=4)
    results = user.stage.host_path(experiment.results)
    stop_in_epoch_3(user, experiment.words, blow)
    assert user.run("--name", "second", "--set", "learning_rate=0.001", *experiment.words).returncode == 0
    theirs = models_in(results)

    done = user.run("resume", "first")
    run = user.show("first")
    assert (done.returncode, run["verified"]) == (0, True), done.stderr
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert Path(run["model"]).is_relative_to(results / "retry-2")
    assert "(second) has written to" in done.stderr and "is not from the finished training" in run["warning"]
    assert user.stage.calls()[-1].first_epoch <= 3


@pytest.mark.parametrize("by_taorun", [True, False])
def test_a_lost_run_does_not_take_a_later_ones_end_for_its_own(user, by_taorun):
    words = user.stage.write_experiment("yolo_v4").words
    set_machine(user, freezes=True)
    process = user.start("--name", "first", *words)
    wait_until(lambda: any(user.stage.workspace.rglob("status.json")))
    process.kill()
    user.finish(process)
    user.run("cancel")
    set_machine(user, freezes=False)
    assert (user.run(*words) if by_taorun else user.paste(shlex.join(words))).returncode == 0

    assert user.run("resume", "first").returncode == 0
    assert (len(user.stage.calls()), Path(user.show("first")["model"]).parts[-3]) == (3, "retry-2")


def test_reuse_does_not_rewind_over_the_checkpoints_that_are_there(user):
    set_machine(user, max_batch=8, from_epoch=3)
    experiment = user.stage.write_experiment("mask_rcnn", epochs=4)
    results = user.stage.host_path(experiment.results)
    assert user.run(*experiment.words).returncode == 0
    before = models_in(results)

    assert user.run("--reuse", *experiment.words).returncode == 0
    assert {path: path.read_bytes() for path in before} == before
    assert user.show()["results_dir"] == str(results / "retry-1")


def test_a_run_names_the_one_that_it_overwrites_and_that_one_no_longer_vouches_for_its_model(user):
    words = user.stage.write_experiment("yolo_v4").words
    user.run("--name", "first", *words)
    assert user.show("first")["warning"] is None
    done = user.run("--set", "batch_size=4", *words)
    assert (done.returncode, user.show()["warning"]) == (0, None)
    assert (
        f"run {user.show('first')['id']} (first), and this job will overwrite"
        in done.stderr.partition("Starting")[0]
    )
    assert "has been written again since" in user.show("first")["warning"]


def test_an_old_file_is_not_the_model(user):
    (user.stage.folder / "out" / "weights").mkdir(parents=True)
    (user.stage.folder / "out" / "weights" / "model.tlt").write_text("weights")
    write_job(user, "step(3, 3); done()", "unet")
    done = user.run("unet", *JOB[1:])
    assert (done.returncode, user.show()["model"]) == (0, None)
    assert "WARNING: it left no whole model" in done.stderr
    assert "a training that is not on record" in done.stderr


def test_a_file_from_the_future_hides_no_checkpoint(user):
    set_machine(user, max_batch=8, from_epoch=3)
    experiment = user.stage.write_experiment("yolo_v4")
    old = user.stage.host_path(experiment.results) / "weights" / "yolov4_other_epoch_001.hdf5"
    checkpoints.save(checkpoints.Checkpoint(), old)
    os.utime(old, (4e9, 4e9))
    assert user.run(*experiment.words).returncode == 0
    assert user.stage.calls()[1].first_epoch == 3


@pytest.mark.parametrize(
    "network, traits, name",
    [
        ("detectnet_v2", {"max_batch": 8}, "weights/model.hdf5"),
        ("yolo_v4", {"max_learning_rate": 0.015, "from_epoch": 2}, "weights/yolov4_resnet18_epoch_003.hdf5"),
    ],
)
def test_a_failed_attempts_model_makes_way_for_the_finished_one(user, network, traits, name):
    set_machine(user, **traits)
    experiment = user.stage.write_experiment(network, learning_rate=0.02)
    results = user.stage.host_path(experiment.results)
    assert user.run(*experiment.words).returncode == 0

    assert user.show()["warning"] is None
    assert (results / name).read_bytes() == Path(user.show()["model"]).read_bytes()
    bad = checkpoints.load(results / "set-aside-1" / name)
    assert math.isnan(bad.loss) or bad.epoch < 3


def test_so_does_its_link_to_the_latest(user):
    (user.stage.folder / "spec.yaml").write_text(
        "results_dir: out\ntrain: {num_epochs: 2, optim: {lr: 0.2}}\n"
    )
    user.write_program(
        "dino",
        """
        import pathlib, yaml
        spec = yaml.safe_load(open(sys.argv[3]))
        (folder := pathlib.Path(spec["results_dir"], "train")).mkdir(parents=True)
        is_sound = spec["train"]["optim"]["lr"] < 0.2
        name = "model_epoch_001_step_00008.pth" if is_sound else "model_epoch_000_step_00002.pth"
        (folder / name).write_text(str(is_sound))
        (folder / "dino_model_latest.pth").symlink_to(name)
        step(2, 2) if is_sound else sys.exit("Loss is nan")
        """,
    )
    assert (user.run("dino", "train", "-e", "spec.yaml").returncode, user.show()["warning"]) == (0, None)
    assert (user.stage.folder / "out/train/dino_model_latest.pth").read_text() == "True"
    assert (user.stage.folder / "out/set-aside-1/train/dino_model_latest.pth").is_symlink()


def test_with_no_results_folder_to_change_a_retry_that_would_overwrite_is_not_made(user):
    user.write_program("faster_rcnn", "step(1, 3); step(2, 3); sys.exit('CUDA out of memory')")
    done = user.run("faster_rcnn", "train", "-e", "spec.txt")
    assert (done.returncode, kinds(user.show())) == (1, ["gpu_oom"])
    assert "a retry would overwrite its checkpoints" in done.stderr


EDITS_ITS_SPEC = """
print(open(flags["-e"]).read(), file=open("read", "a"))
train(1 if first == 1 else 3)
if first == 1:
    pathlib.Path("spec.txt").write_text('enc_key: "a-long-model-key" training_config { num_epochs: 99 }')
    sys.exit(%r)
"""


@pytest.mark.parametrize(
    "ending", ["Unexpected Event status: 1", "Command was interrupted."], ids=["retry", "resume"]
)
def test_every_attempt_trains_the_spec_that_the_run_began_with(user, ending):
    spec = 'enc_key: "a-long-model-key" training_config { num_epochs: 3 }'
    (user.stage.folder / "spec.txt").write_text(spec)
    write_job(user, EDITS_ITS_SPEC % ending)
    if user.run(*JOB).returncode:
        assert "goes on with its own copy" in user.run("resume").stderr
    assert (user.show()["outcome"], user.show()["changes_results"]) == ("succeeded", False)
    assert (user.stage.folder / "read").read_text().splitlines() == [spec, spec]
    assert not any(b"a-long-model-key" in data for data in files_under(user.records).values())


def test_after_a_failure_resume_takes_an_edit_for_the_fix_and_records_it(user):
    write_job(user, EDITS_ITS_SPEC % "OSError: [Errno 28] No space left on device")
    assert user.run(*JOB).returncode == 1
    user.run("resume")
    changes = {each["setting"]: (each["old"], each["new"]) for each in user.show()["attempts"][1]["changes"]}
    assert changes["training_config.num_epochs"] == (3, 99)
    assert user.show()["changes_results"]


def test_an_edit_while_the_job_starts_is_warned_of(user):
    write_job(user, "open('spec.txt', 'a').write(' # edited'); time.sleep(1); train()")
    assert "changed while the job was starting" in user.run(*JOB).stderr


def test_a_spec_that_the_script_writes_is_the_runs(user):
    (user.stage.folder / "other.txt").write_text("training_config { batch_size_per_gpu: 64 num_epochs: 3 }")
    write_job(user, "sys.exit('CUDA out of memory') if 'gpu: 64' in open(flags['-e']).read() else train()")
    assert user.run("bash", "-c", f"cp other.txt spec.txt && {shlex.join(JOB)}").returncode == 0
    assert [(each["old"], each["new"]) for each in user.show()["attempts"][1]["changes"]] == [(64, 32)]


def test_a_kept_spec_whose_secrets_cannot_be_put_back_is_refused(user):
    spec = user.stage.folder / "spec.txt"
    spec.write_text('source: "https://me:a-password@host/data" training_config { num_epochs: 3 }')
    write_job(user, "sys.exit('Command was interrupted.')")
    user.run(*JOB)
    spec.write_text(spec.read_text() + " # edited")
    done = user.run("resume")
    assert done.returncode == 2 and "lacks its secrets" in done.stderr
