"""The networks that train on a CPU, each with a spec in specs/ of four short epochs."""

import os
import subprocess
from dataclasses import dataclass

from tests.real_tao.backends import HERE, INSIDE, PYTORCH, TF1, TF2, Backend
from tests.rig.cache import built

SPECS = HERE / "specs"
RESUMED, WEIGHTS = "resumed_from", "weights_from"


@dataclass(frozen=True)
class Network:
    name: str
    backend: Backend
    batch: int
    rate: float  # as the trainer has it, at the spec's settings
    metric: str | None
    # The field of the retry that names what it starts from; None where it starts over.
    after_new_batch: str | None = RESUMED
    after_new_rate: str | None = RESUMED


_MAP = "mean average precision"
NETWORKS = {
    network.name: network
    for network in (
        Network("yolo_v4_tiny", TF1, 8, 1e-3, _MAP),
        Network("ssd", TF1, 8, 1e-3, _MAP),
        Network("retinanet", TF1, 8, 1e-3, _MAP),
        Network("classification_tf1", TF1, 8, 6e-3, "validation_accuracy"),
        Network("detectnet_v2", TF1, 4, 5e-4, _MAP, after_new_batch=WEIGHTS),
        Network("unet", TF1, 8, 1e-4, "Mean IOU", after_new_batch=WEIGHTS),
        Network("classification_tf2", TF2, 8, 5e-3, "val_accuracy"),
        # A Lightning checkpoint brings its optimizer, and with it the old rate.
        Network("pose_classification", PYTORCH, 4, 1e-2, "val_acc", after_new_rate=WEIGHTS),
        Network("dino", PYTORCH, 4, 2e-4, "val_mAP", after_new_rate=WEIGHTS),
        Network("deformable_detr", PYTORCH, 4, 2e-4, "val_mAP", after_new_rate=WEIGHTS),
        Network("mal", PYTORCH, 4, 4e-5, "mIoU", after_new_rate=WEIGHTS),
        Network("ocrnet", PYTORCH, 4, 0.1, "val_acc", after_new_rate=WEIGHTS),
        Network("optical_inspection", PYTORCH, 4, 5e-4, "val_acc", after_new_rate=WEIGHTS),
        Network("visual_changenet", PYTORCH, 4, 2e-4, "val_miou", after_new_rate=WEIGHTS),
        # Their schedules count steps.
        Network("classification_pyt", PYTORCH, 4, 1e-3, "val_acc_1", WEIGHTS, WEIGHTS),
        Network("segformer", PYTORCH, 4, 1e-4, "val_miou", WEIGHTS, WEIGHTS),
        # They cannot take a checkpoint of their own as weights.
        Network("action_recognition", PYTORCH, 4, 1e-3, "val_acc", after_new_rate=None),
        Network("re_identification", PYTORCH, 4, 4e-4, "mAP", after_new_rate=None),
    )
}


def data_for(backend):
    """A folder of tiny data sets, made on first use. No test writes to it."""
    if backend is PYTORCH:
        script = INSIDE / "pytorch" / "make_data.py"
        return built(
            "pytorch-data", script.read_text(), lambda folder: _run(backend, "python", script, folder)
        )
    script, conversion = INSIDE / "common" / "make_images.py", SPECS / "convert.txt"

    def make(folder):
        _run(backend, "python", script, folder)
        if backend is TF1:
            spec, records = folder / "convert.txt", folder / "tfrecords" / "kitti"
            spec.write_text(conversion.read_text().replace("@DATA@", str(folder)))
            _run(backend, "detectnet_v2", "dataset_convert", "-d", spec, "-o", records)

    return built(f"{backend.name}-data", (script.read_text(), conversion.read_text()), make)


def _run(backend, *words):
    env = backend.environment() | {"HOME": os.environ["HOME"]}
    done = subprocess.run(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
