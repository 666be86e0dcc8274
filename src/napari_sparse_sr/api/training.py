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
from ..training.examples import Examples, Sheet
from ..training.pairs import paired_sheets
from ..training.sheets import as_planes, check_sources, hold_out, sample_sheets
from . import checks
from .evaluating import score_cases, simulate

_CONVINCING = 0.3  # held-out decibels over the built-in model that earn an adapted one full trust
# With the built-in model's own optics, what an image teaches holds at a coarser scale than the
# one it is used at, and a full step can do harm.
_PARTIAL_TRUST = 0.3


def train(
    images: Any,
    scale: int,
    *,
    method: str = DEFAULT_METHOD,
    optics: Optics | Sequence[Optics] | None = None,
    seed: int = 0,
    adapt: bool = False,
    low_resolution: Any = None,
    axes: Sequence[int] | None = None,
    rgb: bool = False,
    channel_axis: int | None = None,
    nodata: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **parameters: Any,
) -> StoredModel:
    """Learn a model from sharp images.

    Parameters
    ----------
    images
        A list of arrays, which may be lazy: a bounded sample of them is read.
    scale
        A whole number from 2 to 8.
    optics
        How the instrument records; by default a sensor's pixel with no blur, and the images' own
        noise. With a list, the model serves them all, and remembers the first.
    adapt
        Start from the built-in model, and leave it only as far as the images justify.
    low_resolution
        A real recording of each image, `scale` times smaller, to use in place of simulated ones.
    **parameters
        The method's own, such as `atoms` or `alpha`.

    Other options are those of `upscale`. The model's `report` scores regions that were held out.
    """
    scale, work = checks.check_scale(scale), checks.check_work(threads, progress, cancel)
    seed, chosen = checks.check_count(seed, "seed", 0, 2**32), find_method(method)
    start = checks.check_model(scale, method, None) if adapt else None
    if start is not None and parameters:
        raise ValueError("An adapted model keeps the built-in one's parameters. Leave them out.")
    settings = chosen.configure(parameters if start is None else asdict(start.parameters))
    instruments: list[Any] = (
        list(optics) if isinstance(optics, list | tuple) else [optics or Optics()]
    )
    if not instruments or not all(isinstance(one, Optics) for one in instruments):
        raise ValueError("optics is not an Optics. Give one, such as Optics(psf_sigma=0.6).")
    sources = check_sources(images, axes, rgb, channel_axis, nodata)
    if low_resolution is None:
        sheets = sample_sheets(sources, work)
    else:
        sheets = paired_sheets(
            check_sources(low_resolution, axes, rgb, channel_axis, nodata), sources, scale, work
        )
    training, held = hold_out(sheets, scale)
    instruments = [_with_noise(one, training) for one in instruments]
    work.report(0.02, "Sampling")
    # One BLAS thread keeps the model the same for any thread count; the kernels use the cores.
    import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be limited)

    with serial_blas():
        noisy = not all(one.is_papers_setting for one in instruments)
        examples = Examples(training, scale, instruments, seed, denoise=noisy)
        arrays = fit(
            method,
            examples,
            settings,
            work.part(0.02, 0.97),
            None if start is None else start.arrays,
        )
    contrast = float(np.median([sheet.unit for sheet in training]))
    model = StoredModel(method, scale, settings, instruments[0], contrast, arrays)
    if start is not None:
        model = _temper(model, start, held, work)
    model = replace(model, report=_score(model, held, work))
    work.report(1, "Scoring")
    return model


def _with_noise(optics: Optics, sheets: Sequence[Sheet]) -> Optics:
    """The optics with their noise stated."""
    if optics.noise is not None or optics.is_papers_setting:
        return replace(optics, noise=optics.noise or 0.0)
    levels = []
    for sheet in sheets[:: -(-len(sheets) // 32)]:
        fine, low = as_planes(sheet)
        levels.append(estimate_noise(cut_blocks((fine if low is None else low)[None])).sigma)
    # Even flawless images stand for a real instrument, and a blur's inverse must expect some noise.
    least = 0.002 * np.median([sheet.unit for sheet in sheets])
    return replace(optics, noise=float(max(np.median(levels), least)))


def _score(model: Model, held: Sequence[Sheet], work: Work) -> Report | None:
    rng = np.random.default_rng(0)
    cases = [
        (fine, simulate(fine, model, 1, rng) if low is None else low)
        for fine, low in map(as_planes, held)
    ]
    scores = score_cases(
        cases, model, 0 if model.optics.is_papers_setting else "auto", work.quiet()
    )
    return Report.of(scores) if scores else None


def _temper(adapted: StoredModel, start: Model, held: Sequence[Sheet], work: Work) -> StoredModel:
    """A blend of the two models, nearer the adapted one the more it gains on held-out regions."""
    after, before = (
        _score(replace(adapted, arrays=m.arrays), held, work) for m in (adapted, start)
    )
    different = not adapted.optics.is_sharp or held[0].low is not None
    gain = after.psnr - before.psnr if after and before else 0
    trust = float(np.interp(gain, (0, _CONVINCING), (0, 1 if different else _PARTIAL_TRUST)))
    arrays = {
        name: old
        if new is old
        else (old + trust * (new.astype(np.float32) - old)).astype(new.dtype)
        for name, old in start.arrays.items()
        for new in [adapted.arrays[name]]
    }
    return replace(adapted, arrays=arrays)
