"""Scoring a model on the user's own images."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..core.work import Progress, Work
from ..imaging.metrics import psnr, ssim
from ..imaging.recording import Recorder, add_noise
from ..methods.model import Model, Report, Score
from ..training.pairs import check_pairs, read_pairs
from ..training.sheets import check_sources, filled, read_planes, sample_windows, spread
from . import checks
from .options import Options
from .planning import make_job

_BUDGET, _SIDE = 4_000_000, 1536  # pixels scored of each image, and a window's side


def evaluate(
    images: Any,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    scale: int | None = None,
    method: str | None = None,
    references: Any = None,
    axes: Sequence[int] | None = None,
    rgb: bool = False,
    channel_axis: int | None = None,
    nodata: float | None = None,
    noise: str | float = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Score a model beside bicubic.

    Each image is recorded through the model's optics, restored, and compared with itself. With
    `references`, each is enlarged as it is and compared with its reference instead. Large images
    are sampled. Other options are those of `upscale`.

    Returns
    -------
    Report
        Mean `psnr`, `ssim`, `bicubic_psnr`, `bicubic_ssim`, `gain` and `beats_bicubic`, and the
        same for each of `images`. As text it is one sentence.
    """
    chosen = checks.check_model(scale, method, model)
    work = checks.check_work(threads, progress, cancel)
    sources = check_sources(images, axes, rgb, channel_axis, nodata)
    truths = (
        sources
        if references is None
        else check_sources(references, axes, rgb, channel_axis, nodata)
    )
    if references is not None:
        check_pairs(sources, truths, chosen.scale)
    rng, scores = np.random.default_rng(seed), []
    for index, (source, truth) in enumerate(zip(sources, truths, strict=True)):
        if references is None:
            windows = sample_windows(source, _BUDGET, _SIDE)
            planes = [plane for window in read_planes(source, windows, work) for plane in window]
            ratio = spread(planes) / chosen.contrast
            cases = [(plane, simulate(plane, chosen, ratio, rng)) for plane in planes]
        else:
            pairs = read_pairs(source, truth, chosen.scale, _BUDGET, _SIDE // chosen.scale, work)
            cases = [case for low, fine in pairs for case in zip(fine, low, strict=True)]
        if found := score_cases(cases, chosen, noise, work.quiet()):
            mean = Report.of(found)
            scores.append(Score(mean.psnr, mean.ssim, mean.bicubic_psnr, mean.bicubic_ssim))
        work.report((index + 1) / len(sources), "Scoring")
    if not scores:
        raise ValueError(
            "There is nothing to score. Give an image with valid pixels, larger than the scale."
        )
    return Report.of(scores)


def simulate(
    fine: np.ndarray, model: Model, ratio: float, rng: np.random.Generator
) -> np.ndarray | None:
    """A plane as the model's optics would record it, with its noise multiplied by `ratio`."""
    scale, optics = model.scale, model.optics
    fine = fine[: len(fine) // scale * scale, : fine.shape[1] // scale * scale]
    if np.isnan(fine).all():
        return None
    low = Recorder(optics, scale)(filled(fine))
    low = add_noise(low, (optics.noise or 0) * ratio, optics.shot_noise * ratio, rng)
    gaps = np.isnan(fine).reshape(len(low), scale, -1, scale).all(axis=(1, 3))
    return np.where(gaps, np.nan, low)


def score_cases(
    cases: Iterable[tuple[np.ndarray, np.ndarray | None]],
    model: Model,
    noise: str | float,
    work: Work,
) -> list[Score]:
    """The score of each (truth, recording) that has something to compare."""
    scores = []
    for truth, low in cases:
        if low is None:
            continue
        job = make_job(low, Options(model=model, noise=noise, classes=False))
        rim = model.scale * (min(low.shape) > 8)  # the papers leave this border out
        inner = tuple(slice(rim, size - rim) for size in job.shape)
        truth, results = truth[inner], [one.compute(work)[inner] for one in (job, job.bicubic())]
        if np.isfinite(truth + results[0]).any():
            floor = np.nanmin(truth)
            span = np.nanmax(truth) - floor or 1.0
            values = [
                measure(truth - floor, r - floor, span) for r in results for measure in (psnr, ssim)
            ]
            scores.append(Score(*values))
    return scores
