import json

import pytest

from taorun.journal.events import Scored
from taorun.journal.state import Attempt, Run
from taorun.journal.sweep import SweepJournal, SweepStarted
from taorun.masking import Masker
from taorun.sweeps.ranking import scores_of

CASES = {
    "the journal's": (0, None, [0.1]),
    "another of status.json": (0, "val_loss", [9, 3]),
    "of a job that finished unwatched": (None, None, [0.1, 0.5]),
}


@pytest.mark.parametrize("exit_status, name, expected", CASES.values(), ids=CASES)
def test_where_scores_come_from(tmp_path, exit_status, name, expected):
    kpis = [{"val_mAP": 0.1, "val_loss": 9}, {"val_mAP": 0.5, "val_loss": 3}]
    (tmp_path / "status.json").write_text("\n".join(json.dumps({"kpi": kpi}) for kpi in kpis))
    masker = Masker([(tmp_path.name, "A_TOKEN")])  # the record masks a secret in a path too
    journal = SweepJournal("sweep", masker)
    journal.record(SweepStarted("name", (), metric=name))
    recorded = [Scored("val_mAP", 0.1, 1)]
    attempt = Attempt(exit_status=exit_status, results_dir=masker.text(str(tmp_path)), scores=recorded)
    run = Run("id", outcome="succeeded", attempts=[attempt])
    assert [score.value for score in scores_of(run, journal)] == expected
