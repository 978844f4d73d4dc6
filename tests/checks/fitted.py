"""Makes data to fit a spec, at the paths that it names."""

import re

from taorun.doctor.anchors import with_anchors
from taorun.doctor.classes import class_mapping
from taorun.doctor.settings import find_settings
from taorun.doctor.sources import sources_of
from taorun.survey import Survey
from taorun.tao.layouts import layout_of
from tests.checks import datasets


def fit_data(job):
    if layout := layout_of(job.network):
        count = max(job.plan.batch or 1, job.plan.eval_batch or 1) * len(job.plan.gpus)
        for split in ("training", "validation"):
            for source in sources_of(job, getattr(layout, split)):
                paths = [
                    each and job.to_host(each.value)
                    for each in (source.images, source.labels, source.records)
                ]
                _WRITERS[layout.format](job, layout.loader, max(count, 2), *paths)


def _kitti(job, loader, count, images, labels, records):
    mapping, survey = class_mapping(job), with_anchors(job, Survey())
    sides = [
        job.count(f"augmentation_config.preprocessing.output_image_{each}") for each in ("width", "height")
    ]
    size = survey.input_size or (tuple(sides) if all(sides) else (640, 640))
    box = (1, 1, *(1 + side for side in (survey.anchors or [(40, 40)])[0]))
    if not records:
        return datasets.kitti(images, labels, count, list(mapping), size, box)
    steps = job.count("training_config.visualizer.scalar_logging_frequency") or 10
    if loader == "dali":
        frames = [datasets.dali_frame("0", range(1, len(set(mapping.values())) + 1))] * count
    else:
        datasets.write(images / f"image/0.{job.text('dataset_config.image_extension')}", datasets.image(size))
        frames = [datasets.frame("image/0", list(mapping), size, box)] * count * steps
    name = re.sub(r"(-fold)?\*.*", "", records.name) or "kitti"
    for fold in range(2):
        datasets.records(
            records.with_name(f"{name}-fold-00{fold}-of-002-shard-0"), frames, indexed=loader == "dali"
        )
    return None


def _coco(job, loader, count, images, labels, records):
    if labels is None:  # panoptic annotations
        return
    classes = job.count("dataset.num_classes") or 3
    datasets.coco(images, labels, count, [f"class {n}" for n in range(min(max(classes - 1, 1), count))])


def _coco_records(job, loader, count, images, labels, records):
    if labels:
        datasets.coco(None, labels, 2, ["class 1"])
    examples = job.count(job.network.epoch_size) or 1
    shard = records.with_name(records.name.replace("*", "0"))
    datasets.records(shard, [datasets.coco_frame([1])])
    shard.write_bytes(shard.read_bytes() * (count if labels else max(examples, count)))


def _class_folders(job, loader, count, images, labels, records):
    datasets.class_folders(images, count, [f"class{n}" for n in range(job.count("dataset.num_classes") or 2)])


def _masks(job, loader, count, images, labels, records):
    if loader == "unet":
        is_grey = job.text("dataset_config.input_image_type") == "grayscale"
        ids = [each.value for each in find_settings(job, "*.data_class_config.target_classes[*].label_id")]
        count = max(count, job.count("training_config.buffer_size") or 0)
        return datasets.masks(images, labels, count, (0, 255) if is_grey else (0, max(ids)))
    scale = 255 if job.text("dataset.segment.label_transform") in (None, "norm") else 1
    colours = [each.value for each in find_settings(job, "dataset.segment.palette[*].rgb")] or [
        [0] * 3,
        [1] * 3,
    ]
    values = [
        tuple(value * scale for value in each) if len(each) == 3 else each[0] * scale for each in colours
    ]
    for split in ("train", job.text("dataset.segment.validation_split") or "val"):
        datasets.masks(images / "images" / split, images / "masks" / split, count, values[:2])
    return None


def _text(job, loader, count, images, labels, records):
    names = [f"{number}.png" for number in range(count)]
    for name in names:
        datasets.write(images / name, datasets.image())
    if characters := job.text("dataset_config.characters_list_file") or job.text(
        "dataset.character_list_file"
    ):
        datasets.write(job.to_host(characters), "A\nB\n")
    if job.network.name == "lprnet":
        for name in names:
            datasets.write(labels / name.replace("png", "txt"), "AB\n")
    elif job.network.name == "multitask_classification":
        datasets.write(
            labels, "fname,colour\n" + "".join(f"{name},{n % 2}\n" for n, name in enumerate(names))
        )
    elif labels:
        datasets.write(labels, "".join(f"{name} AB\n" for name in names))


_WRITERS = {
    "kitti": _kitti,
    "coco": _coco,
    "coco_records": _coco_records,
    "class_folders": _class_folders,
    "masks": _masks,
    **dict.fromkeys(("plates", "words", "tasks"), _text),
}
