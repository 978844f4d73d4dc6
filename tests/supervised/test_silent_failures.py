"""Failures that print nothing, and healthy jobs that do the same."""

import os
import signal
from dataclasses import replace

import pytest

from tests.rig.terminal import wait_until
from tests.user import kinds


def test_a_hang_is_ended_and_tried_again_from_the_checkpoint(user_with):
    user = user_with(freezes=True, from_epoch=2)
    process = user.start("--hang-timeout", "4", *user.stage.write_experiment("yolo_v4").words)
    wait_until(user.stage.calls)
    user.stage.set_machine(replace(user.stage.machine, freezes=False))
    assert user.finish(process).returncode == 0
    assert kinds(user.show()) == ["hang", None]
    assert user.stage.calls()[1].first_epoch == 2
    assert user.stage.running_containers() == []


def test_a_warning_that_repeats_is_no_sign_of_life(user_with):
    user = user_with("container")
    user.write_program(
        "net",
        """
        say("Epoch 1/9\\n1/9 [=>...] - loss: 2.0\\n")
        while True:
            say(f"[{time.time()}: W] ranks are waiting for remainder of ranks for more than 60 seconds\\n")
            time.sleep(0.1)
        """,
    )
    assert user.run("--hang-timeout", "2", "--max-attempts", "1", "net", "train").returncode == 3
    assert kinds(user.show()) == ["collective_stall"]


def test_a_job_with_a_log_file_is_followed_there(user_with):
    user = user_with(max_batch=8, seconds_per_step=0.25)
    experiment = user.stage.write_experiment("yolo_v4")
    done = user.run(
        "--hang-timeout", "4", *experiment.words, "--log_file", f"{user.stage.job_workspace}/log.txt"
    )
    assert (done.returncode, kinds(user.show())) == (0, ["gpu_oom", None])
    assert b"Epoch" not in done.stdout
    assert b"Epoch 3/3" in user.run("logs").stdout


def test_a_stopped_job_is_no_hang(user_with):
    user = user_with("container")
    user.write_program(
        "net",
        """
        import signal
        if os.fork() == 0:
            time.sleep(5)
            os.kill(os.getppid(), signal.SIGCONT)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGSTOP)
        """,
    )
    assert user.run("--hang-timeout", "3", "net", "train").returncode == 0
    assert kinds(user.show()) == [None]


def test_a_job_that_trains_on_with_a_nan_loss_is_ended(user_with):
    user = user_with("container")
    user.write_program(
        "net",
        """
        say("Epoch 1/9\\n")
        for step in range(1, 99999):
            say(f"\\r{step}/99999 [=>...] - ETA: 9s - loss: nan")
            time.sleep(0.02)
        """,
    )
    assert user.run("--grace", "0.5", "net", "train").returncode == 3
    assert kinds(user.show()) == ["nan_loss"]


@pytest.mark.skipif(not os.path.exists("/proc/vmstat"), reason="this kernel does not count its kills")  # noqa: PTH110
@pytest.mark.parametrize("how", ["kill -9", "docker stop"])
def test_a_person_who_ends_the_job_is_not_fought(user_with, how):
    user = user_with(freezes=True)
    process = user.start(*user.stage.write_experiment("yolo_v4").words)
    wait_until(user.stage.calls)
    if how == "kill -9":
        os.kill(user.stage.calls()[0].pid, signal.SIGKILL)
    else:
        user.paste(f"docker stop -t 0 {user.stage.running_containers()[0]}")
    assert user.finish(process).returncode == 1
    assert kinds(user.show()) == ["interrupted"]


def test_a_host_that_says_it_has_no_memory_gets_fewer_workers(user_with):
    user = user_with("container")
    spec = user.stage.workspace / "spec.yaml"
    spec.write_text("dataset:\n  batch_size: 4\n  workers: 8\n")
    user.write_program(
        "dino",
        """
        if "workers: 8" in open(sys.argv[3]).read():
            sys.exit("OSError: [Errno 12] Cannot allocate memory")
        step()
        """,
    )
    assert user.run("dino", "train", "-e", spec).returncode == 0
    assert user.show()["attempts"][1]["changes"][0]["new"] == 2


def test_max_time_ends_the_job_and_gives_up(user_with):
    user = user_with(freezes=True)
    done = user.run("--max-time", "2", *user.stage.write_experiment("yolo_v4").words)
    assert (done.returncode, user.show()["outcome"], user.stage.running_containers()) == (3, "gave_up", [])


def test_a_long_job_outlives_more_hiccups_than_the_budget(user_with):
    user = user_with("container")
    results = user.stage.workspace / "results"
    user.write_program(
        "ssd",
        f"""
        epoch = int(sys.argv[sys.argv.index("--initial_epoch") + 1]) if "-m" in sys.argv else 1
        os.makedirs("{results}/weights", exist_ok=True)
        open(f"{results}/weights/ssd_resnet18_epoch_{{epoch:03}}.hdf5", "w").write("weights")
        sys.exit("Unexpected Event status: 1" if epoch < 11 else 0)
        """,
    )
    assert user.run("ssd", "train", "-r", results).returncode == 0
    assert kinds(user.show()) == ["cuda_fault"] * 10 + [None]


def test_a_hang_after_the_last_step_is_no_success(user_with):
    user = user_with("container")
    user.write_program("net", "say('Epoch 1/1\\n\\r9/9 [=====] - loss: 2.0\\n'); time.sleep(600)")
    assert user.run("--hang-timeout", "2", "--max-attempts", "1", "net", "train").returncode == 3
    assert kinds(user.show()) == ["hang"]


def test_a_checkpoint_saved_on_an_error_is_no_progress(user_with):
    user = user_with("container")
    (user.stage.folder / "spec.yaml").write_text("results_dir: out\ntrain: {}\ndataset: {batch_size: 2}\n")
    user.write_program(
        "dino",
        """
        import yaml
        spec = yaml.safe_load(open(sys.argv[3]))
        os.makedirs(folder := spec["results_dir"] + "/train", exist_ok=True)
        say("Epoch 1: 100%|###| 4/4 [00:01<00:00, train_loss_step=1.0]\\n")
        say("Validation DataLoader 0:  50%|#  | 1/2 [00:01<00:01]\\n")
        for name in ("000_step_00004", "001_step_00008"):
            open(f"{folder}/model_epoch_{name}.pth", "w").write("weights")
        sys.exit("an illegal memory access was encountered" if spec["dataset"]["batch_size"] == 2 else 0)
        """,
    )
    assert user.run("dino", "train", "-e", "spec.yaml").returncode == 0
    assert kinds(user.show()) == ["cuda_fault", "cuda_fault", None]
