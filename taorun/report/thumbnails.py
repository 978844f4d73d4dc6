"""Small copies of a data set's images, for a page that holds them itself."""

import base64
import io
from collections.abc import Sequence

from PIL import Image, ImageColor

from taorun.survey import Sample

_SIDE = 560


def thumbnail(sample: Sample, colours: Sequence[str]) -> str | None:
    """A `data:` URL of the image, tinted by its mask if it has one. None where it cannot be decoded."""
    try:
        with Image.open(
            io.BytesIO(sample.image) if isinstance(sample.image, bytes) else sample.image
        ) as image:
            image.thumbnail((_SIDE, _SIDE))
            small = _to_rgb(image)
        if sample.mask:
            _tint(small, sample.mask, colours)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    small.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _to_rgb(image: Image.Image) -> Image.Image:
    has_16_bits = image.mode.startswith("I")
    return (image.convert("I").point(lambda value: value * (1 / 256)) if has_16_bits else image).convert(
        "RGB"
    )


def _tint(image: Image.Image, mask_file: str, colours: Sequence[str]) -> None:
    """Gives each value of the mask a colour, but 0."""
    with Image.open(mask_file) as mask:
        values = mask.resize(image.size, Image.Resampling.NEAREST).convert("L")
    opacity = values.point(lambda value: 130 if value else 0)
    values.putpalette(
        [part for value in range(256) for part in ImageColor.getrgb(colours[value % len(colours)])]
    )
    image.paste(values.convert("RGB"), mask=opacity)
