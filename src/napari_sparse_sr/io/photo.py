"""PNG, JPEG and BMP."""

import json
import math
import warnings
from pathlib import Path

import numpy as np

from ..core.calibration import Calibration, Output
from ..core.image import Image

_PNG_BYTES = 2**30  # a PNG is put together in memory


def _picture(data: np.ndarray) -> Image:
    return Image(data, Calibration.plain("YXS"[: data.ndim]))


def read_png(path: Path) -> Image:
    """At full depth, with a palette and its transparency expanded."""
    import imagecodecs

    return _picture(imagecodecs.png_decode(path.read_bytes()))


def read_photo(path: Path) -> Image:
    """Upright by its EXIF tag, as 8-bit grey, RGB or RGBA."""
    import PIL.Image
    from PIL import ImageOps

    with PIL.Image.open(path) as image:
        mode = "L" if image.mode in ("1", "L") else "RGBA" if image.has_transparency_data else "RGB"
        return _picture(np.asarray(ImageOps.exif_transpose(image).convert(mode)))


def check_png(output: Output) -> None:
    """Refuse what PNG cannot hold."""
    calibration = output.calibration
    colours = [channel.held_by("geotiff").get("colour") for channel in calibration.channels]
    in_colour = colours in (["red", "green", "blue"], ["red", "green", "blue", "alpha"])
    planes = math.prod(
        n
        for name, n in zip(calibration.names, output.shape, strict=True)
        if name not in "YXS" + "C" * in_colour
    )
    if output.dtype.kind != "u" or output.dtype.itemsize > 2:
        raise ValueError(f"PNG cannot hold {output.dtype.name} pixels. Write a .tif.")
    if planes > 1:
        raise ValueError(f"PNG cannot hold {planes} planes or bands. Write a .tif.")
    if math.prod(output.shape) * output.dtype.itemsize > _PNG_BYTES:
        raise ValueError("PNG is written only up to 1 GB. Write a .tif.")


def write_png(path: Path, output: Output) -> None:
    """Write 8 or 16 bits, with the record as text."""
    import rasterio

    from .geotiff import as_bands

    pixels = np.empty(output.shape, output.dtype.newbyteorder("="))
    for index, block in output.blocks(output.block(Y=768, X=768)):
        pixels[index] = ~block if output.calibration.inverted else block
    bands = as_bands(pixels, output.calibration.names)
    count, height, width = bands.shape
    with warnings.catch_warnings(), rasterio.Env(GDAL_PAM_ENABLED=False):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        options = {"nodata": output.calibration.nodata, "write_metadata_as_text": True, "zlevel": 3}
        with rasterio.open(
            path, "w", "PNG", width, height, count, dtype=bands.dtype, **options
        ) as file:
            file.update_tags(SPARSE_SR=json.dumps(output.record))
            file.write(bands)
