"""`--set` on all three frameworks, and the remedies that it rules out."""

import pytest

from taorun.options import Options
from taorun.retry.decide import Start, decide
from taorun.retry.facts import Facts
from taorun.tao.assignments import assign
from tests.jobs import attempt, command_with, job_with, retry, run_of, tutorial_command
from tests.shared_data import DATA, needs_shared, rows
from tests.spec.readers import read_elsewhere

DINO = "train:\n  num_gpus: 1\n  optim:\n    lr: 2e-4\n    lr_backbone: 2e-5\ndataset:\n  batch_size: 4\n"


def first_attempt(command, *assignments):
    return retry(command, job=assign(command.job, assignments))


def test_an_override_is_changed_where_it_stands(tmp_path):
    command = command_with(tmp_path, "dino dataset.batch_size=2 results_dir=/r", DINO)
    invocation = first_attempt(command, "batch_size=8")
    assert (invocation.argv[3:], invocation.files) == (
        ("spec.yaml", "dataset.batch_size=8", "results_dir=/r"),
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
    command = command_with(tmp_path, "ssd --num_gpus 1 --gpu_index 0 --seed 1 --fast", "a: 1", "spec.txt")
    argv = first_attempt(command, "--gpus=2", "--seed=-5", "--fast=false", "--use_amp=true").argv
    assert " ".join(argv[2:]) == "--use_amp -e spec.txt --num_gpus 2 --gpu_index 0 1 --seed -5"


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
    job = assign(job_with(tmp_path, network, spec), [assignment])
    decision = decide(run_of(attempt(job.plan, "gpu_oom")), job, Facts(), Options(scale_lr=True))
    assert ([each.setting for each in decision.changes] if isinstance(decision, Start) else None) == changed


@needs_shared
@pytest.mark.parametrize("row", rows("tutorials/commands.jsonl"), ids=lambda row: row["spec"])
def test_epochs_in_the_tutorials(tmp_path, row):
    job = tutorial_command(tmp_path, row, DATA / "tutorials" / row["spec"]).job
    if job.network.name == "mask_rcnn":
        pytest.skip("its tutorials count in steps")
    [edit] = assign(job, ["epochs=977"]).edits
    assert "epoch" in edit.setting and "warmup" not in edit.setting


def test_before_release_5_faster_rcnns_results_lie_beside_its_output_model(tmp_path):
    job = job_with(tmp_path, "faster_rcnn", 'training_config { output_model: "/out/a.tlt" }', "spec.txt")
    moved = assign(job, ["results=/out/trial-1"])
    assert (job.results, moved.text("training_config.output_model")) == ("/out", "/out/trial-1/a.tlt")
