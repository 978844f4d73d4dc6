"""Writes the tiny data sets that the specs name, all of noise, into the folder given."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image

SAMPLES = 8  # two steps an epoch at the specs' batch of 4
SPLITS = {"train": SAMPLES, "val": SAMPLES // 2}
CLASSES = ["cat", "dog"]

random = np.random.default_rng(0)


def write_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_noise(path, size=32):
    write_image(path, random.integers(256, size=(size, size, 3), dtype=np.uint8))


def write_mask(path, size=32):
    write_image(path, random.integers(2, size=(size, size), dtype=np.uint8) * 255)


def poses(folder, split, count):
    channels, frames, joints, people = 3, 8, 18, 1
    joint_positions = random.normal(size=(count, channels, frames, joints, people))
    np.save(folder / f"{split}.npy", joint_positions.astype(np.float32))
    names, labels = [f"{split}{n}" for n in range(count)], [n % 2 for n in range(count)]
    (folder / f"{split}.pkl").write_bytes(pickle.dumps((names, labels)))


def classes(folder, split, count):
    for n in range(count):
        write_noise(folder / split / CLASSES[n % 2] / f"{n}.jpg")


def coco(folder, split, count):
    size = 64
    box = {"bbox": [8, 8, 48, 48], "segmentation": [[8, 8, 56, 8, 56, 56, 8, 56]], "area": 48 * 48}
    images, annotations = [], []
    for n in range(1, count + 1):
        write_noise(folder / split / f"{n}.jpg", size)
        images.append({"id": n, "file_name": f"{n}.jpg", "width": size, "height": size})
        annotations.append({"id": n, "image_id": n, "category_id": 1 + n % 2, "iscrowd": 0, **box})
    categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (folder / f"{split}.json").write_text(json.dumps(content))


def masks(folder, split, count):
    for n in range(count):
        write_noise(folder / "images" / split / f"{n}.png")
        write_mask(folder / "masks" / split / f"{n}.png")


def boards(folder, split, count):
    rows = ["input_path,golden_path,label,object_name"]
    for n in range(count):
        for kind in ("sample", "golden"):
            write_noise(folder / kind / f"{split}{n}_SolderLight.jpg")
        rows.append(f"sample,golden,{'PASS' if n % 2 else 'missing'},{split}{n}")
    (folder / f"{split}.csv").write_text("\n".join(rows))


def words(folder, split, count):
    for n in range(count):
        write_noise(folder / split / f"{n}.png")
    (folder / f"{split}.txt").write_text("".join(f"{n}.png\t{CLASSES[n % 2]}\n" for n in range(count)))
    (folder / "characters.txt").write_text("\n".join(sorted(set("".join(CLASSES)))))


def people(folder, split, count):
    """Named as in Market-1501. A query is looked for among the images of another camera."""
    gallery = 12  # TAO reports the rank-10 score
    parts = [("train", 1, count)] if split == "train" else [("val", 1, gallery), ("query", 2, count)]
    for part, camera, images in parts:
        for n in range(images):
            write_noise(folder / part / f"{1 + n // 2:04}_c{camera}s1_{n:06}_00.jpg")


def clips(folder, split, count):
    for n in range(count):
        for frame in range(3):
            write_noise(folder / split / CLASSES[n % 2] / f"clip{n}" / "rgb" / f"{frame:06}.png")


def changes(folder, split, count):
    names = [f"{split}{n}.png" for n in range(count)]
    for name in names:
        write_noise(folder / "A" / name)
        write_noise(folder / "B" / name)
        write_mask(folder / "label" / name)
    (folder / "list").mkdir(exist_ok=True)
    (folder / "list" / f"{split}.txt").write_text("\n".join(names))


if __name__ == "__main__":
    for write in (poses, classes, coco, masks, boards, words, people, clips, changes):
        data_set = Path(sys.argv[1], write.__name__)
        data_set.mkdir(parents=True, exist_ok=True)
        for split_name, samples in SPLITS.items():
            write(data_set, split_name, samples)
