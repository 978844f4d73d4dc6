"""Adaptive search, with the real Optuna."""

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from tests.sweeps.sweeping import by_number, sweep, wait_until, write_sweep


def test_a_search_goes_on_after_kill_9_and_keeps_its_study(user_with):
    user = user_with("container")
    tables = "[search]\ntrials = {}\nprune = false\nseed = 1\n[search.ranges]\nbatch_size = [4, 8, 16]"
    process = user.start("sweep", write_sweep(user, tables.format(2)))
    wait_until(lambda: len(user.stage.calls()) == 2)
    process.kill()
    user.finish(process)

    ended, standings = sweep(user, write_sweep(user, tables.format(50)))

    assert ended.returncode == 0, ended.stderr
    assert sorted(values["batch_size"] for values in by_number(standings, "values")) == [4, 8, 16]
    assert user.settings("batch").count(user.settings("batch")[0]) == 1
    storage = JournalStorage(JournalFileBackend(str(user.records / "sweeps" / standings["id"] / "study.log")))
    study = optuna.load_study(study_name=None, storage=storage)
    assert sorted(trial.value for trial in study.trials if trial.value) == sorted(
        by_number(standings, "metric")
    )


def test_a_weak_trial_is_pruned(user_with):
    user = user_with("container")
    # The first trial scores well and finishes. The next scores badly and would never end.
    user.write_program(
        "dino",
        """
        import json, pathlib
        results = pathlib.Path(sys.argv[-1].partition("=")[2])
        results.mkdir()
        is_first = "trial-001" in results.name
        for epoch in (1, 2, 3):
            score = epoch / (4 if is_first else 40)
            record = {"status": "RUNNING", "epoch": epoch, "kpi": {"val_mAP": score}}
            with (results / "status.json").open("a") as file:
                print(json.dumps(record), file=file)
        time.sleep(0 if is_first else 600)
        """,
    )
    (user.stage.folder / "spec.yaml").write_text("train:\n  optim:\n    lr: 0.1\n")
    (user.stage.folder / "search.toml").write_text(
        'command = "dino train -e spec.yaml results_dir=out"\n[search]\ntrials = 2\nwarmup_trials = 1\n'
        'metric = "mAP"\n[search.ranges]\ntrain.optim.lr = { low = 0.001, high = 1.0, log = true }'
    )

    ended, standings = sweep(user, "search.toml")

    assert ended.returncode == 0, ended.stderr
    assert [(each["outcome"], each["rank"], each["metric"]) for each in standings["trials"]] == [
        ("succeeded", 1, 0.75),
        ("pruned", None, 0.075),
    ]
    assert "0 trials to run" in user.run("sweep", "search.toml").stderr


def test_a_metric_that_is_never_reported_stops_the_search(user_with):
    user = user_with("container")
    path = write_sweep(user, '[search]\ntrials = 9\nmetric = "mIoU"\n[search.ranges]\nbatch_size = [4, 8]')
    ended, _ = sweep(user, path)
    assert (ended.returncode, len(user.stage.calls())) == (1, 1)
    assert "reported no mIoU" in ended.stderr
