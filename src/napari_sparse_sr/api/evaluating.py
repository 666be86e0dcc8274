"""Scoring a model on the user's own images."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from ..core.work import Progress, Work
from ..engine.job import Job
from ..imaging.defects import without_defects
from ..methods.model import Model, Report, Score
from ..training.pairs import read_pairs
from ..training.planes import spread
from ..training.sampling import Source, read_planes, sample_windows
from ..training.scoring import score, simulate
from . import checks
from .axial import section_job
from .options import Options, documents_shared
from .planning import make_job
from .sources import paired_sources, read_sources

_BUDGET, _SIDE = 4_000_000, 1536  # pixels scored of each image, and a window's side

Case = tuple[np.ndarray, np.ndarray | None]  # the truth, and its recording


@dataclass(frozen=True)
class Evaluation(Report):
    """Mean scores beside bicubic's, and those of each image and each channel.

    Attributes
    ----------
    channels
        The score of each channel that had something to score, by its number from 0.
    """

    channels: dict[int, Score] = field(default_factory=dict, hash=False)


@documents_shared
def evaluate(
    images: Any,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    scale: int | None = None,
    method: str | None = None,
    references: Any = None,
    axes: Sequence[int] | str | None = None,
    rgb: bool | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    noise: str | float | Sequence[float] = "auto",
    denoise: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
) -> Evaluation:
    """Score a model beside bicubic.

    Each image is recorded through the model's optics, restored, and compared with itself.
    Missing pixels, hot pixels, and saturated or padded regions are left out. A model for z is
    scored on lateral planes, whose rows are recorded as slices are.

    Parameters
    ----------
    images : list of array or Image
        The images to score on, which may be lazy: at most 4 million pixels of each are read.
    scale : int
        2, 3 or 4 for a built-in model. A given model brings its own.
    references : list of array or Image
        A sharper recording of each image, `scale` times as large. Each image is then enlarged
        as it is, and compared with its reference.
    seed : int
        The seed of the noise that is added to the simulated recordings.

    Returns
    -------
    Evaluation
        Mean `psnr`, `ssim`, `bicubic_psnr`, `bicubic_ssim`, `gain` and `beats_bicubic`, and the
        same for each of `images` and of `channels`. As text it is one sentence.

    Raises
    ------
    ValueError
        If an option is out of range, a reference has the wrong shape, or nothing can be scored.
    Cancelled
        If `cancel` is set.

    Examples
    --------
    >>> from skimage.data import camera
    >>> evaluate([camera()], scale=2).beats_bicubic
    True
    """
    chosen = checks.check_model(scale, method, model)
    work = checks.check_work(threads, progress, cancel)
    rng = np.random.default_rng(checks.check_count(seed, "seed", 0, 2**32))
    given = {"axes": axes, "rgb": rgb, "channel_axis": channel_axis, "nodata": nodata}
    reading = Options.of(None, given)
    running = Options.of(None, {"model": chosen, "noise": noise, "denoise": denoise})
    if references is not None and chosen.is_axial:
        raise ValueError("A model for z is scored on the stacks' own planes. Leave out references.")
    if references is None:
        sources, truths = read_sources(images, reading), None
    else:
        sources, truths = paired_sources(images, references, chosen.factors[0], reading)
    by_image: list[Score] = []
    by_channel: dict[int, list[Score]] = {}
    for index, source in enumerate(sources):
        if truths is None:
            channels = _simulated(source, chosen, rng, work)
        else:
            channels = _paired(source, truths[index], chosen, work)
        scores: list[Score] = []
        for channel, cases in enumerate(channels):
            options = _for_channel(running, channel, len(channels))
            if found := score_cases(cases, options, work.quiet()):
                by_channel.setdefault(channel, []).append(_mean(found))
                scores += found
        by_image += [_mean(scores)] if scores else []
        work.report((index + 1) / len(sources), "Scoring")
    if not by_image:
        raise ValueError(
            "There is nothing to score. Give an image with valid pixels, larger than the scale."
        )
    means = {channel: _mean(found) for channel, found in sorted(by_channel.items())}
    return Evaluation(*astuple(_mean(by_image)), images=tuple(by_image), channels=means)  # type: ignore[misc]


def _mean(scores: Sequence[Score]) -> Score:
    return Score(*np.mean([astuple(one) for one in scores], axis=0).tolist())


def _for_channel(options: Options, channel: int, count: int) -> Options:
    if isinstance(levels := options.noise, str) or len(levels) == 1:
        return options
    if len(levels) != count:
        raise ValueError(
            f"noise has {len(levels)} values for {count} channel(s). "
            "Give one, or one a channel with channel_axis."
        )
    return replace(options, noise=(levels[channel],))


def _simulated(
    source: Source, model: Model, rng: np.random.Generator, work: Work
) -> list[list[Case]]:
    """Each channel's sampled planes, with their recordings through the model's optics."""
    channels = []
    windows = read_planes(source, sample_windows(source, _BUDGET, _SIDE), work)
    for channel in zip(*windows, strict=True):
        planes = channel if model.optics.is_papers_setting else list(map(without_defects, channel))
        ratio = spread(planes) / model.contrast
        channels.append([(plane, simulate(plane, model, ratio, rng)) for plane in planes])
    return channels


def _paired(source: Source, truth: Source, model: Model, work: Work) -> list[list[Case]]:
    """Each channel's sampled references, with their real recordings."""
    scale = model.factors[0]
    lows, fines = zip(*read_pairs(source, truth, scale, _BUDGET, _SIDE // scale, work), strict=True)
    return [
        [
            (without_defects(fine[channel]), without_defects(low[channel]))
            for low, fine in zip(lows, fines, strict=True)
        ]
        for channel in range(len(lows[0]))
    ]


def score_cases(cases: Iterable[Case], options: Options, work: Work) -> list[Score]:
    """The score of `options.model` on each case that has something to compare."""
    options, model = replace(options, classes=False), options.model
    assert isinstance(model, Model)

    def job(low: np.ndarray) -> Job:
        if model.is_axial:
            return section_job(low, model, options)
        return make_job(low, options, work)

    scores = (score(job(low), truth, work) for truth, low in cases if low is not None)
    return list(filter(None, scores))
