"""`--set` on all three frameworks, and the remedies that it rules out."""

import pytest

from taorun.options import Options
from taorun.remedy.values import Start, Tried
from taorun.supervisor.facts import job_facts
from taorun.supervisor.pins import decide_around_pins
from taorun.tao.assignments import assign
from taorun.tao.plan import Footing
from taorun.tao.settings import read_settings
from tests.jobs import job_with, retry, tutorial_job
from tests.shared_data import DATA, needs_shared, rows
from tests.spec.readers import read_elsewhere

DINO = "train:\n  num_gpus: 1\n  optim:\n    lr: 2e-4\n    lr_backbone: 2e-5\ndataset:\n  batch_size: 4\n"


def first_attempt(job):
    settings = read_settings(job)
    return retry(settings, settings.typed)


def test_an_override_is_changed_where_it_stands(tmp_path):
    job = assign(job_with(tmp_path, "dino dataset.batch_size=2 results_dir=/r", DINO), ["batch_size=8"])
    invocation = first_attempt(job)
    assert (invocation.argv[3:], invocation.files) == (
        ["spec.yaml", "dataset.batch_size=8", "results_dir=/r"],
        {},
    )


def test_neutral_names_in_a_hydra_spec(tmp_path):
    values = ["learning_rate=1e-3", "epochs=7", "on_gpus=[2,3]", "+train.optim.weight_decay=0.5"]
    assert read_elsewhere(assign(job_with(tmp_path, "dino", DINO), values).spec) == {
        "train.num_gpus": 2,
        "train.gpu_ids": [2, 3],
        "train.num_epochs": 7,
        "train.optim.lr": 1e-3,
        "train.optim.lr_backbone": 1e-4,
        "train.optim.weight_decay": 0.5,
        "dataset.batch_size": 4,
    }


def test_flags_known_or_not(tmp_path):
    job = job_with(tmp_path, "ssd --num_gpus 1 --gpu_index 0 --seed 1 --fast", "a: 1", "spec.txt")
    job = assign(job, ["--gpus=2", "--seed=-5", "--fast=false", "--use_amp=true"])
    assert (
        " ".join(first_attempt(job).argv[2:])
        == "--use_amp -e spec.txt --num_gpus 2 --gpu_index 0 1 --seed -5"
    )


PINS = {
    "a batch that the spec refers to": ("dino", "size: 4\ndataset:\n  batch_size: ${size}\n", "size=8", None),
    "accumulation": (
        "mae",
        "train:\n  accum_grad_batches: 1\ndataset:\n  batch_size: 4\n",
        "train.accum_grad_batches=2",
        ["dataset.batch_size"],
    ),
    "steps": (
        "segformer",
        "train:\n  max_iters: 10\ndataset:\n  batch_size: 4\n",
        "train.max_iters=20",
        ["dataset.batch_size"],
    ),
    "the rate": ("dino", DINO, "train.optim.lr=0.1", ["dataset.batch_size"]),
}


@pytest.mark.parametrize("network, spec, assignment, changed", PINS.values(), ids=PINS)
def test_no_remedy_changes_a_set_value(tmp_path, network, spec, assignment, changed):
    settings = read_settings(assign(job_with(tmp_path, network, spec), [assignment]))
    history = [Tried(settings.typed, "failed", "gpu_oom")]
    decision = decide_around_pins(settings, history, job_facts(settings), Options()._replace(scale_lr=True))
    edits = settings.edits(decision.plan, Footing(None)) if isinstance(decision, Start) else None
    assert (edits and [edit.setting for edit in edits]) == changed


@needs_shared
@pytest.mark.parametrize("row", rows("tutorials/commands.jsonl"), ids=lambda row: row["spec"])
def test_epochs_in_the_tutorials(tmp_path, row):
    job = tutorial_job(tmp_path, row, DATA / "tutorials" / row["spec"])
    if job.network.name == "mask_rcnn":
        pytest.skip("its tutorials count in steps")
    [edit] = assign(job, ["epochs=977"]).presets
    assert "epoch" in edit.setting and "warmup" not in edit.setting
