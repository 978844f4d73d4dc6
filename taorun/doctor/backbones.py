"""Tells a pretrained file's backbone by the names of its layers, without a framework."""

import pickletools
import re
import zipfile
from collections.abc import Collection
from typing import BinaryIO, NamedTuple

import pyfive

_LARGEST_PICKLE = 20 << 20

# A backbone, and layers that no backbone further down has all of. The deepest of a family comes first.
_SIGNS = {
    "resnet 101": ("block_3w_conv_1",),
    "resnet 50": ("block_3f_conv_3",),
    "resnet 34": ("block_3f_conv_1",),
    "resnet 18": ("conv1", "block_4b_conv_1"),
    "resnet 10": ("conv1", "block_4a_conv_1"),
    "vgg 19": ("block_5d_conv_1",),
    "vgg 16": ("block_5c_conv_1",),
    "cspdarknet 53": ("b1_partial_trans",),
    "cspdarknet 19": ("b2_partial_trans",),
    "darknet 53": ("b1_conv1_1",),
    "darknet 19": ("b1_conv1",),
    "cspdarknet_tiny": ("conv_0", "conv_1"),
    "mobilenet_v1": ("conv_dw_1",),
    "mobilenet_v2": ("block_1_depthwise",),
    "squeezenet": ("fire2_squeeze_conv",),
    "googlenet": ("inception_3a_1x1",),
    "efficientnet": ("stem_conv",),
}
_PYTORCH_SIGNS = {
    "resnet 152": ("layer3.35.conv3.weight",),
    "resnet 101": ("layer3.22.conv3.weight",),
    "resnet 50": ("layer3.5.conv3.weight",),
    "resnet 34": ("layer3.5.conv1.weight",),
    "resnet 18": ("layer1.0.conv1.weight", "layer4.1.conv2.weight"),
    "mit": ("patch_embed1.proj.weight", "patch_embed4.proj.weight"),
}
_OTHER_FAMILIES = ("convnext", "efficientvit", "fan", "faster_vit", "gc_vit", "swin", "vit")


class Backbone(NamedTuple):
    family: str
    depth: int | None = None

    def __str__(self) -> str:
        return f"{self.family} {self.depth}" if self.depth else self.family


def backbone_called(name: str, depth: int | None = None) -> Backbone | None:
    """The backbone that a spec means, as by "resnet" and 18, "resnet:18" or "resnet_18"."""
    families = {each.split()[0] for each in (*_SIGNS, *_PYTORCH_SIGNS, *_OTHER_FAMILIES)}
    if not (family := max(filter(name.startswith, families), key=len, default=None)):
        return None
    digits = re.fullmatch(r"[ _:]?(\d{2,3})", name.removeprefix(family))
    return Backbone(family, int(digits[1]) if digits else depth)


def keras_layers(file: BinaryIO) -> set[str]:
    """The names in an HDF5 file of a model, or of its weights alone."""
    root = pyfive.File(file)
    return set(root.get("model_weights", root))


def pytorch_layers(file: BinaryIO) -> set[str]:
    """The names in a checkpoint, without the blocks above the backbone. Nothing in it is run."""
    with zipfile.ZipFile(file) as archive:
        member = next(each for each in archive.infolist() if each.filename.endswith("/data.pkl"))
        with archive.open(member) as pickled:
            texts = [text for _, text, _ in pickletools.genops(pickled.read(_LARGEST_PICKLE))]
    found = (re.search(r"\b(layer\d|patch_embed\d)\..*", each) for each in texts if isinstance(each, str))
    return {each[0] for each in found if each}


def backbone_with(layers: Collection[str]) -> Backbone | None:
    for name, signs in (*_SIGNS.items(), *_PYTORCH_SIGNS.items()):
        if all(sign in layers for sign in signs):
            return backbone_called(name)
    return None
