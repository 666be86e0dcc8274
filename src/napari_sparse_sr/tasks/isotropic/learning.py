"""Learning a model for z from the lateral planes of one stack, or of several."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.axes import Axes, put
from ...core.image import Image
from ...core.work import SERIAL, Work
from ...engine.job import Job
from ...imaging.noise import Noise
from ...imaging.optics import Optics
from ...io.model_file import StoredModel
from ...measure.levels import NoiseLevels
from ...measure.slices import likely_sampling, row_stride
from ...methods import find_method
from ...methods.model import Model, Report
from ...training import on_demand
from ...training.cache import cached
from ...training.examples import TrainingPlane
from ...training.planes import contrast, hold_out, in_image_units, in_one_unit, valid_pixels
from ...training.reading import TrainingImage
from ...training.scoring import score, simulate
from ..enlarge.job import LateralJob
from ..noise import noise_for
from ..options import Options
from ..request import Request
from ..scales import stack_axis
from .checks import check_depth_method, depth_method
from .examples import BUDGET, AxialFitting, lateral_planes, plane_noise, worth_learning

#: What a model for z changes in its method's parameters. Fewer steps suit fewer pixels.
_PARAMETERS = {"reach": 2, "blend": 0.1, "codes": 16}
_STEPS, _PIXELS_A_STEP = (600, 2600), 150
_MOST_CHANNELS = 48  # that one model learns from


def learned_model(
    request: Request, channel: int, source: Any, noise: NoiseLevels, work: Work
) -> Model:
    """The model that one channel of `source` teaches, from the cache if it was learned before.

    `source` is the request's image, or its planes after enlarging or denoising.
    """
    factor = _factor(request)
    beyond = max(round(factor / request.whole_scale), 1)  # how much more z grows than the planes
    optics = _slice_optics(request, channel, request.optics[channel], beyond)
    examples = _examples(request, channel, source, noise, BUDGET, work)
    fitting, held_out = _fitting(examples, factor, [optics], depth_method(request), {}, 0)
    fitting = replace(fitting, stride=row_stride(_volumes(request, channel), beyond))
    return cached(fitting.key, partial(_fit, fitting, held_out, work), work)


def train_axial(
    stacks: Sequence[tuple[Image, Axes]],
    factor: int,
    method: str,
    instruments: Sequence[Optics],
    parameters: Mapping[str, Any],
    seed: int,
    work: Work,
) -> StoredModel:
    """One model from all the channels of several stacks."""
    find_method(check_depth_method(method)).parameters.of(parameters)
    if not all(one.is_sharp for one in instruments):
        raise ValueError("A model for z undoes no lateral blur. Give only axial_sigma in optics.")
    channels = []
    for image, axes in stacks:
        request = Request.of(image, axes, Options(1, optics=instruments[0]), work)
        request = replace(request, factors=put(request.factors, stack_axis(image, axes), factor))
        channels += [(request, channel) for channel in range(request.channel_count)]
    channels = channels[:: -(-len(channels) // _MOST_CHANNELS)]
    examples, budget = [], BUDGET / len(channels)
    for request, channel in channels:
        noise = noise_for(request, channel)
        examples += _examples(request, channel, request.image.data, noise, budget, work)
    if not examples:
        raise ValueError(
            "Too few valid pixels to train. Give larger stacks that are not flat or missing."
        )
    optics = [_slice_optics(*channels[0], one, factor) for one in instruments]
    fitting, held_out = _fitting(examples, factor, optics, method, parameters, seed)
    return _fit(replace(fitting, stride=row_stride(_volumes(*channels[0]), factor)), held_out, work)


def _factor(request: Request) -> int:
    assert request.depth_axis is not None
    return math.ceil(request.factors[request.depth_axis])


def _volumes(request: Request, channel: int) -> np.ndarray:
    assert request.depth_axis is not None
    return request.survey.volumes(request.depth_axis, channel)


def _slice_optics(request: Request, channel: int, optics: Optics, factor: int) -> Optics:
    """The part of the optics that a model for z depends on, with the slices' sampling decided."""
    sampling, channels = optics.axial_sampling, request.image.channels
    if sampling is None and (optics.axial_sigma or optics.sampling != "area"):
        sampling = "point" if optics.sampling == "point" else "area"
    if sampling is None and channels[min(channel, len(channels) - 1)].emission:
        sampling = "point"  # a light microscope
    sampling = sampling or likely_sampling(_volumes(request, channel), factor)
    return Optics(axial_sigma=optics.axial_sigma, axial_sampling=sampling)


def _examples(
    request: Request, channel: int, source: Any, noise: NoiseLevels, budget: float, work: Work
) -> list[tuple[TrainingPlane, Noise]]:
    """Lateral planes of one channel of `source`, each with the noise that the model is told."""
    # Planes that were enlarged or denoised no longer show their noise.
    known = isinstance(source, Job) or request.stated_noise is not None
    usual = noise.usual(channel) if known else None
    planes = lateral_planes(
        TrainingImage(source, request.axes, request.nodata), channel, budget, work
    )
    return [
        (plane, plane_noise(plane, usual).times(*noise.factors))
        for plane in worth_learning(planes, _factor(request))
    ]


def _fitting(
    examples: list[tuple[TrainingPlane, Noise]],
    factor: int,
    optics: list[Optics],
    method: str,
    parameters: Mapping[str, Any],
    seed: int,
) -> tuple[AxialFitting, list[TrainingPlane]]:
    """What to learn, and the strips that are held out to score it on."""
    planes, held_out = in_one_unit([[plane] for plane, _ in examples]), list[TrainingPlane]()
    if planes and min(min(plane.fine.shape) for plane in planes) >= 6 * factor:
        planes, held_out = hold_out(planes, factor, fewest=0)
    steps = np.clip(valid_pixels(planes) / _PIXELS_A_STEP, *_STEPS) * on_demand.EFFORT
    chosen = find_method(method).parameters.of(
        {**_PARAMETERS, "steps": math.ceil(steps), **parameters}
    )
    noises = [noise for _, noise in examples]
    return AxialFitting(planes, noises, factor, optics, method, chosen, seed), held_out


def _fit(fitting: AxialFitting, held_out: Sequence[TrainingPlane], work: Work) -> StoredModel:
    work.report(0, "Learning from the lateral planes")
    arrays = fitting.fit(work.part(0, 0.97))
    unit = contrast(fitting.planes) if fitting.planes else 1.0
    model = StoredModel(
        fitting.method, (fitting.factor, 1), fitting.parameters, fitting.optics[0], unit, arrays
    )
    # Scoring records planes that have the stack's noise, and adds back what that averages away.
    noise = float(np.median([one.at(0) for one in fitting.noises])) * unit if fitting.noises else 0
    lost = max(1 - float(np.square(model.recorder.weights).sum()), 0)
    model = replace(model, optics=replace(model.optics, noise=noise * math.sqrt(lost)))
    rng, scores, options = np.random.default_rng(0), [], Options(noise=(noise,))
    for truth, _ in map(in_image_units, held_out):
        if (low := simulate(truth, model, 1, rng)) is not None:
            scores.append(score(section_job(low, model, options), truth, work.quiet()))
    work.report(1, "Scoring")
    found = list(filter(None, scores))
    return replace(model, report=Report.of(found) if found else None)


def section_job(section: np.ndarray, model: Model, options: Options) -> Job:
    """The job that runs a model for z down the rows of one float64 plane, to score it."""
    request = Request.of_plane(section, replace(options, scale=1), SERIAL)
    return LateralJob.of(request, section, model, noise_for(request, 0), request.encoding)
