"""The job for bands that have a guide."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...core.axes import Axes, has_alpha, lengths, put, whole
from ...core.box import Box
from ...core.calibration import Calibration, Channel
from ...core.grid import Grid
from ...core.image import Image
from ...engine.arrange import Repeat
from ...engine.encoding import Encoding
from ...engine.extended import Extended
from ...engine.job import Job
from ...engine.padding import Padding, Unmasked
from ...measure.placement import Placement, covered_pixels, is_calibrated
from ..classes import tagged
from ..denoise.plan import denoise_job
from ..noise import removes_noise
from ..options import Options
from ..padding import hide_padding
from ..request import Request
from .guides import layout_of, place_guides
from .job import GuidedJob
from .learning.dates import BandSettings, learn
from .learning.optics import MOST_BLUR
from .report import report
from .windows import Domain, GuideLayout, Overlap

_MOST_UNGUIDED = 4  # the largest scale with built-in models; beyond it they gain nothing more


def guided_job(
    request: Request, classes: tuple[bool, ...], padding: Padding, unguided_job: Callable[..., Job]
) -> Job:
    """Place the guide, learn from it, and note what was found. The job has its calibration.

    `unguided_job(request, classes)` makes what it falls back on.
    """
    image, axes, options = request.image, request.axes, request.options
    layouts = tuple(layout_of(guide, own, request) for guide, own in request.guides)
    placement = place_guides(request)
    plane = tuple(layouts[0].shape[axis] for axis in layouts[0].axes[:2])
    covered = covered_pixels(placement, axes.box(whole(image.shape)).shape, plane)
    if min(lengths(covered)) <= 0:
        raise ValueError("The guide and the image do not overlap. Give a guide of the same ground.")
    grid = Grid.of(image.shape)
    for axis, size, factor, origin in zip(axes[:2], plane, *placement, strict=True):
        shape, factors = put(grid.shape, axis, size), put(grid.factors, axis, factor)
        grid = Grid(shape, factors, put(grid.origin, axis, origin))
    region = put(put(whole(grid.shape), axes.rows, covered[0]), axes.columns, covered[1])
    if min(lengths(tuple(grid.covering(axis, request.region[axis]) for axis in axes[:2]))) <= 0:
        raise ValueError("The region lies outside the guide. Choose one that the guide covers.")
    overlap = _overlap(request, grid.part(region), axes.box(region), layouts)
    common: dict[str, Any] = {"grid": grid.part(region), "axes": axes, "encoding": request.encoding}
    if all(classes) and not options.explained:
        job: Job = Repeat(sources=(image.data,), **common)
    else:
        if options.explained:
            common["encoding"] = Encoding(np.dtype(np.float32))
        each_band = _band_settings(request, classes, placement)
        unguided = unguided_job(_fallback(request, placement), classes)
        arrays = _guide_arrays(request)
        spans = (request.region[axis] for axis in overlap.dates)
        dates = list(itertools.product(*(range(span.start, span.stop) for span in spans)))
        models = learn(overlap, image.data, arrays, dates, each_band, request.work)
        request.notes.extend(report(request, each_band, [*models.values()]))
        denoisings = tuple({model.denoising: None for model in models.values()})
        job = GuidedJob(
            sources=(image.data, unguided, *itertools.chain(*map(arrays, denoisings))),
            overlap=overlap,
            models=models,
            denoisings=denoisings,
            classes=classes,
            conserve=options.conserve,
            tile=options.tile,
            explained=options.explained,
            **common,
        )
    job = Unmasked.over(job, padding)
    if region != whole(grid.shape):
        share = math.prod(lengths(covered)) / math.prod(plane)
        request.notes.append(
            f"The image covers {min(share, 0.99):.0%} of the guide, and the rest is missing."
        )
        job = Extended(sources=(job,), grid=grid, axes=axes, encoding=job.encoding, region=region)
    return replace(job, calibration=_calibration(request, classes, job, *request.guides[0]))


def _overlap(
    request: Request, grid: Grid, covered: Box, layouts: tuple[GuideLayout, ...]
) -> Overlap:
    """Describe the guide's pixels `covered` by the bands. `grid` places them among the bands'."""
    axes, shape = request.axes, request.image.shape
    rows, columns = axes[:2]
    placement = Placement(
        (grid.factors[rows], grid.factors[columns]), (grid.origin[rows], grid.origin[columns])
    )
    under = axes.box(tuple(grid.under(axis, part) for axis, part in enumerate(whole(grid.shape))))
    bands = Domain(under.grow(0, axes.box(whole(shape))))
    guide = Domain(covered.within(covered), max(placement.factors))
    names = request.image.calibration.names
    dates = tuple(axis for axis, name in enumerate(names) if axis not in axes and name != "Z")
    return Overlap(axes, request.nodata, placement, bands, guide, covered[:2], layouts, dates)


def _guide_arrays(request: Request) -> Callable[[int], list[Any]]:
    """A function that gives the guide's arrays, denoised at so many times their measured noise.

    Padding is masked in them, and at 0 times they are not denoised.
    """
    options, guides = Options(1, denoise=True, across=(), nodata=request.options.nodata), []
    for image, axes in request.guides:
        own = replace(Request.of(image, axes, options, request.work), notes=request.notes)
        guides.append(hide_padding(own, "the guide")[0])

    @cache
    def arrays(factor: int) -> list[Any]:
        return [
            denoise_job(one, range(one.channel_count), one.between, factor)
            if factor and one.image.dtype.kind != "b"
            else one.image.data
            for one in guides
        ]

    return arrays


def _fallback(request: Request, placement: Placement) -> Request:
    """The request for the bands with no guide, as floats at a whole scale."""
    scale = min(math.ceil(max(placement.factors)), _MOST_UNGUIDED)
    plane = request.model.factors if request.model else (scale, scale)
    factors, work = request.axes.factors(len(request.factors), plane), request.work.part(0, 0)
    return replace(request, factors=factors, encoding=request.between, work=work)


def _band_settings(
    request: Request, classes: tuple[bool, ...], placement: Placement
) -> list[BandSettings]:
    """What is asked for each colour of each channel. A stated blur or noise is believed."""
    options, shape, colour = request.options, request.image.shape, request.axes.colour
    colours = 1 if colour is None else shape[colour]
    stated, each_band = request.stated_noise, []
    for channel, at in np.ndindex(len(classes), colours):
        optics = request.optics_at(channel, max(placement.factors))
        if optics.width > MOST_BLUR and not classes[channel]:
            raise ValueError(
                f"The blur has a sigma of {optics.width:.3g} pixels, and with a guide at most "
                f"{MOST_BLUR} is undone. Bin the image, or undo the blur with no guide."
            )
        each_band.append(
            BandSettings(
                guided=not classes[channel] and at < colours - has_alpha(colours),
                optics=optics,
                denoise=removes_noise(options, optics),
                noise=None if stated is None else stated.usual(channel, at),
                stays=options.conserve,
            )
        )
    return each_band


def _calibration(
    request: Request, classes: tuple[bool, ...], job: Job, guide: Image, own: Axes
) -> Calibration:
    """The bands' calibration, with the guide's place."""
    calibration, theirs = tagged(request.image, classes), guide.calibration
    if request.options.explained:  # shares have none of the bands' units, colours or classes
        channels = tuple(Channel(one.name, limits=(0, 1)) for one in calibration.channels)
        calibration = Calibration(
            calibration.axes, calibration.flavour, channels, math.nan, geo=calibration.geo
        )
    calibration = calibration.on(job.grid)
    axes, geo = calibration.axes, calibration.geo
    if is_calibrated([theirs.axes[axis] for axis in own[:2]]):
        for axis, other in zip(job.axes[:2], own[:2], strict=True):
            axes = put(axes, axis, theirs.axes[other]._replace(name=axes[axis].name))
    if theirs.geo is not None and (geo is None or theirs.geo.transform is not None):
        ours = geo or theirs.geo
        geo = replace(theirs.geo, crs=theirs.geo.crs or ours.crs, tags=ours.tags)
    masked = calibration.masked or (job.masked and calibration.nodata is None)
    return replace(calibration, axes=axes, geo=geo, masked=masked)
