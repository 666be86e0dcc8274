"""Training models."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..core.work import Progress, Work, serial_blas
from ..imaging.noise import cut_blocks, estimate_noise
from ..imaging.optics import Optics
from ..io.model_file import StoredModel
from ..methods import DEFAULT_METHOD, find_method
from ..methods.model import Model, Report
from ..training import fit
from ..training.examples import Examples, Plane
from ..training.pairs import paired_planes
from ..training.planes import (
    contrast,
    hold_out,
    in_image_units,
    in_one_unit,
    relative_noise,
    sample_planes,
)
from ..training.sampling import Source
from ..training.scoring import simulate
from . import checks
from .axial import train_depth
from .axial_checks import check_depth_scale
from .evaluating import score_cases
from .options import Options, documents_shared
from .sources import as_images, paired_sources, read_sources

_ADAPTING_STEPS = 1500
_CONVINCING = 0.3  # held-out decibels over the built-in model that earn an adapted one full trust
# With the built-in model's own optics, what an image teaches holds at a coarser scale than the
# one it is used at, and a full step can do harm.
_PARTIAL_TRUST = 0.3
# Even flawless images stand for a real instrument, and a blur's inverse must expect some noise.
_LEAST_NOISE = 0.002  # of the images' standard deviation


@documents_shared
def train(
    images: Any,
    scale: int | Sequence[int],
    *,
    method: str = DEFAULT_METHOD,
    optics: Optics | Sequence[Optics] | None = None,
    denoise: bool | None = None,
    seed: int = 0,
    adapt: bool = False,
    low_resolution: Any = None,
    axes: Sequence[int] | str | None = None,
    rgb: bool | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **parameters: Any,
) -> StoredModel:
    """Learn a model from sharp images.

    Missing pixels, hot pixels, and saturated or padded regions are left out. The images may have
    different bit depths.

    Parameters
    ----------
    images : list of array or Image
        The images to learn from, which may be lazy: a bounded sample of them is read.
    scale : int or sequence of int
        A whole number from 1 to 8. A model for 1 undoes a blur or removes noise at the same size.
        With factors for z, y and x, such as (4, 1, 1), the images are stacks, and the model is
        the one that `upscale` learns from their lateral planes to enlarge z.
    method : str
        anr-tree (the default), anr-cascade, anr, omp or gcsc.
    optics : Optics or sequence of Optics
        How the instrument records; by default a sensor's pixel with no blur, and the images' own
        noise. A stated noise is in the first image's units. With a list, the model serves them
        all, and remembers the first.
    denoise : bool
        Whether the model also learns to remove noise. By default it does for a blur and for real
        pairs.
    seed : int
        The same seed gives the same model on one machine, for any number of threads.
    adapt : bool
        Start from the built-in model, and leave it only as far as the images justify.
    low_resolution : list of array or Image
        A real recording of each image, `scale` times smaller, to use in place of simulated ones.
    **parameters
        The method's own, such as `atoms` or `alpha`.

    Returns
    -------
    Model
        To pass to `upscale` as `model`, or to `save`. Its `report` scores strips of the images
        that it did not train on.

    Raises
    ------
    ValueError
        If an option is out of range, the images hold too little to learn from, or a pair does
        not show one field.
    Cancelled
        If `cancel` is set.

    Examples
    --------
    >>> model = train([sharp], 2, optics=Optics(psf_sigma=0.6))  # doctest: +SKIP
    >>> model.save("mine.srdict")  # doctest: +SKIP
    """
    given = {"axes": axes, "rgb": rgb, "channel_axis": channel_axis, "nodata": nodata}
    options = Options.of(None, given | {"denoise": denoise, "method": method})
    work, instruments = checks.check_work(threads, progress, cancel), _check_optics(optics)
    seed = checks.check_count(seed, "seed", 0, 2**32)
    if isinstance(scale, Sequence | np.ndarray) and not isinstance(scale, str):
        factor = check_depth_scale(scale)
        if adapt or low_resolution is not None or options.denoise is not None:
            raise ValueError(
                "A model for z learns from the stacks' own planes and their noise. "
                "Leave out adapt, low_resolution and denoise."
            )
        stacks = as_images(images, options)
        return train_depth(stacks, options, factor, instruments, parameters, seed, work)
    scale = checks.check_count(scale, "scale", 1, 8)
    restores = low_resolution is not None or not all(one.is_sharp for one in instruments)
    if scale == 1 and not (restores or options.denoise):
        raise ValueError(
            "At scale 1 there is nothing to learn. Give a blur in optics, real pairs or denoise."
        )
    start = checks.check_model(scale, method, None) if adapt else None
    if start is not None and parameters:
        raise ValueError("An adapted model keeps the built-in one's parameters. Leave them out.")
    settings = find_method(method).parameters.of(asdict(start.parameters) if start else parameters)
    if start is not None and hasattr(settings, "steps"):
        settings = replace(settings, steps=_ADAPTING_STEPS)
    papers = all(one.is_papers_setting for one in instruments)
    if low_resolution is None:
        sources = read_sources(images, options)
        found = sample_planes(sources, work, repair=not papers)
    else:
        sources, fines = paired_sources(low_resolution, images, scale, options)
        found = paired_planes(sources, fines, scale, work)
    training, held = hold_out(_comparable(found, sources, instruments), scale)
    instruments = [_with_noise(one, training) for one in instruments]
    work.report(0.02, "Sampling")
    denoise = restores if options.denoise is None else options.denoise
    import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be limited)

    with serial_blas():
        examples = Examples(training, scale, instruments, seed, denoise=denoise)
        arrays = fit(
            method, examples, settings, work.part(0.02, 0.97), start.arrays if start else None
        )
    model = StoredModel(method, scale, settings, instruments[0], contrast(training), arrays)
    if start is not None:
        model = _temper(model, start, held, 1 if restores else _PARTIAL_TRUST, work)
    model = replace(model, report=_score(model, held, options.denoise, work))
    work.report(1, "Scoring")
    return model


def _check_optics(optics: Any) -> list[Optics]:
    instruments = list(optics) if isinstance(optics, list | tuple) else [optics or Optics()]
    if not instruments or not all(isinstance(one, Optics) for one in instruments):
        raise ValueError("optics is not an Optics. Give one, such as Optics(psf_sigma=0.6).")
    return instruments


def _comparable(
    found: list[list[Plane]], sources: list[Source], instruments: list[Optics]
) -> list[Plane]:
    """All the planes, scaled so that one level of noise means the same in each.

    A stated noise holds for every image of the first one's type. A measured one is relative.
    """
    if not any(one.noise or one.shot_noise for one in instruments):
        return in_one_unit([[plane] for planes in found for plane in planes])
    kinds: dict[str, list[Plane]] = {}
    for planes, source in zip(found, sources, strict=True):
        kinds.setdefault(np.dtype(source.data.dtype).name, []).extend(planes)
    return in_one_unit(list(kinds.values()))


def _with_noise(optics: Optics, planes: Sequence[Plane]) -> Optics:
    """The optics with their noise stated."""
    if optics.noise is not None or optics.is_papers_setting:
        return replace(optics, noise=optics.noise or 0.0)
    return replace(optics, noise=max(relative_noise(planes), _LEAST_NOISE) * contrast(planes))


def _score(model: Model, held: Sequence[Plane], denoise: bool | None, work: Work) -> Report | None:
    rng = np.random.default_rng(0)
    cases = [
        (fine, simulate(fine, model, 1, rng) if low is None else low)
        for fine, low in map(in_image_units, held)
    ]
    scores = []
    for truth, low in cases:
        if low is not None:
            given = {"model": model, "noise": _strip_noise(low, model), "denoise": denoise}
            scores += score_cases([(truth, low)], Options.of(None, given), work.quiet())
    return Report.of(scores) if scores else None


def _strip_noise(low: np.ndarray, model: Model) -> float | str:
    """A strip's noise. It stands for a whole image, so the caution for small ones is left out."""
    if model.optics.is_papers_setting:
        return 0
    if model.removes_noise:
        return "auto"
    return estimate_noise(cut_blocks(low)).at(float(np.nanmean(low)))


def _temper(
    adapted: StoredModel, start: Model, held: Sequence[Plane], most: float, work: Work
) -> StoredModel:
    """A blend of the two models, nearer the adapted one the more it gains on held-out regions."""
    after, before = (
        _score(replace(adapted, arrays=m.arrays), held, None, work) for m in (adapted, start)
    )
    gain = after.psnr - before.psnr if after and before else 0
    if adapted.arrays.keys() != start.arrays.keys():  # it removes noise, so the two cannot blend
        return adapted if gain > 0 else replace(adapted, arrays=start.arrays)
    trust = float(np.interp(gain, (0, _CONVINCING), (0, most)))
    arrays = {
        name: old
        if new is old
        else (old + trust * (new.astype(np.float32) - old)).astype(new.dtype)
        for name, old in start.arrays.items()
        for new in [adapted.arrays[name]]
    }
    return replace(adapted, arrays=arrays)
