"""The lists of images that training and scoring take."""

from collections.abc import Iterator
from typing import Any

from ..core.image import Image
from ..tasks.options import Options
from ..training.reading import TrainingImage
from .inputs import as_image, roles


def as_images(images: Any, options: Options) -> list[Image]:
    """A list of images, or one image, as a list of `Image`s."""
    found = []
    for image in images if isinstance(images, list | tuple | Iterator) else [images]:
        grey = options.rgb and len(getattr(image, "shape", ())) == 2  # among pictures
        found.append(as_image(image, Options(nodata=options.nodata) if grey else options))
        if found[-1].dtype.kind == "b":
            raise ValueError("An image is boolean, a mask and not intensities. Leave it out.")
    if not found:
        raise ValueError("There are no images. Give a list of one or more.")
    return found


def as_source(image: Image, options: Options) -> TrainingImage:
    """An image's pixels, with the roles that the options give its axes."""
    axes = roles(image) if len(image.shape) == 2 and options.rgb else roles(image, options)
    return TrainingImage(image.data, axes, image.calibration.nodata)


def read_sources(images: Any, options: Options) -> list[TrainingImage]:
    """A list of images, or one image, ready to be sampled."""
    return [as_source(image, options) for image in as_images(images, options)]


def paired_sources(
    lows: Any, fines: Any, scale: int, options: Options
) -> tuple[list[TrainingImage], list[TrainingImage]]:
    """Real recordings and their sharper partners, whose counts and shapes agree."""
    from ..training.pairs import check_pairs, nested

    coarse, sharp = as_images(lows, options), as_images(fines, options)
    if len(coarse) != len(sharp):
        raise ValueError(
            f"There are {len(coarse)} low- and {len(sharp)} high-resolution images. "
            "Give them in pairs."
        )
    pairs = [
        nested(low, as_source(low, options).axes, fine, as_source(fine, options).axes, scale)
        for low, fine in zip(coarse, sharp, strict=True)
    ]
    sides = [[as_source(image, options) for image in side] for side in zip(*pairs, strict=True)]
    check_pairs(sides[0], sides[1], scale)
    return sides[0], sides[1]
