"""Reading a sweep never trains, and a rerun repeats no hopeless trial."""

import json

import pytest

from taorun.journal.sweep import TrialResult
from taorun.sweeps.failures import has_failed_for_good
from tests.sweeps.sweeping import sweep, write_sweep
from tests.user import files_under


@pytest.mark.parametrize(
    "outcome, kind, expected",
    [
        ("gave_up", "nan_loss", True),
        ("does_not_fit", "gpu_oom", True),
        ("stopped", "spec_error", True),
        ("gave_up", "gpu_oom", False),  # others crowded its card
        ("gave_up", None, False),  # --max-time
        ("stopped", "disk_full", False),
        ("stopped", "interrupted", False),
        ("cancelled", "nan_loss", False),
        ("lost", None, False),
    ],
)
def test_failed_for_good(outcome, kind, expected):
    assert has_failed_for_good(TrialResult("t", outcome, kind)) is expected


@pytest.mark.parametrize("table", ["[grid]", "[search]\ntrials = 2\n[search.ranges]"])
def test_a_failed_trial_runs_again_only_when_asked(user_with, table):
    user = user_with("container", max_batch=8)
    path = write_sweep(user, f"{table}\nbatch_size = [32, 8]")
    _, first = sweep(user, path)

    ended, again = sweep(user, path)
    assert (ended.returncode, again, len(user.stage.calls())) == (3, first, 2)
    assert "1 failed before (--retry-failed" in ended.stderr

    sweep(user, "--retry-failed", path)
    assert user.settings("batch")[2:] == [32]


def test_a_sweep_that_ranks_by_another_metric_or_shares_its_name_says_so(user_with):
    user = user_with("container")
    ranking = sweep(user, write_sweep(user, 'metric = "loss"\n[grid]\nepochs = [1, 2]'))[1]
    assert "ranks its trials by loss, lowest first" in user.run("show", "--best", "sweep").stderr
    assert "by loss" in json.loads(user.run("compare", "--json", "sweep").stdout)["warnings"][-1]
    assert f"for its best one, add {ranking['id']}" in user.run("show", "--model").stderr
    user.run("--name", "sweep", "ssd", "train")
    assert f"a sweep has that name too, and the id {ranking['id']}" in user.run("show", "sweep").stderr


def test_show_and_compare_read_a_sweep_and_write_nothing(user_with):
    user = user_with("container")
    path = write_sweep(user, "[grid]\nepochs = [1, 2]")
    as_csv, ranking = user.run("sweep", "--csv", path).stdout, sweep(user, path)[1]
    before = files_under(user.stage.folder)

    def printed(*words):
        return user.run(*words).stdout.decode()

    assert user.show(ranking["id"]) == user.show("sweep") == user.show(path) == ranking
    assert printed("show", "--csv", "sweep") == as_csv.decode()
    assert printed("show", "sweep").startswith("sweep sweep is over. 2 of 2 trials finished.")
    assert printed("show", "--model", "sweep") == f"{ranking['trials'][0]['model']}\n"
    assert json.loads(printed("compare", "--json", "sweep"))["differences"] == {
        "training_config.num_epochs": [2, 1]
    }
    assert files_under(user.stage.folder) == before
