"""Scoring a result against the truth, beside bicubic's."""

import numpy as np

from ..core.work import Work
from ..engine.job import Job
from ..imaging.metrics import psnr, ssim
from ..imaging.noise import add_noise
from ..methods.model import Model, Score
from .planes import filled


def simulate(
    fine: np.ndarray, model: Model, ratio: float, rng: np.random.Generator
) -> np.ndarray | None:
    """A plane as the model's optics would record it, with its noise multiplied by `ratio`."""
    (down, across), optics = model.factors, model.optics
    fine = fine[: len(fine) // down * down, : fine.shape[1] // across * across]
    if np.isnan(fine).all():
        return None
    low = model.recorder(filled(fine))
    low = add_noise(low, (optics.noise or 0) * ratio, optics.shot_noise * ratio, rng)
    gaps = np.isnan(fine).reshape(len(low), down, -1, across).all(axis=(1, 3))
    return np.where(gaps, np.nan, low)


def score(job: Job, truth: np.ndarray, work: Work) -> Score | None:
    """The score of a job that enlarges one plane; `None` if there is nothing to compare."""
    recorded = job.source.shape
    # The papers leave out a border of one recorded pixel.
    rims = [
        fine // own * (min(recorded) > 8) for fine, own in zip(job.shape, recorded, strict=True)
    ]
    inner = tuple(slice(rim, size - rim) for rim, size in zip(rims, job.shape, strict=True))
    truth, results = truth[inner], [one.compute(work)[inner] for one in (job, job.bicubic())]
    if not np.isfinite(truth + results[0]).any():
        return None
    floor = np.nanmin(truth)
    span = np.nanmax(truth) - floor or 1.0
    return Score(
        *(measure(truth - floor, r - floor, span) for r in results for measure in (psnr, ssim))
    )
