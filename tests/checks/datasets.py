"""Small data sets in each of TAO's formats, written without any of taorun's code."""

import io
import json
import struct
from pathlib import Path

from PIL import Image

LABEL = "{} 0.00 0 0.00 {:.2f} {:.2f} {:.2f} {:.2f} 0 0 0 0 0 0 0\n"


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def image(size=(64, 64), kind="PNG", mode="RGB", colours=("grey", "red")):
    """Its left half has the second colour."""
    picture = Image.new(mode, size, colours[0])
    picture.paste(colours[-1], (0, 0, size[0] // 2, size[1]))
    picture.save(encoded := io.BytesIO(), kind)
    return encoded.getvalue()


def kitti(images, labels, count, classes=("car",), size=(64, 64), box=(8, 8, 40, 40)):
    picture, lines = image(size), "".join(LABEL.format(name, *box) for name in classes)
    for number in range(count):
        write(Path(images, f"{number:06}.png"), picture)
        write(Path(labels, f"{number:06}.txt"), lines)


def coco(images, path, count, classes=("cat", "dog")):
    picture = image(kind="JPEG")
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 64, "height": 64} for n in range(count)],
        "annotations": [
            {
                "id": n,
                "image_id": n,
                "category_id": 1 + n % len(classes),
                "bbox": [8, 8, 40, 40],
                "area": 1600,
            }
            for n in range(count)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes, 1)],
    }
    for each in content["images"] if images else ():
        write(Path(images, each["file_name"]), picture)
    write(path, json.dumps(content))


def class_folders(root, count, classes=("cat", "dog")):
    picture = image(kind="JPEG")
    for number in range(max(count, len(classes))):
        write(Path(root, classes[number % len(classes)], f"{number}.jpg"), picture)


def masks(images, labels, count, values=(0, 1)):
    picture, mask = image(), image(mode="RGB" if isinstance(values[0], tuple) else "L", colours=values)
    for number in range(count):
        write(Path(images, f"{number:06}.png"), picture)
        write(Path(labels, f"{number:06}.png"), mask)


def frame(name, classes, size=(64, 64), box=(8, 8, 40, 40)):
    """The features of a record that detectnet_v2's converter writes."""
    corners = zip(("x1", "y1", "x2", "y2"), box, strict=True)
    return {
        "frame/id": [name],
        "frame/width": [size[0]],
        "frame/height": [size[1]],
        "target/object_class": list(classes),
        "target/occlusion": [0] * len(classes),
        **{f"target/coordinates_{corner}": [float(value)] * len(classes) for corner, value in corners},
    }


def dali_frame(name, numbers):
    features = frame(name, ["?"] * len(numbers), box=(0.1, 0.1, 0.6, 0.6))
    del features["target/object_class"]
    return features | {
        "target/object_class_id": [float(each) for each in numbers],
        "frame/encoded": [image()],
    }


def coco_frame(numbers):
    corners = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.6, "ymax": 0.6}
    return {
        "image/encoded": [image(kind="JPEG")],
        "image/object/class/label": list(numbers),
        "image/object/class/text": [f"class {each}" for each in numbers],
        **{f"image/object/bbox/{corner}": [value] * len(numbers) for corner, value in corners.items()},
    }


def records(path, examples, *, indexed=False):
    """The checksums are not TensorFlow's, which taorun does not compute."""
    content, index = b"", ""
    for features in examples:
        entries = (
            _field(1, _field(1, key.encode()) + _field(2, _feature(values)))
            for key, values in features.items()
        )
        example = _field(1, b"".join(entries))
        index += f"{len(content)} {len(example) + 16}\n"
        content += struct.pack("<QI", len(example), 1) + example + b"\1\0\0\0"
    path = write(path, content)
    if indexed:
        write(path.with_name(f"idx-{path.name}"), index)


def _feature(values):
    if values and isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    if values and isinstance(values[0], int):
        return _field(3, _field(1, b"".join(map(_varint, values))))
    return _field(
        1, b"".join(_field(1, each if isinstance(each, bytes) else each.encode()) for each in values)
    )


def _field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number):
    return bytes([number & 127 | 128]) + _varint(number >> 7) if number > 127 else bytes([number])
