"""Sweeps through the real launcher, and of a job that Hydra configures."""

import codecs
import json

import pytest

from tests.rig.launchers import NEW, LauncherStage
from tests.standin.machine import Machine
from tests.sweeps.sweeping import KEY, by_number, sweep, write_sweep
from tests.user import files_under


@pytest.mark.launcher
def test_a_file_from_windows_through_the_real_launcher(user_of, tmp_path):
    user = user_of(LauncherStage(tmp_path / "my stage", NEW, Machine(gpus=2, max_batch=8)))
    path = write_sweep(user, "[grid]\nbatch_size = [16, 8]", "yolo_v4_tiny", after=["-k", KEY])
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))

    ended, standings = sweep(user, "--gpu-pool", "0,1", path)

    assert (ended.returncode, by_number(standings, "outcome")) == (3, ["does_not_fit", "succeeded"])
    assert sorted(zip(user.settings("batch"), user.settings("gpus"), strict=True)) == [(8, [1]), (16, [0])]
    assert (len(user.stage.engine.created), user.stage.running_containers()) == (2, [])
    assert KEY.encode() not in b"".join([*files_under(user.records).values(), ended.stdout])


def test_a_pytorch_job_gets_its_values_in_its_overrides_and_its_spec(user_with):
    user = user_with("container")
    user.write_program(
        "dino",
        """
        import json, pathlib
        overrides = dict(word.split("=") for word in sys.argv[4:])
        results = pathlib.Path(overrides["results_dir"], "train")
        results.mkdir(parents=True)
        (results / "given.json").write_text(json.dumps([overrides, pathlib.Path(sys.argv[3]).read_text()]))
        score = int(overrides["dataset.batch_size"]) / 10
        record = {"status": "RUNNING", "epoch": 0, "kpi": {"val_mAP": score}}
        (results / "status.json").write_text(json.dumps(record) + "\\n")
        """,
    )
    folder = user.stage.folder
    spec = f"encryption_key: {KEY}\ntrain:\n  optim:\n    lr: 0.2\n    lr_backbone: 0.02\n"
    (folder / "spec.yaml").write_text(spec)
    (folder / "sweep.toml").write_text(
        'command = "dino train -e spec.yaml results_dir=out dataset.batch_size=1 train.num_gpus=1"\n'
        "[grid]\nbatch_size = [2, 4]\nlearning_rate = [0.5]"
    )

    ended, standings = sweep(user, "--gpu-pool", "0,1", "sweep.toml")

    assert (ended.returncode, standings["metric"]) == (0, "val_mAP"), ended.stderr
    assert (by_number(standings, "metric"), by_number(standings, "rank")) == ([0.2, 0.4], [2, 1])
    given = [json.loads(path.read_text()) for path in sorted(folder.glob("out/*/train/given.json"))]
    assert [overrides.get("train.gpu_ids") for overrides, _ in given] == [None, "[1]"]
    assert {text for _, text in given} == {spec.replace("0.2", "0.5").replace("0.02", "0.05")}
    assert KEY.encode() not in b"".join(files_under(user.records).values())
