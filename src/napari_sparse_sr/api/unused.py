"""Saying which of a run's options have no effect on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..imaging.gaps import representable
from ..imaging.optics import Optics
from ..tasks.request import Request


def without_effect(request: Request) -> Iterator[str]:
    """A line for each option that the pixels contradict, or that the task has no use for."""
    yield from _contradicted(request)
    options = request.options
    if isinstance(options.optics, Optics | tuple):
        yield from (line for one in request.optics for line in _unused(request, one))
        if all(one == Optics() for one in request.optics):
            yield "optics states no blur, noise or sampling, so it changes nothing."
    if options.across is not None and not _denoiser_may_run(request):
        yield "across is used only with denoise, and with no blur, guide or model for noise."
    if options.guide is not None and (options.method or options.model):
        yield "With a guide, the method or model serves only where the guide explains little."


def _denoiser_may_run(request: Request) -> bool:
    options, model = request.options, request.model
    restored = model.removes_noise if model else not any(one.is_sharp for one in request.optics)
    return bool(options.denoise) and options.guide is None and not restored


def _contradicted(request: Request) -> Iterator[str]:
    data, options = request.image.data, request.options
    nodata, bits = options.fill_value, options.bit_depth
    types = request.image.dtype, request.encoding.dtype
    if nodata is not None and all(
        t.kind in "iu" and representable(nodata, t) is None for t in types
    ):
        yield f"nodata marks nothing, since no pixel of type {data.dtype} can be {nodata}."
    if bits is not None and isinstance(data, np.ndarray) and data.dtype.kind != "b":
        above = np.ma.filled(data >= 2.0**bits, False) & (np.asarray(data) != request.nodata)
        if above.any():
            yield f"Some pixels already exceed a bit depth of {bits}, and so will the result there."


def _unused(request: Request, optics: Optics) -> Iterator[str]:
    """A line for each field of stated optics that nothing will read."""
    options, guided = request.options, request.options.guide is not None
    has_z = not guided and request.depth_axis is not None
    stated = replace(optics, noise=None, shot_noise=0) != optics
    if optics.psf_pitch and optics.psf is None:
        yield "psf_pitch is not used, since there is no psf."
    if optics.psf_shape != "gaussian" and not optics.psf_sigma:
        yield "psf_shape is not used, since there is no psf_sigma."
    if optics.axial_sigma and not has_z:
        yield "axial_sigma is not used, since z is not enlarged. Give z a scale, or isotropic."
    elif optics.axial_sampling and (request.depth_model or not has_z):
        yield "axial_sampling is used only to learn a model for z, which this run does not."
    if stated and options.noise != "auto":
        yield "The optics' noise is not used, since noise is given too."
    if any(optics.noise_correlation) and (guided or (optics.is_sharp and not options.denoise)):
        yield "noise_correlation is used only to remove noise or a blur with no guide."
    if guided:
        return
    if optics.sampling != "area" and request.whole_scale == 1:
        if not (has_z and optics.sampling == "point" and optics.axial_sampling is None):
            yield "sampling is not used, since the planes are not enlarged."
    elif optics.sampling == "bicubic" and optics.is_sharp:
        yield "sampling='bicubic' changes nothing, since the built-in models serve it too."
