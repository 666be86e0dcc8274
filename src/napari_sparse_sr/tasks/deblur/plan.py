"""Checking a stated blur against the image, and choosing the model that undoes it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ...core.work import Work
from ...imaging.optics import Optics
from ...measure.spectrum import needs_large_tiles
from ...measure.survey import Survey
from ...methods import DEFAULT_METHOD
from ...methods.model import Model
from ...training.on_demand import fitted
from ..request import Request
from .strided import strided

_WIDEST = 1.3  # a blur of this many pixels or more is undone on binned pixels
_MOST_STRIDE = 5
_RINGED = 0.85  # an Airy pattern's middle frequencies fall as a Gaussian's this much narrower


def check_blurs(request: Request, channels: Sequence[int]) -> None:
    """Refuse a blur that a channel's spectrum rules out, and note one that will not be undone."""
    for channel in channels:
        optics = request.optics_at(channel, request.whole_scale)
        if optics.is_sharp:
            if optics.psf_sigma:
                request.notes.append(
                    "A blur of a quarter of a pixel or less leaves nothing to undo."
                )
            continue
        _check_bound(request, channel, optics)
        if request.options.conserve:
            request.notes.append(
                "conserve keeps each input pixel's value, and so most of its blur."
            )


def _check_bound(request: Request, channel: int, optics: Optics) -> None:
    share = 1 if optics.psf is None and optics.psf_shape == "gaussian" else _RINGED
    bound = blur_bound(request.survey, channel, optics.width * share) / share
    if bound >= optics.width:
        return
    subject = "the image"
    if request.channel_count > 1:
        subject = f"channel {request.channel_names[channel] or channel}"
    raise ValueError(
        f"A blur of sigma {optics.width:.2f} pixels is more than {subject} has: its spectrum "
        f"allows at most {math.floor(bound * 100) / 100:.2f}, and the true blur is usually "
        "about two thirds of that. State a smaller one, or measure it with Optics.from_spots."
    )


def blur_bound(survey: Survey, channel: int, width: float) -> float:
    """The widest blur that a channel's spectrum allows, read in tiles that suit a stated `width`.

    A bound below that width must hold in the tiles that suit it too, so that it can be stated.
    """
    bound = survey.spectrum(channel, needs_large_tiles(width)).blur_bound()
    return min(bound, survey.spectrum(channel, needs_large_tiles(min(bound, width))).blur_bound())


def deblurring_model(request: Request, channel: int, work: Work) -> Model:
    """The model that is fitted for a channel's blur, at the request's whole scale."""
    method, scale = request.options.method or DEFAULT_METHOD, request.whole_scale
    optics = request.optics_at(channel, scale)
    if (stride := min(int(optics.width / _WIDEST) + 1, _MOST_STRIDE)) == 1:
        return fitted(method, scale, optics, work)
    if optics.sampling != "area" or any(optics.noise_correlation):
        request.notes.append(
            "So wide a blur is undone on binned pixels, with no use for sampling or "
            "noise_correlation."
        )
    narrow = replace(optics.widened(1 / stride), noise_correlation=(0, 0), sampling="area")
    return strided(fitted(method, stride, narrow, work), scale)
