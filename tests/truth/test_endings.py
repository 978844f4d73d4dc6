"""Only a dead job is ended, and one that is told to stop may finish what it is writing."""

import shlex

import pytest

from taorun.runtime.trainers import Process, choose_trainers
from tests.rig.terminal import wait_until
from tests.truth.scripted import JOB, write_job
from tests.user import kinds

CAUGHT = "say('Traceback (most recent call last):\\nFileNotFoundError: /tmp/a\\n')"
ALIVE = {
    "a busy validation after a caught error": f"step(1, 3); {CAUGHT}; work(2.5)",
    "a busy start after a bad image": "say('Skipping sample: cannot identify image file\\n'); work(2.5)",
    "a talking start after an infinite loss": """
        say("min loss = inf\\n")
        for count in range(12): say(f"loaded {count}/12 shards\\n"); time.sleep(0.2)
        """,
    "a folder, then an error": f"os.makedirs('out/weights'); time.sleep(0.4); {CAUGHT}; work(2)",
    "a slow save after a caught error": f"""
        step(1, 3); {CAUGHT}
        for _ in range(12): checkpoint(1).open("a").write("w"); time.sleep(0.2)
        """,
}


@pytest.mark.parametrize("doing", ALIVE.values(), ids=ALIVE)
def test_a_job_that_shows_life_outlasts_the_grace(user, doing):
    write_job(user, doing)
    program = user.stage.bin / "ssd.py"
    program.write_text(program.read_text() + "\nfor epoch in (2, 3): step(epoch, 3)\ndone()")
    assert (user.run("--grace", "1.2", *JOB).returncode, kinds(user.show())) == (0, [None])


def test_a_rising_count_outlasts_the_hang_timeout(user):
    write_job(user, "train()\nfor n in range(30): say(f'Evaluated {n}/30 images\\n'); time.sleep(0.1)")
    assert user.run("--hang-timeout", "1.5", *JOB).returncode == 0


def test_the_same_complaint_after_an_error_at_the_start_is_no_life(user):
    write_job(user, f"{CAUGHT}\nwhile True: say(f'waiting since {{time.time()}}\\n'); time.sleep(0.2)")
    assert (user.run("--grace", "0.5", *JOB).returncode, kinds(user.show())) == (1, ["missing_file"])


def cancel_at(user, name, *words):
    process = user.start(*words)
    wait_until((user.stage.folder / name).exists)
    process.terminate()
    assert user.finish(process).returncode == 143


SAVE = """
def save():
    for _ in range(15):
        checkpoint(1).open("a").write("w")
        time.sleep(0.1)
"""


def test_a_checkpoint_that_is_being_written_is_finished_before_the_signal(user):
    write_job(user, SAVE + "step(1, 3); save(); time.sleep(600)")
    cancel_at(user, "out/weights/ssd_a_epoch_001.hdf5", *JOB)
    assert (user.stage.folder / "out/weights/ssd_a_epoch_001.hdf5").read_text() == "w" * 15


def test_the_trainer_gets_to_save_although_its_entry_point_would_not_wait(user):
    two_levels = """
if trainer := os.fork():
    try: os.waitpid(trainer, 0)
    except KeyboardInterrupt: os.kill(trainer, 9)
else:
    try: step(1, 3); open("training", "w"); time.sleep(600)
    except KeyboardInterrupt: save()
"""
    write_job(user, SAVE + two_levels)
    cancel_at(user, "training", *JOB)
    assert (user.stage.folder / "out/weights/ssd_a_epoch_001.hdf5").read_text() == "w" * 15


def test_a_training_after_another_launcher_command_is_interrupted_too(user_with):
    user = user_with(seconds_per_step=3600)
    experiment = user.stage.write_experiment("ssd")
    script = f"tao model ssd evaluate -e {experiment.spec} && tao model {shlex.join(experiment.words)}"
    process = user.start("bash", "-c", script)
    wait_until(lambda: len(user.stage.calls()) == 2)
    wait_until(lambda: b"Epoch 1" in user.run("logs").stdout)
    process.terminate()
    assert b"Command was interrupted" in user.finish(process).stdout
    assert user.stage.running_containers() == []


TREES = {
    "TensorFlow 1": ("python /bin/ssd train", "sh -c python", "*python ssd/scripts/train.py"),
    "ranks": ("python /bin/ssd train", "mpirun -np 2 python", "*python train.py", "*python train.py worker"),
    "torchrun": ("python /bin/ssd train", "python /bin/torchrun train.py", "*python train.py"),
    "wrapped": (
        "docker-init -- ssd train",
        "timeout 9h ssd train",
        "python /bin/ssd train",
        "*python train.py",
    ),
    "a script as the trainer": ("bash /bin/ssd train", "*bash /bin/trainer"),
    "one level": ("bash -c x", "*python /bin/ssd train"),
    "another command": ("python /bin/ssd evaluate", "python evaluate.py"),
}


@pytest.mark.parametrize("chain", TREES.values(), ids=TREES)
def test_which_processes_are_the_trainers(chain):
    processes = [Process(pid, pid - 1, tuple(line.lstrip("*").split())) for pid, line in enumerate(chain, 1)]
    marked = [pid for pid, line in enumerate(chain, 1) if line.startswith("*")]
    assert choose_trainers(processes, "ssd", or_entry_point=True) == marked
