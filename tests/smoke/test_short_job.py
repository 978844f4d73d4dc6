"""The short job: its settings, and its subset of the data, which the checks must find sound."""

import pytest

from taorun.doctor.contents import Contents
from taorun.smoke.short_job import shortened
from taorun.smoke.subsets import subset_edits
from tests.checks import datasets
from tests.jobs import command_of, command_with, host_with, job_of


def kitti_source(name, split):
    return f'{name} {{ image_directory_path: "/w/{split}/i" label_directory_path: "/w/{split}/l" }}'


def in_both(write):
    return lambda folder: [write(folder / split) for split in ("train", "val")]


def words(folder):
    datasets.write(folder / "a.png", datasets.image())
    datasets.write(folder / "gt.txt", "a.png cat\n" * 100)
    datasets.write(folder / "gt.csv", "fname,kind\n" + "a.png,0\n" * 99 + "a.png,1\n")


def folds(folder):
    datasets.write(folder / "i/a.png", datasets.image())
    for fold in range(2):
        for shard in range(4):
            datasets.records(
                folder / f"r-fold-00{fold}-of-002-{shard}", [datasets.frame("i/a", ["car"])] * 25
            )


KERAS = "training_config { batch_size_per_gpu: 2 } dataset_config { %s }"
CAR = 'target_class_mapping { key: "car" value: "car" } '
JOBS = {
    "yolo_v4": (
        KERAS
        % (CAR + kitti_source("data_sources", "train") + kitti_source("validation_data_sources", "val")),
        in_both(lambda folder: datasets.kitti(folder / "i", folder / "l", 100)),
    ),
    "ssd": (
        KERAS
        % (
            CAR
            + 'data_sources { tfrecords_path: "/w/train/r*" }'
            + kitti_source("validation_data_sources", "val")
        ),
        in_both(
            lambda folder: [
                datasets.kitti(folder / "i", folder / "l", 100),
                datasets.records(folder / "r", [datasets.dali_frame("a", [1])] * 100, indexed=True),
            ]
        ),
    ),
    "detectnet_v2": (
        KERAS
        % (
            CAR
            + 'data_sources { tfrecords_path: "/w/r*" image_directory_path: "/w" }'
            + 'image_extension: "png" validation_fold: 0'
        ),
        folds,
    ),
    "multitask_classification": (
        KERAS % 'image_directory_path: "/w" train_csv_path: "/w/gt.csv" val_csv_path: "/w/gt.csv"',
        words,
    ),
    "classification_tf2": (
        "train: {batch_size_per_gpu: 2}\ndataset: {train_dataset_path: /w/train, val_dataset_path: /w/val}",
        in_both(lambda folder: datasets.class_folders(folder, 100)),
    ),
    "dino": (
        "dataset:\n  batch_size: 2\n"
        "  train_data_sources:\n  - {image_dir: /w/train, json_file: /w/train/a.json}\n"
        "  val_data_sources: {image_dir: /w/val, json_file: /w/val/a.json}",
        in_both(lambda folder: datasets.coco(folder, folder / "a.json", 100)),
    ),
    "segformer": (
        "dataset: {segment: {batch_size: 2, root_dir: /w}}",
        lambda folder: [
            datasets.masks(folder / "images" / each, folder / "masks" / each, 100, (0, 255))
            for each in ("train", "val")
        ],
    ),
    "ocrnet": (
        "dataset: {batch_size: 2, train_dataset_dir: [/w], train_gt_file: /w/gt.txt,"
        " val_dataset_dir: /w, val_gt_file: /w/gt.txt}",
        words,
    ),
}


def survey_of(job, command):
    contents = Contents(job, command.info, None)
    assert [each for each in contents.findings() if each.check == "data" and each.status == "error"] == []
    return contents.survey


@pytest.mark.parametrize("network", JOBS)
def test_a_subset_has_twenty_steps_and_two_of_validation(tmp_path, network):
    spec, write_data = JOBS[network]
    name = "spec.txt" if spec.startswith("training_config") else "spec.yaml"
    datasets.write(tmp_path / "w" / name, spec)
    write_data(tmp_path / "w")
    (tmp_path / "scratch").mkdir()
    typed = command_of(
        f"tao {network} train -e /w/{name}", host_with(tmp_path, "tao", mounts={tmp_path / "w": "/w"})
    )
    command = typed.with_workspace(tmp_path / "scratch")

    edits = list(
        subset_edits(
            typed.job, survey_of(typed.job, typed), tmp_path / "scratch", command.workspace.destination
        )
    )

    sizes = [split.images for split in survey_of(command.job.with_edits(edits), command).splits]
    assert sizes == ([40, 4] if network != "multitask_classification" else [42, 6])


def test_it_starts_afresh_for_one_epoch_and_writes_elsewhere():
    spec = """
results_dir: /results
train:
  num_epochs: 50
  checkpoint_interval: 10
  validation_interval: 5
  pretrained_model_path: ${results_dir}/a.pth
  resume_training_checkpoint_path: /results/b.pth
"""
    job = shortened(job_of("dino", spec, "train.results_dir=/mine --log_file /log"), "/scratch", {})
    assert {leaf.path: job.value(leaf.path) for leaf in job.leaves} == {
        "results_dir": "/scratch/results",
        **{f"train.{key}": 1 for key in ("num_epochs", "checkpoint_interval", "validation_interval")},
        "train.pretrained_model_path": "/results/a.pth",
        "train.resume_training_checkpoint_path": None,
    }
    assert job.arguments.words == ("train.results_dir=/scratch/results",)


def test_an_input_below_a_moved_root_and_a_second_output():
    spec = "dataset: {root_dir: /w, train_dataset: {images_dir: '${dataset.root_dir}/train'}}\n"
    typed = job_of("classification_pyt", spec + "train: {checkpointer: {dirpath: /w/best}}")
    job = shortened(typed, "/scratch", {}, [typed.edit("dataset.root_dir", "/scratch")])
    assert job.value("dataset.train_dataset.images_dir") == "/w/train"
    assert job.value("train.checkpointer.dirpath") == "/scratch"


def test_small_classes_do_not_make_a_subset_smaller_than_two_batches(tmp_path):
    for split in ("train", "val"):
        datasets.class_folders(tmp_path / split, 500, ["large"])
        datasets.class_folders(tmp_path / split, 9, "abcdefghi")
    spec = "dataset: {batch_size: 16, train_dataset: {images_dir: train}, val_dataset: {images_dir: val}}"
    command = command_with(tmp_path, "classification_pyt", spec)
    (tmp_path / "scratch").mkdir()
    list(subset_edits(command.job, survey_of(command.job, command), tmp_path / "scratch", "/scratch"))
    assert 32 <= len(list(tmp_path.glob("scratch/validation-0/*/*"))) <= 42
