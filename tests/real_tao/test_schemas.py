import pytest

from taorun.tao.specs import read_spec
from tests.real_tao.schemas import accepts, accepts_each

pytestmark = pytest.mark.real_tao


def test_an_edited_spec_and_overrides_reach_the_configuration(pose_job, tmp_path):
    derived = tmp_path / "derived.yaml"
    spec = read_spec(pose_job.spec).set("dataset.batch_size", 4).set("train.optim.lr", 5e-5)
    derived.write_bytes(spec.set("train.gpu_ids", [1]).data)

    config = accepts("pose_classification", derived, ["dataset.num_workers=3"]).config

    assert (config["dataset"]["batch_size"], config["dataset"]["num_workers"]) == (4, 3)
    assert (config["train"]["optim"]["lr"], config["train"]["gpu_ids"]) == (5e-5, [1])


def test_mistakes_are_rejected_by_name(pose_job, tmp_path):
    typo = tmp_path / "typo.yaml"
    typo.write_text(pose_job.spec.read_text().replace("batch_size", "batch_szie"))
    cases = {
        "batch_szie": ("pose_classification", typo, []),
        "dataset.wrokers": ("pose_classification", pose_job.spec, ["dataset.wrokers=1"]),
        "'big'": ("pose_classification", pose_job.spec, ["dataset.batch_size=big"]),
        "model_type": ("dino", pose_job.spec, []),
    }
    for named, verdict in zip(cases, accepts_each(cases.values()), strict=True):
        assert not verdict
        assert named in verdict.error
