"""Enlarging arrays."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.axes import Axes, whole
from ..core.work import Progress
from ..engine.job import Job
from ..engine.survey import Survey
from ..engine.tile import Recipe
from ..methods.model import Model
from . import checks


def upscale(
    image: Any,
    scale: int | None = None,
    *,
    method: str | None = None,
    model: Model | str | os.PathLike[str] | None = None,
    axes: Sequence[int] | None = None,
    rgb: bool = False,
    channel_axis: int | None = None,
    region: Sequence[slice] | None = None,
    nodata: float | None = None,
    noise: str | float | Sequence[float] = "auto",
    conserve: bool = False,
    dtype: Any = None,
    threads: int | None = None,
    tile: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
) -> Any:
    """Enlarge two axes of an image.

    Parameters
    ----------
    image
        Integers or floats with two or more axes. A masked array gives a masked array.
        A dask or zarr array gives a lazy dask array.
    scale
        2, 3 or 4 for a built-in model. A given model brings its own.
    method
        "anr-tree" (the default), "anr-cascade", "anr", "omp" or "gcsc".
    model
        A trained model, or the path of one.
    axes
        The two axes to enlarge; by default the last two that are not colour or channel.
    rgb
        Whether the last axis is RGB, or RGBA with straight alpha.
    channel_axis
        An axis whose planes each have their own noise.
    region
        Slices of input pixels: two, for the enlarged axes, or one for each axis. The result is
        exactly that part of the whole result.
    nodata
        A value that marks missing pixels, as NaN, infinities and a mask always do.
    noise
        "auto", or the noise's standard deviation in the image's units: one, or one a channel.
    conserve
        Make each block of scale x scale pixels average to its input pixel.
    dtype
        The result's type. By default the image's, or float32 with `conserve`.
    threads, tile
        Threads to use, and a tile's side in input pixels. Neither changes the result.
    progress, cancel
        A function that receives the fraction done, and an event that raises `Cancelled`.

    Examples
    --------
    >>> upscale(np.ones((4, 5), np.uint16), 3).shape
    (12, 15)
    """
    image = checks.check_image(image)
    work = checks.check_work(threads, progress, cancel)
    job = make_job(
        image,
        checks.check_model(scale, method, model),
        checks.check_axes(image.shape, axes, checks.check_rgb(image.shape, rgb), channel_axis),
        region=region,
        nodata=nodata,
        noise=noise,
        conserve=conserve,
        dtype=dtype,
        tile=tile,
    )
    if checks.is_lazy(image):
        from ..engine.lazy import to_dask

        return to_dask(job)
    checks.check_memory(job.nbytes)
    return job.compute(work)


def make_job(
    image: Any,
    model: Model,
    axes: Axes,
    *,
    region: Sequence[slice] | None = None,
    nodata: float | None = None,
    noise: str | float | Sequence[float] = "auto",
    conserve: bool = False,
    dtype: Any = None,
    tile: int | None = None,
) -> Job:
    """Check the options of `upscale` for a checked image, and estimate its noise."""
    shape, own = tuple(image.shape), np.dtype(image.dtype)
    index, nodata = checks.check_region(region, shape, axes), checks.check_nodata(nodata)
    stated = checks.check_noise(noise, shape, axes)
    if dtype is None:
        dtype = np.float32 if conserve else own
    dtype = checks.check_dtype(dtype, "dtype is")
    tile = None if tile is None else checks.check_count(tile, "tile", 1, 2**31)
    survey, double = Survey(image, axes, nodata), own.kind == "f" and own.itemsize > 4
    gain = survey.gain if double and (stated is None or not checks.is_lazy(image)) else 1.0
    precise = not all(np.can_cast(kind, np.float32) for kind in (own, dtype))
    # The papers' methods only hold detail back, and for them too high an estimate is the safe one.
    aliased = model.enlarger.knows_noise and model.optics.is_sharp
    noises = stated or tuple(c[len(c) // 2][0] for c in survey.noise_levels(aliased).shared)
    recipe = Recipe(
        axes, axes.box(whole(shape)), noises, dtype, precise, nodata, bool(conserve), tile, gain
    )
    return Job(image, index, model, recipe)
