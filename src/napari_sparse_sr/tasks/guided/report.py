"""Telling the user how much of each band a guide explains, and what was done to line them up."""

import math
import statistics
from collections.abc import Sequence

from ...core.calibration import RGB
from ..request import Request
from .equations import GuidedModel
from .learning.dates import BandSettings


def report(
    request: Request, each_band: Sequence[BandSettings], models: Sequence[GuidedModel]
) -> list[str]:
    """The lines for the user, from the model of each date."""

    def when(count: int) -> str:
        return f" on {count} of {len(models)} dates" if count < len(models) else ""

    shares, unrelated, moved = [], [], []
    for at, name in enumerate(_band_names(request)):
        related = [one for model in models if (one := model.relations[at])]
        if related:
            shares.append(f"{statistics.median(one.explained for one in related):.0%} of {name}")
        if each_band[at].guided and len(related) < len(models):
            unrelated.append(name + when(len(models) - len(related)))
        if shifts := [one.shift for one in related if one.moved]:
            down, across = max(shifts, key=lambda shift: math.hypot(*shift))
            most = "up to " if shifts[1:] else ""
            moved.append(f"{name} by {most}({down:.2f}, {across:.2f}){when(len(shifts))}")
    denoised = sum(bool(model.denoising) for model in models)
    lines = (
        ("Of the finest detail, the guide explains {}.", shares),
        (
            "The guide explains nothing of {}, which is enlarged without it. If the two lie over "
            "2.5 of the band's pixels apart, line them up first.",
            unrelated,
        ),
        ("To line up with the guide, bands are moved down and right, in their pixels: {}.", moved),
        ("The guide is noisy{}, so its detail is denoised.", [when(denoised)] if denoised else []),
    )
    return [line.format(", ".join(parts)) for line, parts in lines if parts]


def _band_names(request: Request) -> list[str]:
    """A name for each colour of each channel."""
    names = [name or f"band {at}" for at, name in enumerate(request.channel_names)]
    if request.axes.colour is None:
        return names
    count = request.image.shape[request.axes.colour]
    colours = (*RGB, "alpha")[:count] if count > 2 else ("grey", "alpha")[:count]
    return [f"{name} {one}" if len(names) > 1 else one for name in names for one in colours]
