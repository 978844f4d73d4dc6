"""The taorun command over TAO's real trainer."""

import re
from pathlib import Path

import pytest

from tests.real_tao.pose_job import TIMEOUT, epochs_trained

pytestmark = pytest.mark.real_tao


def log_of(attempt):
    return Path(attempt["log"]).read_text(errors="replace")


@pytest.mark.parametrize(
    "overrides, typed_batch", [([], 16), (["dataset.batch_size=12"], 12)], ids=["spec", "override"]
)
def test_out_of_memory_goes_on_from_the_checkpoint_with_a_smaller_batch(pose_job, overrides, typed_batch):
    pose_job.run_out_of_memory(above=8)
    typed_spec = pose_job.spec.read_bytes()

    process = pose_job.start(*overrides)
    earlier = pose_job.checkpoints_left_by_trainer(process)
    assert process.wait(TIMEOUT) == 0, pose_job.output

    run = pose_job.show()
    assert (run["outcome"], run["verified"]) == ("succeeded", True)
    first, second = run["attempts"]
    assert (first["outcome"], first["kind"], first["resumed_from"]) == ("failed", "gpu_oom", None)
    (batch,) = (change for change in second["changes"] if change["setting"] == "dataset.batch_size")
    assert batch["old"] == typed_batch
    assert batch["new"] <= 8

    loaded = re.search(r"Setting resume checkpoint to (\S+\.pth)", log_of(second))
    assert loaded, log_of(second)
    assert Path(loaded[1]).resolve() == Path(second["resumed_from"]).resolve()
    assert Path(second["resumed_from"]).read_bytes() in earlier.values()
    assert 0 in epochs_trained(log_of(first))
    assert 0 not in epochs_trained(log_of(second))

    assert all(path.read_bytes() == data for path, data in earlier.items())
    assert Path(run["model"]).resolve().name.startswith("model_epoch_002")
    assert Path(run["model"]).is_file()
    assert pose_job.spec.read_bytes() == typed_spec


def test_after_a_nan_the_optimizer_really_gets_the_lower_rate(pose_job):
    pose_job.env["REAL_TAO_HIGHEST_RATE"] = "0.006"
    assert pose_job.run("train.optim.lr=0.01") == 0, pose_job.output
    first, second = pose_job.show()["attempts"]
    assert (first["kind"], second["changes"][0]["new"], second["resumed_from"]) == ("nan_loss", 0.005, None)
    assert Path(second["weights_from"]).name.startswith(("model_epoch_000", "model_epoch_001"))


def test_a_terminated_trainer_is_no_success_though_tao_says_pass(pose_job):
    process = pose_job.start("train.num_epochs=1000")
    pose_job.wait_for_trainer(process).terminate()
    assert process.wait(TIMEOUT) == 1, pose_job.output

    run = pose_job.show()
    (attempt,) = run["attempts"]
    assert "Execution status: PASS" in log_of(attempt)
    assert (run["outcome"], attempt["kind"]) == ("stopped", "interrupted")


def test_a_misspelled_key_stops_after_one_attempt_and_is_named(pose_job):
    pose_job.spec.write_text(pose_job.spec.read_text().replace("batch_size", "batch_szie"))
    assert pose_job.run() == 1, pose_job.output

    run = pose_job.show()
    assert (run["outcome"], len(run["attempts"])) == ("stopped", 1)
    summary = pose_job.output.rpartition("Execution status: FAIL")[2]
    assert "batch_szie" in summary


def test_the_encryption_key_is_in_no_record(pose_job):
    key = "c2VjcmV0LW1vZGVsLWtleQ"
    pose_job.run_out_of_memory(above=8)  # Hydra echoes its overrides only on a failure
    assert pose_job.run(f"encryption_key={key}") == 0, pose_job.output
    assert key in pose_job.output

    records = [path for path in pose_job.records.rglob("*") if path.is_file()]
    assert records
    assert [path for path in records if key.encode() in path.read_bytes()] == []
    assert key not in pose_job.taorun("show") + pose_job.taorun("show", "--json")
