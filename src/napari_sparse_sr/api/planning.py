"""Turning any input and its options into a request, and that into a job."""

import math
from dataclasses import replace
from typing import Any

from .. import __version__
from ..core.axes import lengths
from ..core.windows import is_lazy
from ..core.work import SERIAL, Work
from ..engine.job import Job
from ..tasks.chain import plan
from ..tasks.classes import with_class_axis
from ..tasks.options import Options
from ..tasks.request import Request
from ..tasks.scales import across_coarsest
from . import checks
from .guides import open_guides, with_bands
from .inputs import across_axes, as_image, roles
from .unused import without_effect


def make_job(image: Any, options: Options, work: Work = SERIAL, in_memory: bool = False) -> Job:
    """The job that does what the options ask to any input that `upscale` takes.

    This checks everything, measures the noise and fits any model that is needed, so `work` is
    told of progress and can cancel. It computes no part of the result, and warns of nothing: the
    job's `notes` are for the caller to show. Its `calibration` is the result's. With `in_memory`,
    a result that would not fit is refused before any of that work, unless the input is lazy.
    """
    request = make_request(image, options, work)
    if in_memory and options.guide is None and not is_lazy(request.image.data):
        pixels = math.prod(lengths(request.region)) * math.prod(request.factors)
        checks.check_memory(int(pixels) * request.encoding.dtype.itemsize)
    request = with_class_axis(request)
    request.notes.extend(without_effect(request))
    return plan(request)


def make_request(image: Any, options: Options, work: Work = SERIAL) -> Request:
    """The request for any input that `upscale` takes, with its model and its guide opened."""
    image = as_image(image, options)
    axes, names = roles(image, options), image.calibration.names
    if options.bands is not None:
        named = names.find("C") if "C" in names else names.find("S")
        if len(names) > 2 and named not in axes[2:]:
            raise ValueError(
                "bands is given, but no axis is known to hold channels. Give channel_axis."
            )
        image = image.bands(options.bands)
        if named == axes.colour:  # some of a picture's colours are no picture
            axes = axes._replace(colour=None, channel=named)
    if options.guide is not None:
        if options.isotropic or (isinstance(options.scale, tuple) and len(options.scale) > 2):
            raise ValueError("A guide sets the result's grid. Enlarge z in a run of its own.")
        image, axes = with_bands(image, axes)
    model = (
        None if options.model is None else checks.check_model(None, options.method, options.model)
    )
    axes = across_coarsest(image, axes, options)
    if options.across:
        options = replace(options, across=across_axes(image, axes, options.across))
    request = Request.of(image, axes, options, work, model)
    return request if options.guide is None else replace(request, guides=open_guides(request))


def record(job: Job) -> dict[str, Any]:
    """How a result was made, as plain data."""
    grid, plane = job.grid, job.axes[:2]
    factors = {grid.factors[axis] for axis in plane}
    lateral = len(factors) == 1 and all(
        f == 1 for a, f in enumerate(grid.factors) if a not in plane
    )
    under = (grid.under(axis, slice(0, size)) for axis, size in enumerate(grid.shape))
    return {
        "software": f"napari-sparse-sr {__version__}",
        "scale": factors.pop() if lateral else list(grid.factors),
        "axes": list(plane),
        "region": [
            [max(part.start, 0), min(part.stop, size)]
            for part, size in zip(under, job.source.shape, strict=False)
        ],
        **job.describe(),
    }
