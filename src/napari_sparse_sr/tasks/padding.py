"""Taking padding that nobody declared for missing, and saying so."""

from dataclasses import replace

import numpy as np

from ..core.axes import has_alpha
from ..engine.job import is_masked
from ..engine.padding import Padding, masked_padding
from .request import Request


def hide_padding(
    request: Request, subject: str, classes: tuple[bool, ...] = ()
) -> tuple[Request, Padding]:
    """The request with its padding masked, and each channel's padding; empty if there is none.

    A note names the `subject`, such as "the guide". Padding is not sought where anything says which
    pixels are missing, nor in channels of `classes`.
    """
    image, axes, options = request.image, request.axes, request.options
    calibration = image.calibration
    alpha = axes.colour is not None and has_alpha(image.shape[axes.colour])
    declared = options.nodata is not None or calibration.nodata is not None or calibration.masked
    if declared or alpha or (classes and all(classes)) or is_masked(image.data):
        return request, ()
    found = request.survey.padding
    padding = tuple(None if classes and classes[at] else one for at, one in enumerate(found))
    if all(value is None for value in padding):
        return request, ()
    values = " and ".join(dict.fromkeys(f"{np.float64(v):g}" for v in padding if v is not None))
    request.notes.append(
        f"Regions of {values} in {subject} are taken for padding, and do not touch their "
        "neighbours. If they are data, turn nodata off."
    )
    masked = replace(image, data=masked_padding(image.data, axes, padding))
    return request.with_image(masked, axes), padding
