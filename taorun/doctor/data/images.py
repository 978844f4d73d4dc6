"""What an image's header tells, and which values a mask holds."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image

from taorun.doctor.job_files import UnreadableError

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "PPM", "WEBP")  # others may start a program to be read
_LAST_BYTES = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_MOST_COLOURS = 1 << 16
Colour = tuple[int, ...]


class CutShortError(UnreadableError):
    """An image that begins well, and cannot be decoded to its end."""


def image_size(file: BinaryIO, name: str) -> tuple[int, int]:
    """An image's size. It is decoded only where it does not end as its format should."""
    with _opened(file, name) as image:
        ending = _LAST_BYTES.get(image.format or "", b"")
        file.seek(-len(ending), os.SEEK_END)
        if not ending or file.read() != ending:
            try:
                image.load()
            except OSError:
                raise CutShortError(name, "is cut short") from None
        return image.size


def mask_colours(file: BinaryIO, name: str, mode: str) -> set[Colour]:
    """The colours of a mask, once it is converted to one of Pillow's modes. "" leaves it as it is."""
    with _opened(file, name) as mask:
        counts = (mask.convert(mode) if mode else mask).getcolors(_MOST_COLOURS)
    if counts is None:
        raise UnreadableError(name, "has too many colours for a mask")
    return {colour if isinstance(colour, tuple) else (int(colour),) for _, colour in counts}


@contextmanager
def _opened(file: BinaryIO, name: str) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnreadableError(name, "has more pixels than Pillow will open") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise UnreadableError(name, "is damaged, or no image") from None
