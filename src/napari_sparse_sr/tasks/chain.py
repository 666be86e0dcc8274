"""Joining the tasks that a request asks for into one job.

The order is: hide padding; remove noise; enlarge planes, undoing any blur; enlarge z; average down
to a scale that is not whole; crop. With a guide, that chain is what the guided job falls back on.
"""

from dataclasses import replace

from ..core.grid import Grid
from ..core.work import Work
from ..engine.arrange import ByChannel, Crop, Repeat
from ..engine.encoding import Encoding
from ..engine.job import Job
from ..engine.padding import Unmasked
from ..engine.remap import Remap, unchanged
from ..measure.levels import NoiseLevels
from ..methods.model import Model
from .classes import class_channels, tagged
from .deblur.plan import check_blurs, deblurring_model
from .denoise.plan import denoising_model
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
        job = _by_channel(request, axial_jobs(request, planes, last, channels))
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


def _lateral_job(request: Request, encoding: Encoding, channels: list[int]) -> Job | None:
    """The planes enlarged by the whole scale; `None` if that would change nothing."""
    if (given := given_model(request)) is None:
        check_blurs(request, channels)  # all of them, before any model is fitted
    steps: dict[int, list[tuple[Model, NoiseLevels]]] = {}
    for channel, work in zip(channels, request.work.parts(len(channels)), strict=True):
        models = enumerate(_models(request, channel, given, work))
        steps[channel] = [(one, noise_for(request, channel, one, at > 0)) for at, one in models]
    if not any(steps.values()):
        return None
    if len({tuple((one.hash, noise.factors) for one, noise in own) for own in steps.values()}) == 1:
        return _in_turn(request, steps[channels[0]], encoding)
    jobs = {
        at: _in_turn(request, [(one, noise.of_channel(at)) for one, noise in own], encoding)
        for at, own in steps.items()
    }
    return _by_channel(request, jobs)


def _models(request: Request, channel: int, given: Model | None, work: Work) -> list[Model]:
    """A channel's model, if any, after a denoiser if noise is to go that it cannot remove."""
    optics = request.optics[channel]
    choose = enlarging_model if optics.is_sharp else deblurring_model
    model = given or choose(request, channel, work)
    models = [model] if model else []
    if removes_noise(request.options, model or optics) and not (model and model.removes_noise):
        models.insert(0, denoising_model(request, channel, work))
    return models


def _in_turn(request: Request, steps: list[tuple[Model, NoiseLevels]], encoding: Encoding) -> Job:
    """The job that runs each model on the result of the one before, with floats between them."""
    source = request.image.data
    for at, (model, noise) in enumerate(steps, 1):
        stored = encoding if at == len(steps) else request.between
        source = LateralJob.of(request, source, model, noise, stored)
    return source if steps else unchanged(source, request.axes, encoding)


def _by_channel(request: Request, jobs: dict[int, Job]) -> Job:
    """Each channel from its own job. A channel of classes has none, and is never read from this."""
    spare = next(iter(jobs.values()))
    return ByChannel.of(
        [jobs.get(at, spare) for at in range(request.channel_count)], request.axes.channel
    )
