"""The checks of large data sets, against reading them with `json.load` and with Datumaro."""

import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import median

from tests.benchmarks.bench import TAORUN, bench, report
from tests.checks import datasets
from tests.real_tao.networks import SPECS
from tests.rig.cache import built
from tests.standin.scripts import write_executable

ROUNDS = 3
_JSON_LOAD = """
import json, re
json.load(open("coco/train.json"))
open("peak", "w").write(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
_DATUMARO = """
import datumaro, sys
dataset = datumaro.Dataset.import_from("kitti", "kitti_detection")
assert sum(len(item.annotations) for item in dataset) == int(sys.argv[1])
"""


def main():
    with bench() as machine:
        for network in ("dino", "yolo_v4_tiny"):
            write_executable(machine.folder / "bin" / network, "")
        coco(machine)
        kitti(machine)


def coco(machine):
    _write_coco(machine.folder / "coco", "train", 118_000, 860_000)
    _write_coco(machine.folder / "coco", "val", 8, 800)
    doctor = _doctor(machine, "dino", "dataset.num_classes=81")
    peer = [sys.executable, "-c", _JSON_LOAD]
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([machine.seconds(doctor, statuses=(0, 1)), machine.peak_mb()])
        _require(machine, "118,000 images", "860,000 boxes")
        rounds[-1] += [machine.seconds(peer), machine.peak_mb()]
    seconds, memory, peers_seconds, peers_memory = map(median, zip(*rounds, strict=True))
    megabytes = (machine.folder / "coco/train.json").stat().st_size // 1_000_000
    report(f"COCO of {megabytes} MB, against json.load", seconds, peers_seconds, "s")
    report("its peak memory", memory, peers_memory, "MB")


def kitti(machine):
    doctor, train, seconds = _doctor(machine, "yolo_v4_tiny"), machine.folder / "kitti/train", {}
    classes = ["car", "pedestrian"] * 3
    spec = machine.folder / "spec.txt"
    spec.write_text(
        spec.read_text()
        .replace('/image"', '/image_2"')
        .replace('/label"', '/label_2"')
        .replace("kitti/val", "val")
    )
    datasets.kitti(machine.folder / "val/image_2", machine.folder / "val/label_2", 8, classes)
    peer = [_datumaro() / "bin" / "python", "-c", _DATUMARO]
    for count in (10_000, 100_000):
        datasets.kitti(train / "image_2", train / "label_2", count, classes)
        rounds = []
        for _ in range(ROUNDS):
            rounds.append([machine.seconds(doctor, statuses=(0, 1))])
            _require(machine, f"{count:,} images", f"{6 * count:,} boxes")
            rounds[-1].append(machine.seconds([*peer, str(6 * count)]))
        seconds[count], peers_seconds = map(median, zip(*rounds, strict=True))
        report(f"{count:,} KITTI labels, against Datumaro", seconds[count], peers_seconds, "s")
    report("100,000 against 10,000", seconds[100_000], seconds[10_000], "s")


def _doctor(machine, network, *arguments):
    template = next(SPECS.glob(f"{network}.*"))
    text = template.read_text().replace("@DATA@", str(machine.folder)).replace("@RESULTS@", "results")
    return [
        *TAORUN,
        "doctor",
        network,
        "train",
        "-e",
        datasets.write(machine.folder / f"spec{template.suffix}", text),
        *arguments,
    ]


def _require(machine, *counts):
    output = (machine.folder / "out").read_text()
    assert all(each in output for each in counts), output


def _write_coco(folder, split, images, annotations):
    """Shaped like COCO's own: its polygons have 27 points on average."""
    dice, picture = random.Random(0), datasets.image((640, 480), "JPEG")
    polygons = [[round(dice.uniform(0, 480), 2) for _ in range(2 * dice.randint(4, 50))] for _ in range(1000)]
    content = {
        "images": [
            {"license": 1, "file_name": f"{n:012}.jpg", "height": 480, "width": 640, "id": n}
            for n in range(images)
        ],
        "annotations": [
            {
                "segmentation": [dice.choice(polygons)],
                "area": dice.uniform(1, 9999),
                "iscrowd": 0,
                "image_id": dice.randrange(images),
                "bbox": [round(dice.uniform(2, 200), 2) for _ in range(4)],
                "category_id": 1 + n % 80,
                "id": n,
            }
            for n in range(annotations)
        ],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(1, 81)],
    }
    datasets.write(folder / f"{split}.json", json.dumps(content))
    for each in content["images"]:
        datasets.write(folder / split / each["file_name"], picture)


def _datumaro():
    def install(folder):
        uv = Path(sys.executable).with_name("uv")
        subprocess.run(
            [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True
        )
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, "datumaro"], check=True)

    return built("datumaro", "datumaro", install)


if __name__ == "__main__":
    main()
