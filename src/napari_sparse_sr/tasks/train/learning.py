"""Training a model for planes on the user's images, or adapting a built-in one to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.work import Work, serial_blas
from ...imaging.optics import Optics
from ...io.model_file import StoredModel
from ...measure.blocks import cut_blocks
from ...measure.noise import estimate_noise
from ...methods import DEFAULT_METHOD
from ...methods.model import Model, Report
from ...training import fit
from ...training.examples import Examples, TrainingPlane
from ...training.pairs import paired_planes
from ...training.planes import (
    contrast,
    hold_out,
    in_image_units,
    in_one_unit,
    relative_noise,
    sample_planes,
)
from ...training.reading import TrainingImage
from ...training.scoring import simulate
from ..noise import removes_noise
from ..options import Options
from .evaluation import score_cases

_ADAPTING_STEPS = 1500
_CONVINCING = 0.3  # held-out decibels over the built-in model that earn an adapted one full trust
# With the built-in model's own optics, what an image teaches holds at a coarser scale than the
# one it is used at, and a full step can do harm.
_PARTIAL_TRUST = 0.3
# Even flawless images stand for a real instrument, and a blur's inverse must expect some noise.
_LEAST_NOISE = 0.002  # of the images' standard deviation


def train_lateral(
    sources: list[TrainingImage],
    references: list[TrainingImage] | None,
    scale: int,
    options: Options,
    instruments: list[Optics],
    parameters: Any,
    start: Model | None,
    seed: int,
    work: Work,
) -> StoredModel:
    """A model from sharp `sources`, or from real recordings and their sharper `references`.

    With `start`, it is adapted from that model.
    """
    method, real_pairs = options.method or DEFAULT_METHOD, references is not None
    if start is not None and hasattr(parameters, "steps"):
        parameters = replace(parameters, steps=_ADAPTING_STEPS)
    if references is None:
        papers = all(one.is_papers_setting for one in instruments)
        found = sample_planes(sources, work, repair=not papers)
    else:
        found = paired_planes(sources, references, scale, work)
    training, held_out = hold_out(_comparable(found, sources, instruments), scale)
    instruments = [_with_noise(one, training) for one in instruments]
    work.report(0.02, "Sampling")
    denoise = any(removes_noise(options, one, real_pairs) for one in instruments)
    import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be limited)

    with serial_blas():
        examples = Examples(training, scale, instruments, seed, denoise=denoise)
        arrays = fit(
            method, examples, parameters, work.part(0.02, 0.97), start.arrays if start else None
        )
    model = StoredModel(method, scale, parameters, instruments[0], contrast(training), arrays)
    if start is not None:
        restores = real_pairs or not all(one.is_sharp for one in instruments)
        model = _temper(model, start, held_out, 1 if restores else _PARTIAL_TRUST, work)
    model = replace(model, report=_score(model, held_out, options.denoise, work))
    work.report(1, "Scoring")
    return model


def _comparable(
    found: list[list[TrainingPlane]], sources: list[TrainingImage], instruments: list[Optics]
) -> list[TrainingPlane]:
    """All the planes, scaled so that one level of noise means the same in each.

    A stated noise holds for every image of the first one's type. A measured one is relative.
    """
    if not any(one.noise or one.shot_noise for one in instruments):
        return in_one_unit([[plane] for planes in found for plane in planes])
    kinds: dict[str, list[TrainingPlane]] = {}
    for planes, source in zip(found, sources, strict=True):
        kinds.setdefault(np.dtype(source.data.dtype).name, []).extend(planes)
    return in_one_unit(list(kinds.values()))


def _with_noise(optics: Optics, planes: Sequence[TrainingPlane]) -> Optics:
    """The optics with their noise stated."""
    if optics.noise is not None or optics.is_papers_setting:
        return replace(optics, noise=optics.noise or 0.0)
    return replace(optics, noise=max(relative_noise(planes), _LEAST_NOISE) * contrast(planes))


def _score(
    model: Model, held_out: Sequence[TrainingPlane], denoise: bool | None, work: Work
) -> Report | None:
    rng = np.random.default_rng(0)
    cases = [
        (fine, simulate(fine, model, 1, rng) if low is None else low)
        for fine, low in map(in_image_units, held_out)
    ]
    scores = []
    for truth, low in cases:
        if low is not None:
            given = {"noise": _strip_noise(low, model), "denoise": denoise}
            scores += score_cases([(truth, low)], model, Options.of(None, given), work.quiet())
    return Report.of(scores) if scores else None


def _strip_noise(low: np.ndarray, model: Model) -> float | str:
    """A strip's noise. It stands for a whole image, so the caution for small ones is left out."""
    if model.optics.is_papers_setting:
        return 0
    if model.removes_noise:
        return "auto"
    return estimate_noise(cut_blocks(low)).at(float(np.nanmean(low)))


def _temper(
    adapted: StoredModel, start: Model, held_out: Sequence[TrainingPlane], most: float, work: Work
) -> StoredModel:
    """A blend of the two models, nearer the adapted one the more it gains on held-out regions."""
    after, before = (
        _score(replace(adapted, arrays=m.arrays), held_out, None, work) for m in (adapted, start)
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
