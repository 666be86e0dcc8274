"""Opening whatever `guide=` is given."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.axes import Axes
from ..core.image import Image
from ..io.bands import named
from ..io.formats import stem
from ..io.images import read_image
from ..tasks.options import Options
from ..tasks.request import Request
from .inputs import as_image, roles


def with_bands(image: Image, axes: Axes) -> tuple[Image, Axes]:
    """The image with a file's bands named, and its axes with an unnamed stack taken for bands."""
    return named(image, stem(image.files[0])) if image.files else image, _with_channel(image, axes)


def _with_channel(image: Image, axes: Axes) -> Axes:
    """The axes, with a stack that has no name taken for bands if nothing else is."""
    names = image.calibration.names
    unnamed = [axis for axis, name in enumerate(names) if name == "Q" and axis not in axes]
    if axes.channel is None and axes.colour is None and unnamed:
        return axes._replace(channel=unnamed[-1])
    return axes


def open_guides(request: Request) -> tuple[tuple[Image, Axes], ...]:
    """Each of the guide's images, with its axes."""
    given = request.options.guide
    if not (listed := list(given) if isinstance(given, list | tuple) else [given]):
        raise ValueError("The guide is an empty list. Give one or more sharper bands.")
    return tuple(_open(one, request) for one in listed)


def _open(guide: Any, request: Request) -> tuple[Image, Axes]:
    """A plain array has its bands first, or last if that is its shortest axis, or as the image."""
    options = request.options
    if isinstance(guide, str | os.PathLike):
        guide = read_image(Path(guide))
    shape = [] if isinstance(guide, Image) else list(getattr(guide, "shape", ()))
    alike = Options()
    if len(shape) == 3 and options.axes is None and shape[-1] < min(shape[:2]):
        is_picture = options.rgb and shape[-1] in (3, 4)
        alike = Options(rgb=True) if is_picture else Options(channel_axis=-1)
    elif len(shape) == len(request.image.shape) and (len(shape) != 3 or options.axes):
        alike = Options(rgb=options.rgb, channel_axis=options.channel_axis, axes=options.axes)
    try:
        image = as_image(guide, alike)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The guide cannot be used. {error}") from error
    if image.calibration.nodata is None:
        image = replace(image, calibration=replace(image.calibration, nodata=options.fill_value))
    return image, _with_channel(image, roles(image, alike))
