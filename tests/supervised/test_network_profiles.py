"""What taorun knows of the networks that cannot train on a CPU, or of settings that only show on a GPU."""

import os
import re
from itertools import chain, pairwise, zip_longest
from pathlib import Path

import pytest

from tests.rig.nvml import Card, Nvml

TFRECORDS = 'dataset_config { data_sources { tfrecords_path: "/data/*" } }'
KERAS = "training_config { batch_size_per_gpu: 2 }"
# The command after the network, the spec, the failure, and every change of its ladder.
LADDERS = {
    "mal cannot accumulate": (
        "mal --same-results",
        "train: {batch_size: 2}",
        "gpu_oom",
        [],
    ),
    "mal scales its own rate": (
        "mal --scale-lr",
        "train: {batch_size: 2, lr: 0.1}",
        "gpu_oom",
        ["train.batch_size 2 -> 1"],
    ),
    "so does classification_tf2, by the GPUs": (
        "classification_tf2 --scale-lr",
        "num_gpus: 2\ntrain: {lr_config: {learning_rate: 0.05}}",
        "xla",
        ["num_gpus 2 -> 1"],
    ),
    "TensorFlow 2 has memory growth already": (
        "efficientdet_tf2",
        "train: {batch_size: 2}",
        "conv_no_algorithm",
        ["train.batch_size 2 -> 1"],
    ),
    "workers left to the schema": (
        "dino",
        "dataset: {}",
        "shared_memory",
        ["dataset.workers 8 -> 2", "dataset.workers 2 -> 1", "dataset.workers 1 -> 0"],
    ),
    "no workers are not the default": ("dino", "dataset: {workers: 0}", "shared_memory", []),
    "an unknown network's are not guessed": ("brand_new", "dataset: {}", "shared_memory", []),
    "nvdinov2 needs a worker": (
        "nvdinov2",
        "dataset: {workers: 2}",
        "shared_memory",
        ["dataset.workers 2 -> 1"],
    ),
    "so does stylegan_xl": (
        "stylegan_xl",
        "dataset: {workers: 2}",
        "shared_memory",
        ["dataset.workers 2 -> 1"],
    ),
    "YOLO reads TFRecords without workers": (
        "yolo_v4_tiny",
        f"training_config {{ n_workers: 8 batch_size_per_gpu: 2 }} {TFRECORDS}",
        "host_oom",
        ["training_config.batch_size_per_gpu 2 -> 1"],
    ),
    "mixed precision left to the schema": (
        "nvdinov2",
        "train: {}",
        "nan_loss",
        ["train.precision 16-mixed -> 32-true"],
    ),
    "mixed precision by the flag": (
        "mask_rcnn --use_amp",
        "seed: 1",
        "nan_loss",
        ["--use_amp true -> false"],
    ),
    "by the flag and the spec": (
        "efficientdet_tf1 --use_amp",
        "training_config { amp: true }",
        "nan_loss",
        ["training_config.amp true -> false", "--use_amp true -> false"],
    ),
    "optical_inspection refuses a batch of 1": (
        "optical_inspection",
        "dataset: {batch_size: 4}",
        "gpu_oom",
        ["dataset.batch_size 4 -> 2"],
    ),
    "so does its loader in visual_changenet": (
        "visual_changenet",
        "task: classify\ndataset: {classify: {batch_size: 2}}",
        "gpu_oom",
        [],
    ),
    "but not its other task": (
        "visual_changenet",
        "task: segment\ndataset: {segment: {batch_size: 2}, classify: {batch_size: 8}}",
        "gpu_oom",
        ["dataset.segment.batch_size 2 -> 1"],
    ),
    "re_identification needs two identities": (
        "re_identification",
        "dataset: {batch_size: 16, num_instances: 4}",
        "gpu_oom",
        ["dataset.batch_size 16 -> 8"],
    ),
    "nvpanoptix3d stops by steps": (
        "nvpanoptix3d",
        "dataset: {train: {batch_size: 2}}\ntrain: {optim: {max_steps: 50}}",
        "gpu_oom",
        ["dataset.train.batch_size 2 -> 1", "train.optim.max_steps 50 -> 100"],
    ),
    "nvdinov2 warms up by steps": (
        "nvdinov2",
        "dataset: {batch_size: 2}\ntrain: {schedulers: {momentum: {warm_up_steps: 5}}}",
        "gpu_oom",
        ["dataset.batch_size 2 -> 1", "train.schedulers.momentum.warm_up_steps 5 -> 10"],
    ),
    "unet decays by steps": (
        "unet",
        "training_config { batch_size: 2 lr_scheduler { cosine_decay { decay_steps: 5 } } }",
        "gpu_oom",
        [
            "training_config.batch_size 2 -> 1",
            "training_config.lr_scheduler.cosine_decay.decay_steps 5 -> 10",
        ],
    ),
}


