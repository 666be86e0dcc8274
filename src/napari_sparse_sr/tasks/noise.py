"""The decisions about noise that all tasks share: whether it goes, and what a model is told."""

import math
from dataclasses import replace

from ..imaging.noise import reading_share
from ..imaging.optics import Optics
from ..measure.levels import NO_NOISE, NoiseLevels
from ..measure.slices import independent_shares
from ..measure.spectrum import needs_large_tiles
from ..methods.model import Model
from .options import Options
from .request import Request

_LEFT_BY_DENOISING = 0.3  # of the noise; an inverse along z would amplify it if told of none
_STRIPED = 3.0  # the spectrum's fall from which its highest frequencies are scene, and not noise
_CORRELATION_STEP = 0.15  # between the correlations that have a model of their own


def removes_noise(options: Options, step: Model | Optics, real_pairs: bool = False) -> bool:
    """Whether a step removes noise: as the user says, or else if the step restores.

    The step is a model, or the optics that one is about to be learned for, perhaps from real pairs.
    """
    if options.denoise is not None:
        return options.denoise
    if isinstance(step, Model):
        return step.is_restoration and step.removes_noise
    return real_pairs or not step.is_sharp


def noise_for(
    request: Request, channel: int, model: Model | None = None, denoised: bool = False
) -> NoiseLevels:
    """The noise that a model is told in a channel, which is also what the record states.

    `model` is the one for planes, or `None` for the one that enlarges z. `denoised` says whether
    an earlier job has removed the noise.
    """
    stated, survey, depth = request.stated_noise, request.survey, request.depth_axis
    if model is None:
        floor, rise = 1.0, 1.0
        if stated is None and depth is not None:
            floor, rise = independent_shares(survey.volumes(depth, channel))
        left = _LEFT_BY_DENOISING if denoised else 1
        levels = survey.noise_levels() if stated is None else stated
        return replace(levels, factors=(floor * left, rise * left))
    if denoised:
        return NO_NOISE
    if stated is not None:
        # A model for correlated noise has learned from the part of it that the estimate reads.
        levels, factor = stated, reading_share(model.optics.noise_correlation) ** 0.5
    else:
        # A model that only holds its detail back is safe with too high an estimate.
        aliased = model.enlarger.knows_noise and model.optics.is_sharp
        levels = survey.noise_levels(aliased, cautious=not model.removes_noise)
        factor = _excess(request, channel, model.optics)
    return replace(levels, factors=(factor, factor))


def _excess(request: Request, channel: int, optics: Optics) -> float:
    """How much stronger than its estimate the noise is where undoing a blur amplifies it.

    It is rounded down to a power of 1.2.
    """
    if optics.width < 1 or any(optics.noise_correlation) or request.model is not None:
        return 1.0
    spectrum = request.survey.spectrum(channel, needs_large_tiles(optics.width))
    excess = spectrum.noise_excess(request.survey.usual_noise(channel), optics.width)
    return round(1.2 ** math.floor(math.log(min(excess, 1e3), 1.2)), 2)


def noise_correlation(request: Request, channel: int) -> tuple[float, float]:
    """The correlation of a channel's noise, down and across, that a model is fitted for.

    It is as stated, or else measured if the noise's level is. Stripes in a scene would pass for
    it, so it is believed only where noise fills the highest frequencies.
    """
    stated = request.optics[channel].noise_correlation
    if any(stated) or request.stated_noise is not None:
        return stated
    if (spectrum := request.survey.spectrum(channel)).fall() >= _STRIPED:
        return stated
    down, across = (
        round(int(share / _CORRELATION_STEP + 1 / 3) * _CORRELATION_STEP, 2)
        for share in spectrum.scan_correlation()
    )
    return down, across
