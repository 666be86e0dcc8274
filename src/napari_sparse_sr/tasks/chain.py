"""Joining the tasks that a request asks for into one job.

The order is: hide padding; remove noise; enlarge planes, undoing any blur; enlarge z; average down
to a scale that is not whole; crop. With a guide, that chain is what the guided job falls back on.
"""

from dataclasses import replace
from typing import NamedTuple

from ..core.grid import Grid
from ..core.work import Work
from ..engine.arrange import ByChannel, Crop, Repeat
from ..engine.encoding import Encoding
from ..engine.job import Job
from ..engine.padding import Unmasked
from ..engine.remap import Remap, unchanged
from ..measure.levels import NO_NOISE, NoiseLevels
from ..methods import DEFAULT_METHOD
from ..methods.model import Model
from .classes import class_channels, tagged
from .deblur.plan import check_blurs, deblurring_model
from .denoise.plan import denoise_job
from .enlarge.job import LateralJob
from .enlarge.plan import enlarging_model, given_model
from .isotropic.checks import check_depth
from .noise import noise_for, removes_noise
from .options import Options
from .padding import hide_padding
from .request import Request


def plan(request: Request) -> Job:
    """The request's job, with its calibration and notes. All models are fitted here."""
    region, classes = request.region, class_channels(request)
    request, padding = hide_padding(request, "the image", classes)
    if request.guides:
        from .guided.plan import guided_job

        job = guided_job(request, classes, padding, _unguided_job)
    else:
        job = Unmasked.over(_unguided_job(request, classes), padding)
    calibration = job.calibration or tagged(request.image, classes).on(job.grid)
    if job.dtype.kind == "f" and calibration.bits is not None:
        calibration = replace(calibration, bits=None)
    job = replace(job, calibration=calibration, notes=tuple(dict.fromkeys(request.notes)))
    return job if request.options.region is None else Crop.covering(job, region)


def _unguided_job(request: Request, classes: tuple[bool, ...]) -> Job:
    """The whole image enlarged by `request.factors`, with the class channels repeated."""
    image, axes, encoding = request.image, request.axes, request.encoding
    grid = Grid.of(image.shape, request.factors)
    channels = [at for at, one in enumerate(classes) if not one]
    if not channels and request.options.dtype is None:
        encoding = encoding._replace(dtype=image.dtype)
    repeated = Repeat(sources=(image.data,), grid=grid, axes=axes, encoding=encoding)
    enlarged = _intensity_job(request, grid, channels) if channels else repeated
    return ByChannel.of([repeated if one else enlarged for one in classes], axes.channel)


def _intensity_job(request: Request, grid: Grid, channels: list[int]) -> Job:
    """Planes by the next whole scale, then z by its own, then down to the scales asked for."""
    factors = request.factors
    axes = request.axes
    depth = request.depth_axis
    data = request.image.data
    exact = all(factors[axis] == request.whole_scale for axis in axes[:2])
    exact &= depth is None or factors[depth] % 1 == 0
    _check_conserve(request.options, exact)
    check_depth(request)
    last = request.encoding if exact else request.between
    job = _lateral_job(request, last if depth is None else request.between, channels)
    if depth is not None:
        from .isotropic.plan import axial_jobs

        planes = data if job is None else job
        job = request.by_channel(axial_jobs(request, planes, last, channels))
    if job is None:
        request.notes.append("The scale is 1 and there is nothing to undo, so no detail is added.")
        return unchanged(data, axes, request.encoding)
    encoding = request.encoding._replace(denoised=job.encoding.denoised)
    return job if exact else Remap(sources=(job,), grid=grid, axes=axes, encoding=encoding)


def _check_conserve(options: Options, exact: bool) -> None:
    if options.conserve and not exact:
        raise ValueError(
            "conserve needs one whole scale, so that each input pixel has pixels of its own. "
            "Give such a scale, or leave out conserve."
        )
    if options.conserve and options.denoise:
        raise ValueError(
            "conserve keeps each input pixel's value, noise and all, so it would undo denoise. "
            "Give one of them."
        )


class _Steps(NamedTuple):
    """What is done to a channel's planes."""

    denoise: bool  # whether the denoiser comes first
    model: Model | None
    noise: NoiseLevels  # that the model is told


def _lateral_job(request: Request, encoding: Encoding, channels: list[int]) -> Job | None:
    """The planes denoised and enlarged by the whole scale; `None` if that would change nothing."""
    if (given := given_model(request)) is None:
        check_blurs(request, channels)  # all of them, before any model is fitted
    parts = zip(channels, request.work.parts(len(channels)), strict=True)
    steps = {channel: _steps(request, channel, given, work) for channel, work in parts}
    kinds = {
        (one.denoise, one.model and one.model.hash, one.noise.factors) for one in steps.values()
    }
    if kinds == {(False, None, (1, 1))}:
        return None
    if len(kinds) == 1:
        return _in_turn(request, channels, steps[channels[0]], encoding)
    jobs = {
        at: _in_turn(request, [at], one._replace(noise=one.noise.of_channel(at)), encoding)
        for at, one in steps.items()
    }
    return request.by_channel(jobs)


def _steps(request: Request, channel: int, given: Model | None, work: Work) -> _Steps:
    """A channel's model, if any, after the denoiser if noise is to go that it cannot remove."""
    optics, method = request.optics[channel], request.options.method
    choose = enlarging_model if optics.is_sharp else deblurring_model
    if (model := given or choose(request, channel, work)) is None:
        denoise = removes_noise(request.options, optics)
        if denoise and method not in (None, DEFAULT_METHOD):
            request.notes.append(
                f"{method} is not used, since the built-in denoiser removes noise."
            )
        return _Steps(denoise, None, NO_NOISE)
    denoise = removes_noise(request.options, model) and not model.removes_noise
    return _Steps(denoise, model, noise_for(request, channel, model, denoise))


def _in_turn(request: Request, channels: list[int], steps: _Steps, encoding: Encoding) -> Job:
    """The job that runs the denoiser and then the model, with floats between them."""
    source = request.image.data
    if steps.denoise:
        source = denoise_job(request, channels, request.between if steps.model else encoding)
    if steps.model:
        return LateralJob.of(request, source, steps.model, steps.noise, encoding)
    return source if steps.denoise else unchanged(source, request.axes, encoding)
