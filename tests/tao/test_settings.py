"""From a job to its plan, and from a changed plan back to a command and a spec."""

import re

import pytest
from msgspec import structs

from taorun.plan import Checkpoint, StartPoint
from taorun.retry.edits import changes_between
from taorun.retry.remedies import REMEDIES
from taorun.tao.assignments import assign
from taorun.tao.checkpoints import list_folder
from taorun.tao.disk import Disk
from taorun.tao.networks import find_network, known_networks
from tests.jobs import command_with, job_with, retry


def changed(folder, line, spec, name="spec.yaml", start=None, **plan):
    """The arguments after the spec, and the spec, of a retry."""
    invocation = retry(command_with(folder, line, spec, name), start, **plan)
    return " ".join(invocation.argv[4:]), next(iter(invocation.files.values()), spec.encode()).decode()


BATCHES = {
    "newer spelling": ("dino", "dataset:\n  batch_size: 8\n", "dataset:\n  batch_size: 2\n"),
    "older spelling": ("segformer", "train_config: {batch_size: 8}\n", "train_config: {batch_size: 2}\n"),
    "left to its default": (
        "dino",
        "dataset:\r\n  workers: 1\r\n",
        "dataset:\r\n  workers: 1\r\n  batch_size: 2\r\n",
    ),
    "quoted": ("dino", 'dataset: {batch_size: "8"}', 'dataset: {batch_size: "2"}'),
    "by task": (
        "visual_changenet",
        "task: classify\ndataset: {segment: {batch_size: 8}, classify: {batch_size: 8}}",
        "task: classify\ndataset: {segment: {batch_size: 8}, classify: {batch_size: 2}}",
    ),
    "unknown network": (
        "brand_new",
        "data: {train: {batch_size: 8}, val: {batch_size: 8}}\nexport: {batch_size: 8}",
        "data: {train: {batch_size: 2}, val: {batch_size: 8}}\nexport: {batch_size: 8}",
    ),
}


@pytest.mark.parametrize("network, spec, derived", BATCHES.values(), ids=BATCHES)
def test_the_batch_is_found_where_the_spec_holds_it(tmp_path, network, spec, derived):
    assert changed(tmp_path, network, spec, batch=2) == ("", derived)


def test_an_override_wins_and_is_what_changes(tmp_path):
    spec = "dataset: {batch_size: 8}"
    assert job_with(tmp_path, "dino dataset.batch_size=6", spec).plan.batch == 6
    assert changed(tmp_path, "dino dataset.batch_size=6", spec, batch=3) == ("dataset.batch_size=3", spec)


def test_a_batch_that_could_be_either_of_two_is_left_alone(tmp_path):
    assert REMEDIES["batch"].obstacle(
        job_with(tmp_path, "brand_new", "a: {batch_size: 8}\nb: {batch_size: 8}")
    )


GPUS = {
    "flags": ("segformer -g 4", "a: 1", (0, 1), "-g 2", "a: 1"),
    "in the spec": (
        "dino",
        "train: {num_gpus: 4, gpu_ids: [0]}",
        (0, 1),
        "",
        "train: {num_gpus: 2, gpu_ids: [0, 1]}",
    ),
    "overrides": (
        "dino train.num_gpus=4",
        "train: {gpu_ids: [3]}",
        (1, 2),
        "train.num_gpus=2 train.gpu_ids=[1,2]",
        None,
    ),
    "top level": ("efficientdet_tf2", "num_gpus: 4\n", (2,), "", "num_gpus: 1\ngpu_ids: [2]\n"),
}


@pytest.mark.parametrize("line, spec, gpus, arguments, derived", GPUS.values(), ids=GPUS)
def test_gpus_are_set_in_the_one_place_that_counts(tmp_path, line, spec, gpus, arguments, derived):
    assert job_with(tmp_path, line, spec).plan.gpus == (0, 1, 2, 3)
    assert changed(tmp_path, line, spec, gpus=gpus) == (arguments, derived or spec)


@pytest.mark.parametrize(
    "line, spec, remedy",
    [
        ("faster_rcnn --gpus 2", "training_config { model_parallelism: 0.5 model_parallelism: 0.5 }", "gpus"),
        ("unet --gpus 2 --multi-node", "a: 1", "gpus"),
        ("mask_rcnn", 'train_batch_size: 4 pruned_model_path: "/m.tlt"', "batch"),
    ],
)
def test_what_would_break_the_job_is_out_of_reach(tmp_path, line, spec, remedy):
    assert REMEDIES[remedy].obstacle(job_with(tmp_path, line, spec, "spec.txt"))


