"""The decisions about noise that all tasks share: whether it goes, and what a model is told."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..core.axes import put
from ..imaging.noise import lagging_spectrum, reading_share
from ..imaging.optics import Optics
from ..measure.frames import frame_noise, independent_shares
from ..measure.levels import NO_NOISE, NoiseLevels
from ..measure.spectrum import needs_large_tiles
from ..methods.model import Model
from .options import Options
from .request import Request

_LEFT_BY_DENOISING = 0.3  # of the noise; an inverse along z would amplify it if told of none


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
    # A model for correlated noise has learned from the part of it at the highest frequencies.
    learned = model.optics.noise_correlation
    factor = reading_share(learned) ** 0.5
    if stated is not None:
        return replace(stated, factors=(factor, factor))
    # A model that only holds its detail back is safe with too high an estimate.
    aliased = model.enlarger.knows_noise and model.optics.is_sharp
    spectra = tuple(lagging_spectrum(learned) or one or None for one in request.stated_spectra)
    levels = survey.noise_levels(aliased, not model.removes_noise, spectra=spectra)
    factor *= _excess(request, channel, model.optics)
    return replace(levels, factors=(factor, factor))


def noise_to_remove(
    request: Request, channel: int, across: Sequence[int]
) -> tuple[NoiseLevels, dict[int, float]]:
    """The noise that the denoiser is told in a channel, and the axes whose planes can help it.

    Each of those comes with the correlation between the noise of adjacent planes.
    """
    if request.stated_noise is not None:
        return request.stated_noise, dict.fromkeys(across, 0.0)
    survey, spectra = request.survey, tuple(one or None for one in request.stated_spectra)
    read = ((axis, frame_noise(survey.volumes(axis, channel), spectra[channel])) for axis in across)
    found = {axis: one for axis, one in read if one is not None}
    if not found:
        return survey.thorough.noise_levels(True, spectra=spectra), {}
    # Whatever moves or changes only adds to the differences, so the least is the truest.
    best = min(found.values(), key=lambda one: one.shares)
    levels = survey.thorough.noise_levels(True, spectra=put(spectra, channel, best.spectrum))
    correlations = {axis: one.correlation for axis, one in found.items()}
    return replace(levels, factors=best.shares), correlations


def _excess(request: Request, channel: int, optics: Optics) -> float:
    """How much stronger than its estimate the noise is where undoing a blur amplifies it.

    It is rounded down to a power of 1.2.
    """
    if optics.width < 1 or any(optics.noise_correlation) or request.model is not None:
        return 1.0
    spectrum = request.survey.spectrum(channel, needs_large_tiles(optics.width))
    excess = spectrum.noise_excess(request.survey.usual_noise(channel), optics.width)
    return round(1.2 ** math.floor(math.log(min(excess, 1e3), 1.2)), 2)
