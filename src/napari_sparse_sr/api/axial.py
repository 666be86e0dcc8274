"""The job that enlarges z, and the models that it learns from the stack."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.axes import Axes, whole
from ..core.grid import Grid
from ..core.image import Image
from ..core.work import Work
from ..engine.arrange import ByChannel
from ..engine.depth import Depth
from ..engine.encoding import Encoding
from ..engine.job import Job, grid_of
from ..engine.levels import NoiseLevels
from ..engine.planes import Planes
from ..engine.survey import Survey
from ..engine.tile import Recipe
from ..imaging.noise import Noise
from ..imaging.optics import Optics
from ..io.model_cache import cached
from ..io.model_file import StoredModel
from ..methods import find_method
from ..methods.model import Model, Report
from ..training import lateral, on_demand, slices
from ..training.examples import Plane
from ..training.planes import contrast, hold_out, in_image_units, in_one_unit, valid_pixels
from ..training.sampling import Source
from ..training.scoring import score, simulate
from . import checks
from .axial_checks import check_depth_method, depth_method
from .inputs import roles
from .lateral import stated_noise
from .options import Options
from .request import Request
from .scales import stack_axis

#: What a model for z changes in its method's parameters. Fewer steps suit fewer pixels.
_PARAMETERS = {"reach": 2, "blend": 0.1, "codes": 16}
_STEPS, _PIXELS_A_STEP = (600, 2600), 150
_LEFT_BY_DENOISING = 0.3  # of the noise; an inverse that expects none would amplify what is left


@dataclass(frozen=True, eq=False)
class _Stack:
    """One channel of a stack."""

    image: Image
    axes: Axes
    depth: int
    channel: int
    work: Work
    stated: Noise | None = None
    left: float = 1.0  # the share of the noise that an earlier job leaves

    @property
    def source(self) -> Source:
        return Source(self.image.data, self.axes, self.image.calibration.nodata)

    @cached_property
    def _volumes(self) -> np.ndarray:
        return slices.sample_volumes(self.source, self.depth, self.channel, self.work)

    @cached_property
    def noise_shares(self) -> tuple[float, float]:
        """How much of the noise that is read in its slices is noise, and reaches the model."""
        floor, rise = slices.independent_shares(self._volumes) if self.stated is None else (1, 1)
        return floor * self.left, rise * self.left

    def sampled(self, optics: Optics, factor: int) -> Optics:
        """Only what a model for z depends on, with the slices' sampling settled."""
        sampling, channels = optics.axial_sampling, self.image.channels
        if sampling is None and (optics.axial_sigma or optics.sampling != "area"):
            sampling = "point" if optics.sampling == "point" else "area"
        if sampling is None and channels[min(self.channel, len(channels) - 1)].emission:
            sampling = "point"  # a light microscope
        sampling = sampling or slices.likely_sampling(self._volumes, factor)  # type: ignore[assignment]
        return Optics(axial_sigma=optics.axial_sigma, axial_sampling=sampling)

    def stride(self, factor: int) -> int:
        """How many rows of a plane stand for one slice, once z is enlarged by `factor`."""
        return slices.row_stride(self._volumes, factor)

    def examples(
        self, source: Source, factor: int, budget: float, known: Noise | None
    ) -> list[tuple[Plane, Noise]]:
        """Lateral planes of `source`, which is the stack or made from it, with their noise."""
        planes = lateral.lateral_planes(source, self.channel, budget, self.work)
        return [
            (plane, lateral.plane_noise(plane, known).reduced(*self.noise_shares))
            for plane in lateral.worth_learning(planes, factor)
        ]


def axial_job(request: Request, source: Any, encoding: Encoding, classes: Sequence[bool]) -> Job:
    """`source`, which is the image or its enlarged planes, enlarged along z by a whole factor."""
    axes, depth, options, data = (
        request.axes,
        request.depth_axis,
        request.options,
        request.image.data,
    )
    assert depth is not None
    factor, stated = math.ceil(request.factors[depth]), stated_noise(request)
    levels = NoiseLevels.stated(stated) if stated else request.survey.noise_levels()
    sampled = stated is None or not checks.is_lazy(data)
    gain = request.survey.gain if sampled and data.dtype == np.float64 else 1.0
    denoised = isinstance(source, Job) and source.encoding.denoised
    left = _LEFT_BY_DENOISING if denoised else 1.0
    factors = tuple(factor if axis == depth else 1 for axis in range(len(data.shape)))
    used, jobs = [at for at, found in enumerate(classes) if not found], {}
    for count, channel in enumerate(used):
        work = request.work.part(count / len(used), (count + 1) / len(used))
        usual = _usual_noise(levels, channel, axes)
        stack = _Stack(request.image, axes, depth, channel, work, usual if stated else None, left)
        model = request.depth_model or _learned(request, stack, source, factor, usual)
        denoise = bool(model.optics.axial_sigma) if options.denoise is None else options.denoise
        own = encoding._replace(denoised=denoise or denoised)
        floats, plane = own.as_floats(request.precise), axes.box(whole(source.shape))
        jobs[channel] = Depth(
            sources=(source, request.survey.probe) if levels.windows else (source,),
            grid=grid_of(source).split(factors),
            axes=axes,
            encoding=own,
            depth=depth,
            model=model,
            recipe=Recipe(
                plane,
                levels,
                floats,
                request.precise,
                denoise,
                options.conserve,
                options.tile,
                gain,
            ),
            noise_shares=stack.noise_shares,
        )
    return ByChannel.of([jobs.get(at, jobs[used[0]]) for at in range(len(classes))], axes.channel)