def test_accumulation_and_precision_go_into_the_spec(tmp_path):
    spec = "dataset: {batch_size: 4}\ntrain: {precision: bf16}"
    derived = "dataset: {batch_size: 2}\ntrain: {precision: fp32, accum_grad_batches: 2}"
    assert changed(tmp_path, "mae", spec, batch=2, accumulation=2, applied=("amp",))[1] == derived
    assert (
        changed(tmp_path, "dino", "train: {precision: fp16}", applied=("amp",))[1]
        == "train: {precision: fp32}"
    )


def test_the_results_folder_follows_a_reference_to_an_override(tmp_path):
    job = job_with(
        tmp_path, "ocrnet results_dir=/out", 'results_dir: /r\ntrain: {results_dir: "${results_dir}/train"}'
    )
    assert job.results == "/out/train"


def test_resuming_replaces_the_pretrained_model(tmp_path):
    start = StartPoint("/r", "resume", Checkpoint("/r", "weights/yolov4_a_epoch_007.hdf5", 7))
    spec = 'training_config {\n  pretrain_model_path: "/p.hdf5"\n}\n'
    derived = 'training_config {\n  resume_model_path: "/r/weights/yolov4_a_epoch_007.hdf5"\n}\n'
    assert changed(tmp_path, "yolo_v4 -r /r", spec, "spec.txt", start) == ("-r /r", derived)


CHECKPOINTS = {
    "ssd": "ssd_resnet18_epoch_012.hdf5",
    "lprnet": "lprnet_epoch-012.tlt",
    "faster_rcnn": "frcnn_resnet_18.epoch_12.hdf5",
    "classification": "resnet_012.tlt",
    "detectnet_v2": "model.epoch-12.ckzip",
    "efficientdet_tf1": "model.epoch-12.tlt",
    "classification_tf2": "efficientnet-b0_012.tlt",
    "dino": "dino_model_epoch=012.pth",
    "rtdetr": "model_epoch_012.pth",
    "pointpillars": "checkpoint_epoch_12.pth",
}


@pytest.mark.parametrize("network, name", CHECKPOINTS.items())
def test_checkpoint_names_give_their_number(network, name):
    numbers = re.fullmatch(find_network(network, yaml_spec=False).checkpoint, name).groupdict()
    assert int(numbers.get("epoch") or numbers["index"]) == 12


@pytest.mark.parametrize(
    "network, spec, name",
    [
        ("classification_pyt", "train: {train_config: {runner: {max_epochs: 9}}}", "epoch_12.pth"),
        ("classification_pyt", "train: {num_epochs: 9}", "model_epoch_011.pth"),
        ("segformer", "train: {max_iters: 9}", "iter_12.pth"),
        ("cosmos-embed1", "train: {max_iter: 9}", "checkpoints/iter_000000012.pt"),
    ],
)
def test_the_specs_shape_tells_which_checkpoints_to_expect(tmp_path, network, spec, name):
    (tmp_path / "out" / "train" / "checkpoints").mkdir(parents=True)
    (tmp_path / "out" / "train" / name).write_text("weights")
    [checkpoint] = list_folder(job_with(tmp_path, network, spec), "out", Disk(), lambda _: True).checkpoints
    assert (checkpoint.name, checkpoint.order) == (f"train/{name}", (0, 12) if "iter" in name else (12, 0))


def test_a_schedule_with_one_value_set_is_left_alone(tmp_path):
    spec = 'train_batch_size: 4 total_steps: 9 learning_rate_steps: "[8]"'
    job = assign(job_with(tmp_path, "mask_rcnn", spec, "spec.txt"), ["total_steps=12"])
    changes = changes_between(job, job.plan, structs.replace(job.plan, batch=2))
    assert [each.setting for each in changes] == ["train_batch_size"]


def test_every_profile_loads_and_knows_its_batch():
    without = [name for name in known_networks() if not find_network(name, yaml_spec=False).batch]
    assert without == ["heartratenet"]  # its spec has no batch size
