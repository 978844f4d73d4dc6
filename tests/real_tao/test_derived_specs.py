"""TAO's own Hydra schemas take what the remedies make of NVIDIA's tutorial commands."""

from functools import reduce

import pytest

from taorun.tao.invocation import derive_spec
from taorun.tao.plan import Checkpoint, Footing
from taorun.tao.settings import read_settings
from tests.jobs import retry, tutorial_job
from tests.real_tao.schemas import accepts_each
from tests.shared_data import DATA, needs_shared, rows

pytestmark = [pytest.mark.real_tao, needs_shared]


def test_every_remedy_at_once(tmp_path):
    jobs, cases = [], []
    for number, row in enumerate(rows("tutorials/commands.jsonl")):
        if row["release"] != "6.0" or row["network"].endswith("_tf2"):
            continue
        folder = tmp_path / str(number)
        folder.mkdir()
        job = tutorial_job(folder, row, DATA / "tutorials" / row["spec"])
        settings = read_settings(job)
        typed = settings.typed
        plan = typed._replace(batch=1, gpus=(1,), workers=1, rate_scale=0.5, amp=False)
        plan = plan._replace(eval_batch=typed.eval_batch and 1, accumulation=typed.accumulation and 4)
        footing = Footing("/fresh", "resume", Checkpoint("/old", "train/model_epoch_003_step_00040.pth", 4))
        (folder / "derived.yaml").write_bytes(derive_spec(job, settings.edits(plan, footing)).data)
        overrides = [word for word in retry(settings, plan, footing).argv if "=" in word]
        jobs.append(job)
        cases.append((row["network"], folder / "derived.yaml", overrides))

    assert len(cases) > 20
    for job, verdict in zip(jobs, accepts_each(cases), strict=True):
        assert verdict, (job.spec_path, verdict.error)
        batch, results, resume = (
            reduce(dict.get, setting.split("."), verdict.config)
            for setting in (job.batch_setting, job.results_setting, job.network.resume)
        )
        assert (batch, results, resume) == (1, "/fresh", "/old/train/model_epoch_003_step_00040.pth")
