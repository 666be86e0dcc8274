"""Scoring a model beside bicubic on the user's images."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from ...core.work import Work
from ...engine.job import Job
from ...measure.defects import without_defects
from ...methods.model import Model, Report, Score
from ...training.pairs import read_pairs
from ...training.planes import spread
from ...training.reading import TrainingImage, read_planes, sample_windows
from ...training.scoring import score, simulate
from ..chain import plan
from ..isotropic.learning import section_job
from ..options import Options
from ..request import Request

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


def evaluate_model(
    model: Model,
    sources: Sequence[TrainingImage],
    truths: Sequence[TrainingImage] | None,
    options: Options,
    rng: np.random.Generator,
    work: Work,
) -> Evaluation:
    """Score on simulated recordings of `sources`, or on the sources against their `truths`."""
    by_image: list[Score] = []
    by_channel: dict[int, list[Score]] = {}
    for index, source in enumerate(sources):
        if truths is None:
            channels = _simulated(source, model, rng, work)
        else:
            channels = _paired(source, truths[index], model, work)
        scores: list[Score] = []
        for channel, cases in enumerate(channels):
            own = _for_channel(options, channel, len(channels))
            if found := score_cases(cases, model, own, work.quiet()):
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
    source: TrainingImage, model: Model, rng: np.random.Generator, work: Work
) -> list[list[Case]]:
    """Each channel's sampled planes, with their recordings through the model's optics."""
    channels = []
    windows = read_planes(source, sample_windows(source, _BUDGET, _SIDE), work)
    for channel in zip(*windows, strict=True):
        planes = channel if model.optics.is_papers_setting else list(map(without_defects, channel))
        ratio = spread(planes) / model.contrast
        channels.append([(plane, simulate(plane, model, ratio, rng)) for plane in planes])
    return channels


def _paired(
    source: TrainingImage, truth: TrainingImage, model: Model, work: Work
) -> list[list[Case]]:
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


def score_cases(cases: Iterable[Case], model: Model, options: Options, work: Work) -> list[Score]:
    """The score of a model on each case that has something to compare."""
    options = replace(options, classes=False)

    def job(low: np.ndarray) -> Job:
        if model.is_axial:
            return section_job(low, model, options)
        return plan(Request.of_plane(low, options, work, model))

    scores = (score(job(low), truth, work) for truth, low in cases if low is not None)
    return list(filter(None, scores))