@pytest.fixture
def user(user_with):
    return user_with("container")


def job(user, line, spec, program="pass"):
    """taorun's options, and the command with the rest of the line."""
    network, *words = line.split()
    path = user.stage.folder / ("spec.txt" if re.match(r"\w+ {|seed", spec) else "spec.yaml")
    path.write_text(spec)
    user.write_program(network, program)
    options = [word for word in words if word in ("--same-results", "--scale-lr")]
    return [*options, network, "train", "-e", path, *(word for word in words if word not in options)]


def ladder(user, line, spec, kind):
    shown = user.run("--dry-run", *job(user, line, spec)).stdout.decode()
    remedies = re.search(rf"^  .*\b{kind}\b.*: (.*)", shown, re.MULTILINE)
    changes = []
    for title in dict.fromkeys(
        re.sub(r" \(\d+ times\)", "", remedies[1]).split(", then ") if remedies else ()
    ):
        rows = re.search(rf"^  {title} \(.*\n((?:    .*\n)+)", shown, re.MULTILINE)
        settings = [row.replace(" -> ", " ").split() for row in (rows[1].splitlines() if rows else ())]
        steps = [[f"{name} {old} -> {new}" for old, new in pairwise(values)] for name, *values in settings]
        changes += filter(None, chain(*zip_longest(*steps)))
    return changes


@pytest.mark.parametrize("line, spec, kind, changes", LADDERS.values(), ids=LADDERS)
def test_a_ladder(user, line, spec, kind, changes):
    assert ladder(user, line, spec, kind) == changes


def test_keras_has_a_worker_for_every_cpu_but_one(user):
    workers = os.cpu_count() - 1
    first = [f"training_config.n_workers {workers} -> {workers // 4 or 1}"] if workers > 1 else []
    assert ladder(user, "yolo_v4", KERAS, "shared_memory")[:1] == first


SAVES_THEN_FAILS = """
import pathlib
if pathlib.Path("out").exists():
    sys.exit()
pathlib.Path("out/train").mkdir(parents=True)
pathlib.Path("out/train/{checkpoint}").write_text("weights")
sys.exit("CUDA out of memory")
"""
LIGHTNING = "model_epoch_003_step_00040.pth"
RETRIES = {
    "efficientdet_tf2 would rewind": ("efficientdet_tf2", "train: {batch_size: 2}", "d0_004.tlt", "weights"),
    "depth_net counts steps": (
        "depth_net",
        "dataset: {train_dataset: {batch_size: 2}}\ntrain: {}",
        LIGHTNING,
        "weights",
    ),
    "so does sparse4d": ("sparse4d", "dataset: {}\ntrain: {}", LIGHTNING, "weights"),
    "and clip by default": ("clip", "dataset: {}\ntrain: {}", LIGHTNING, "weights"),
    "but not with this schedule": (
        "clip",
        "dataset: {}\ntrain: {optim: {scheduler: constant}}",
        LIGHTNING,
        "resumed",
    ),
    "mae accumulates instead": (
        "mae",
        "dataset: {}\ntrain: {optim: {lr_scheduler: Cosine}}",
        LIGHTNING,
        "resumed",
    ),
    "nvdinov2 takes no weights": ("nvdinov2", "dataset: {}\ntrain: {}", LIGHTNING, "bent"),
}


@pytest.mark.parametrize("network, spec, checkpoint, start", RETRIES.values(), ids=RETRIES)
def test_the_start_after_a_smaller_batch(user, network, spec, checkpoint, start):
    done = user.run(
        *job(user, f"{network} results_dir=out", spec, SAVES_THEN_FAILS.format(checkpoint=checkpoint))
    )
    _, retry = user.show()["attempts"]
    assert Path(retry["weights_from" if start == "weights" else "resumed_from"]).name == checkpoint
    assert f"out/train/{checkpoint}" in Path(retry["spec"]).read_text()
    assert retry["results_dir"].endswith("retry-2") == (start == "weights")
    assert ("its schedule counts steps" in done.stderr) == (start == "bent")


@pytest.mark.parametrize(
    "network, watched", [("dino", 1), ("rtdetr", 0), ("pointpillars", 0), ("bevfusion", 0)]
)
def test_networks_under_torchrun_overwrite_the_visible_gpus(user, tmp_path, network, watched):
    nvml = Nvml(tmp_path / "nvml", [Card("card 0"), Card("card 1")])
    user.env |= nvml.env | {"CUDA_VISIBLE_DEVICES": "1"}
    user.run(*job(user, network, "train: {}", "time.sleep(0.3)"))
    assert [gpu["name"] for gpu in user.show()["attempts"][0]["gpus"]] == [f"card {watched}"]