def _usual_noise(levels: NoiseLevels, channel: int, axes: Axes) -> Noise:
    return levels.of(None, axes, None, channel, (1, 1, 1))[0, 0, 0]


def _learned(request: Request, stack: _Stack, source: Any, factor: int, usual: Noise) -> Model:
    """The model that one channel teaches, from the cache if it has been learned before."""
    enlarged = request.whole_scale
    beyond = max(round(factor / enlarged), 1)  # how much more z grows than the planes
    optics = stack.sampled(request.optics[stack.channel], beyond)
    # Planes that were enlarged or denoised no longer show their noise.
    known = usual if isinstance(source, Job) else stack.stated
    planes = stack.source._replace(data=source)
    examples = stack.examples(planes, factor, lateral.BUDGET, known)
    method = depth_method(request)
    order, held = _order(examples, factor, [optics], method, {}, 0)
    order = replace(order, stride=stack.stride(beyond), enlarged=enlarged)
    return cached(order.key, partial(_fit, order, held, stack.work), stack.work)


def train_depth(
    images: Sequence[Image],
    options: Options,
    factor: int,
    instruments: Sequence[Optics],
    parameters: Mapping[str, Any],
    seed: int,
    work: Work,
) -> StoredModel:
    """One model from all the channels of several stacks."""
    method, first, stacks = check_depth_method(options.method), instruments[0], []
    find_method(method).parameters.of(dict(parameters))
    if not all(one.is_sharp for one in instruments):
        raise ValueError("A model for z undoes no lateral blur. Give only axial_sigma in optics.")
    stated = None
    if first.noise is not None or first.shot_noise:
        stated = Noise(max(first.noise or 0, first.shot_noise / 2), first.shot_noise)
    for image in images:
        axes = roles(image, options)
        depth, count = (
            stack_axis(image, axes),
            1 if axes.channel is None else image.shape[axes.channel],
        )
        stacks += [_Stack(image, axes, depth, channel, work, stated) for channel in range(count)]
    stacks = stacks[:: -(-len(stacks) // 48)]
    budget = lateral.BUDGET / len(stacks)
    examples = [one for s in stacks for one in s.examples(s.source, factor, budget, stated)]
    if not examples:
        raise ValueError(
            "Too few valid pixels to train. Give larger stacks that are not flat or missing."
        )
    optics = [stacks[0].sampled(one, factor) for one in instruments]
    order, held = _order(examples, factor, optics, method, parameters, seed)
    return _fit(replace(order, stride=stacks[0].stride(factor)), held, work)


def _order(
    examples: list[tuple[Plane, Noise]],
    factor: int,
    optics: list[Optics],
    method: str,
    parameters: Mapping[str, Any],
    seed: int,
) -> tuple[lateral.DepthOrder, list[Plane]]:
    """What to learn, and the strips that are held out to score it on."""
    planes, held = in_one_unit([[plane] for plane, _ in examples]), list[Plane]()
    if planes and min(min(plane.fine.shape) for plane in planes) >= 6 * factor:
        planes, held = hold_out(planes, factor, fewest=0)
    steps = np.clip(valid_pixels(planes) / _PIXELS_A_STEP, *_STEPS) * on_demand.EFFORT
    chosen = find_method(method).parameters.of(
        {**_PARAMETERS, "steps": math.ceil(steps), **parameters}
    )
    noises = [noise for _, noise in examples]
    return lateral.DepthOrder(planes, noises, factor, optics, method, chosen, seed), held


def _fit(order: lateral.DepthOrder, held: Sequence[Plane], work: Work) -> StoredModel:
    work.report(0, "Learning from the lateral planes")
    arrays, unit = order.fit(work.part(0, 0.97)), contrast(order.planes) if order.planes else 1.0
    model = StoredModel(
        order.method, (order.factor, 1), order.parameters, order.optics[0], unit, arrays
    )
    # Scoring records planes that have the stack's noise, and adds back what that averages away.
    noise = float(np.median([one.at(0) for one in order.noises])) * unit if order.noises else 0
    lost = max(1 - float(np.square(model.recorder.weights).sum()), 0)
    model = replace(model, optics=replace(model.optics, noise=noise * math.sqrt(lost)))
    rng, scores, options = np.random.default_rng(0), [], Options(noise=noise)  # type: ignore[arg-type]
    for truth, _ in map(in_image_units, held):
        if (low := simulate(truth, model, 1, rng)) is not None:
            scores.append(score(section_job(low, model, options), truth, work.quiet()))
    work.report(1, "Scoring")
    found = list(filter(None, scores))
    return replace(model, report=Report.of(found) if found else None)


def section_job(section: np.ndarray, model: Model, options: Options) -> Job:
    """The job that runs a model for z down the rows of one float64 plane, to score it."""
    axes, encoding, noise = Axes(0, 1), Encoding(section.dtype), options.noise
    if isinstance(noise, str):
        levels = Survey(section, axes, None).noise_levels()
    else:
        levels = NoiseLevels.stated([Noise(noise[0])])
    denoise = bool(model.optics.axial_sigma) if options.denoise is None else options.denoise
    recipe = Recipe(axes.box(whole(section.shape)), levels, encoding, True, denoise)
    grid = Grid.of(section.shape, model.factors)
    return Planes(
        sources=(section,), grid=grid, axes=axes, encoding=encoding, model=model, recipe=recipe
    )
