"""Where a network's spec names its data, and how TAO reads it, from layouts.toml."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from taorun.files import read_toml
from taorun.tao.networks import Network

Format = Literal["kitti", "coco", "coco_records", "class_folders", "masks", "plates", "words", "tasks"]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that name one split. With `[*]`, each item of that list is a source."""

    images: str | None = None
    labels: str | None = None  # or masks
    records: str | None = None


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Format
    training: Settings = Settings()
    validation: Settings = Settings()
    loader: str = ""  # which of TAO's loaders of that format; the format's module lists them


def layout_of(network: Network) -> Layout | None:
    return _layouts()[network.layout] if network.layout else None


@cache
def _layouts() -> dict[str, Layout]:
    return msgspec.convert(read_toml(Path(__file__).with_suffix(".toml")), dict[str, Layout])
