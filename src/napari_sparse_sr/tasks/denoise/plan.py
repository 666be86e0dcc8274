"""Choosing the model that removes noise and does not enlarge."""

from dataclasses import replace

import numpy as np

from ...core.work import Work
from ...engine.job import Job
from ...imaging.optics import Optics
from ...io.model_file import DENOISER, built_in
from ...methods.model import Model
from ...training.on_demand import fitted
from ..enlarge.job import LateralJob
from ..noise import noise_correlation, noise_for
from ..request import Request

_DIM = 0.2  # photon noise of this share of an image's standard deviation gets its own denoiser
_SOFT = 1.25  # the spectrum's fall from which that denoiser would smooth a scene's texture away


def denoising_model(request: Request, channel: int, work: Work) -> Model:
    """The built-in denoiser, or one that is fitted for dim photon counts or for a scan's noise."""
    method, alone = DENOISER[0], request.whole_scale == 1
    photons = (
        alone and request.survey.spectrum(channel).fall() < _SOFT and _is_dim(request, channel)
    )
    correlation = noise_correlation(request, channel)
    asked = request.options.method if alone else None
    if asked == "anr-cascade":
        method = asked
    elif asked not in (None, method):
        request.notes.append(f"{asked} cannot remove noise, so {method} does.")
    if method == DENOISER[0] and not (any(correlation) or photons):
        return built_in(*DENOISER)
    return fitted(method, 1, Optics(noise_correlation=correlation), work, photons)


def _is_dim(request: Request, channel: int) -> bool:
    """Whether the channel's noise is strong, and mostly that of counting photons."""
    if request.options.noise != "auto" or not (noise := request.survey.usual_noise(channel)).gain:
        return False
    tiles = request.survey.tiles(channel)
    if not (values := tiles[np.isfinite(tiles)] / noise.sigma).size:
        return False
    mean, spread = float(values.mean()) * noise.sigma, float(values.std()) * noise.sigma
    return noise.at(mean + spread) > 1.7 * noise.sigma and noise.at(mean) > _DIM * spread


def denoised_image(request: Request, factor: float) -> Job:
    """The image as floats, with the built-in denoiser told `factor` times its measured noise."""
    model = built_in(*DENOISER)
    noise = replace(noise_for(request, 0, model), factors=(factor, factor))
    return LateralJob.of(request, request.image.data, model, noise, request.between)
