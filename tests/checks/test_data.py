"""What the checks make of data beyond mistakes.py: counts, samples, mounts, strange files, other formats."""

import os

import pytest

from taorun.doctor.contents import Contents
from tests.checks import datasets
from tests.jobs import command_of, host_with


def examine(folder, network, spec, arguments="", *, name="spec.txt", **options):
    """Through the launcher, with the folder as /w."""
    datasets.write(folder / name, spec)
    command = command_of(
        f"tao {network} train -e /w/{name} {arguments}", host_with(folder, "tao", mounts={folder: "/w"})
    )
    findings = Contents(command.job, command.info, None, **options).findings()
    return "\n".join(f"{each.status} {each.check}: {each}" for each in findings)


def messages(case, **options):
    return "\n".join(each.message for each in case.findings(**options))


def test_a_healthy_set_is_counted_by_class_and_split(case_of):
    case = case_of("yolo_v4_tiny")
    case.rewrite(
        "kitti/train/label/000000.txt", (datasets.LABEL.format("DontCare", 1, 1, 9, 9).encode()).__add__
    )
    assert case.faults() == []
    assert "training: 16 images; 16 boxes: car 8, pedestrian 8; TAO leaves out 1 more" in messages(case)
    assert "validation: 8 images; 8 boxes: car 4, pedestrian 4" in messages(case)


def test_a_large_set_is_sampled_and_full_opens_every_image(case_of):
    case = case_of("yolo_v4_tiny")
    datasets.kitti(
        case.data / "kitti/train/image", case.data / "kitti/train/label", 700, ["car", "pedestrian"]
    )
    case.write("kitti/train/image/000650.png", "no image")
    assert "700 images, 502 of them opened (--full opens all); 1,400 boxes" in messages(case)
    (fault,) = case.faults(is_full=True)
    assert "000650.png is damaged" in fault


STRANGE_LABELS = {
    "a pipe": (os.mkfifo, "is no regular file"),
    "a folder": (os.mkdir, "is no regular file"),
    "a broken link": (lambda path: path.symlink_to("gone"), "is not there"),
    "a loop": (lambda path: path.symlink_to(path.name), "cannot be read"),
    "enormous": (lambda path: path.touch() or os.truncate(path, 1 << 34), "larger than 10 MB"),
    "bytes": (lambda path: path.write_bytes(bytes(range(256))), "not saved as UTF-8"),
    "no numbers": (lambda path: path.write_text("car 0 0 0 nan nan inf inf 0 0 0 0 0 0 0"), "no area"),
}


@pytest.mark.parametrize("make, words", STRANGE_LABELS.values(), ids=STRANGE_LABELS)
def test_a_strange_file_gives_a_finding(case_of, make, words):
    case = case_of("yolo_v4_tiny")
    case.remove("kitti/train/label/000003.txt")
    make(case.data / "kitti/train/label/000003.txt")
    assert any("000003.txt" in line and words in line for line in messages(case).splitlines())


@pytest.mark.parametrize(
    "content", ["", "[]", "[" * 100_000, '{"images": 1}', '{"images": [{}]}', "\0\0"], ids=range(6)
)
def test_strange_json_gives_a_finding(case_of, content):
    case = case_of("dino")
    case.write("coco/train.json", content)
    (fault,) = case.faults()
    assert "train.json is not COCO's JSON" in fault


def test_categories_that_are_swapped_between_the_splits(case_of):
    case = case_of("dino")
    datasets.coco(case.data / "coco/val", case.data / "coco/val.json", 4, ["dog", "cat"])
    (fault,) = case.faults()
    assert fault.startswith('error classes: category 1 is "cat" in training and "dog" in validation')


def test_anchors_that_fit_no_box(case_of):
    case = case_of("yolo_v4_tiny")
    case.rewrite(
        "kitti/train/label/*", lambda data: data.split()[0] + datasets.LABEL.format("", 1, 1, 5, 5).encode()
    )
    (fault,) = case.faults()
    assert "no anchor is near in size to 16 of 16 boxes, which are about 4 x 4" in fault


def test_masks_whose_values_are_not_the_specs(case_of):
    case = case_of("unet")
    case.rewrite("masks/*/*", lambda _: datasets.image(mode="L", colours=(0, 255)))
    assert "holds the value 255 (16 masks do), where data_class_config gives 0 or 1" in case.faults()[0]
    case.edit('"color"', '"grayscale"')
    assert case.faults() == []


def test_masks_that_sort_otherwise_than_their_images(case_of):
    case = case_of("segformer")
    for folder, (first, second) in {"images": ("a.png", "a.q.png"), "masks": ("a.tif", "a.q.png")}.items():
        case.write(f"masks/{folder}/train/{first}", datasets.image(mode="L", colours=(0, 255)))
        case.write(f"masks/{folder}/train/{second}", datasets.image(mode="L", colours=(0, 255)))
    assert "would learn from the wrong masks" in case.faults()[0]


def test_a_link_is_followed_as_in_the_container(tmp_path):
    spec = 'train_config { train_dataset_path: "/w/train" }'
    datasets.class_folders(tmp_path / "train", 2)
    datasets.write(tmp_path / "kept.jpg", datasets.image(kind="JPEG"))
    (tmp_path / "train/cat/inner.jpg").symlink_to("/w/kept.jpg")
    assert "training: 3 images" in examine(tmp_path, "classification_tf1", spec)
    (tmp_path / "train/cat/outer.jpg").symlink_to(tmp_path / "kept.jpg")
    assert f"outer.jpg leads to {tmp_path}/kept.jpg, out of the mounts" in examine(
        tmp_path, "classification_tf1", spec
    )


DALI = """dataset_config {
  data_sources { tfrecords_path: "/w/records/kitti*" }
  target_class_mapping { key: "car" value: "car" }
}"""


