"""What worked last time, and `--set`, in single runs."""

import signal
import stat
from dataclasses import replace

from tests.sweeps.sweeping import checkpoints, wait_until


def test_a_later_run_says_what_worked_and_reuses_it_only_when_asked(user_with):
    user = user_with(max_batch=8, shm_mib_per_worker=64)
    words = user.stage.write_experiment("yolo_v4", batch=16, epochs=1, tfrecords=False).words
    assert "last time" not in user.run(*words).stderr
    [memory] = (user.records / "memory").iterdir()
    assert stat.S_IMODE(memory.stat().st_mode) == 0o600

    told = user.run("--max-attempts", "1", "--set", f"results={words[-1]}-2", *words).stderr
    assert "batch_size_per_gpu 16 -> 8" in told and "--reuse" in told
    other_model = user.run("--max-attempts", "1", "--reuse", "--set", "yolov4_config.nlayers=50", *words)
    assert other_model.returncode == 3

    assert user.run("--reuse", "--set", f"results={words[-1]}-3", *words).returncode == 0
    assert user.settings("batch") == [16, 16, 8, 16, 16, 8]
    run = user.show()
    assert [sorted(change["remedy"] for change in each["changes"]) for each in run["attempts"]] == [
        ["batch", "shm"]
    ]
    assert run["changes_results"]

    memory.write_text('{"too_much": [')
    assert user.run("--reuse", "--max-attempts", "1", *words).returncode == 3


def test_set_values_last_through_resume_and_into_the_next_command(user_with):
    user = user_with("container", freezes=True, from_epoch=2)
    words = user.stage.write_experiment("yolo_v4", batch=16, epochs=9).words
    process = user.start(
        "--set", "epochs=2", "--set", "learning_rate=1e-3", "--set", "results=" + words[-1] + "/a", *words
    )
    wait_until(lambda: checkpoints(user, "a"))
    process.send_signal(signal.SIGTERM)
    user.finish(process)
    user.stage.set_machine(replace(user.stage.machine, freezes=False, max_batch=8))

    assert user.run("resume", "--set", "epochs=3").returncode == 0
    assert user.paste(user.show()["next_time"]).returncode == 0

    assert user.settings("epochs") == [2, 3, 3, 3]
    assert user.settings("batch") == [16, 16, 8, 8]
    assert set(user.settings("learning_rate")) == {1e-3}