def test_records_for_dali_need_their_index_and_the_same_classes(tmp_path):
    shard, index = tmp_path / "records/kitti-fold-001", tmp_path / "records/idx-kitti-fold-001"
    datasets.records(shard, [datasets.dali_frame("a", [1])] * 3, indexed=True)
    assert "training: 3 images; 3 boxes: car 3" in examine(tmp_path, "ssd", DALI)
    datasets.records(shard, [datasets.dali_frame("a", [1])] * 4)
    assert f"{index} is the index of an earlier conversion" in examine(tmp_path, "ssd", DALI)
    index.unlink()
    assert f"has no index {index.name}" in examine(tmp_path, "ssd", DALI)
    datasets.records(shard, [datasets.dali_frame("a", [2])], indexed=True)
    assert "has class number 2, and target_class_mapping gives 1 classes" in examine(tmp_path, "ssd", DALI)


def test_images_that_detectnet_would_crop(case_of):
    case = case_of("detectnet_v2")
    case.edit("output_image_width: 64", "output_image_width: 32")
    assert "TAO crops such images to 32 x 64" in case.faults()[0]
    case.edit("output_image_width: 32", "output_image_width: 32 enable_auto_resize: true")
    assert case.faults() == []


def test_cocos_records_against_num_classes(tmp_path):
    datasets.records(tmp_path / "train-00000-of-00001.tfrecord", [datasets.coco_frame([1, 4])] * 2)
    spec = 'data_config { training_file_pattern: "/w/train*" num_classes: 4 } num_examples_per_epoch: 9'
    found = examine(tmp_path, "mask_rcnn", spec)
    assert "error classes: data_config.num_classes (line 1) is 4, and must be at least 5" in found
    assert "warning data: num_examples_per_epoch (line 1) is 9, and must be at most 2" in found


def test_plates_against_the_characters(tmp_path):
    for name, text in {"a": "AB\r\n", "b": "AC"}.items():
        datasets.write(tmp_path / f"images/{name}.png", datasets.image())
        datasets.write(tmp_path / f"labels/{name}.txt", text)
    datasets.write(tmp_path / "characters", "A\r\nB\r\n")
    spec = """dataset_config { characters_list_file: "/w/characters"
      data_sources { image_directory_path: "/w/images" label_directory_path: "/w/labels" } }"""
    found = examine(tmp_path, "lprnet", spec)
    assert "labels/b.txt:1 has 'C', which is not among the characters;" in found


def test_tasks_need_the_same_values_in_both_tables(tmp_path):
    datasets.write(tmp_path / "images/a.png", datasets.image())
    datasets.write(tmp_path / "train.csv", '\ufefffname,colour\r\na.png,red\r\n\r\n"a.png",blue\r\n')
    datasets.write(tmp_path / "val.csv", "\ufefffname,colour\na.png,red\n")
    spec = """dataset_config { image_directory_path: "/w/images"
      train_csv_path: "/w/train.csv" val_csv_path: "/w/val.csv" }"""
    assert "only one of the two tables has colour = blue" in examine(
        tmp_path, "multitask_classification", spec
    )


def test_an_unknown_key_is_an_error_only_in_a_known_release(case_of):
    case = case_of("dino")
    case.add_arguments("train.brand_new=1 +train.added=1")
    assert [each.partition(";")[0] for each in case.faults()] == [
        "error spec: dino has no key train.brand_new"
    ]
    case.release = (8, 0, 0)
    assert [each.partition(":")[0] for each in case.faults()] == ["warning spec"]


def test_a_fault_in_one_check_leaves_the_others(case_of, monkeypatch):
    case = case_of("dino")
    case.add_arguments("train.precision=bf16")
    monkeypatch.setattr("taorun.doctor.contents.read_data", lambda *_, **__: 1 / 0)
    assert [each.partition(":")[0] for each in case.faults()] == ["error spec", "unknown data"]


def test_next_to_no_box_is_as_bad_as_none(case_of):
    case = case_of("yolo_v4_tiny")
    case.rewrite("kitti/train/label/00000[2-9].txt", lambda _: b"0 0.5 0.5 0.4 0.4\n" * 20)
    assert "only 8 training boxes are left" in case.faults()[0] and case.faults()[0].startswith("error")


def test_a_name_that_only_validation_has(case_of):
    case = case_of("yolo_v4_tiny")
    case.replace("kitti/val/label/000002.txt", "car", "vehicle")
    assert 'only validation has "vehicle", as at' in case.faults()[0]


def test_a_space_in_a_class(case_of):
    case = case_of("yolo_v4_tiny")
    case.replace("kitti/train/label/000002.txt", "car", "traffic light")
    assert "000002.txt:1 has a space in the name of its class" in case.faults()[0]


def test_repeated_ids_and_images_that_were_scaled_without_their_boxes(case_of):
    case = case_of("dino")
    case.change_json(
        "coco/train.json", lambda content: [each.update(id=7) for each in content["annotations"]]
    )
    assert case.faults()[0].startswith("error data:") and "7 annotations with a reused id" in case.faults()[0]
    case.rewrite("coco/val/*", lambda _: datasets.image((32, 32), "JPEG"))
    assert "1.jpg is 32 x 32, and not 64 x 64 as listed (and 3 more)" in case.faults()[1]


def test_an_output_folder_need_not_be_there(case_of):
    case = case_of("classification_pyt")
    case.add_arguments("train.checkpointer.dirpath=/not/yet")
    assert case.faults() == []


def test_the_finished_model_of_unet_from_release_5(case_of):
    case = case_of("unet")
    datasets.write(case.results / "weights/model.tlt/checkpoint", "x")
    assert "weights/model.tlt is there already" in case.faults()[0]
