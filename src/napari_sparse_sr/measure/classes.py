"""Telling masks, labels, land cover and bit fields from intensities.

Whole numbers are classes unless they show the levels of a measurement. A value is a *level* if its
pixels mostly stand alone, as noise and steep slopes leave them, or if it borders chiefly on the
next lower and the next higher value. Dim photon counts have few levels, and are known by being
speckled and growing rarer with each count.
"""

import math
from enum import IntEnum

import numpy as np

from .sample import Sample

_STEPS = 500  # between unequal neighbours, which are enough to judge by
_VARIED = 0.35  # the share of equal neighbours under which nothing more is measured
_RUN = 7  # consecutive values, all but one of them levels, that nested masks do not reach
_MANY = 16, 0.1  # levels that stand alone, and their share, beyond any map's rare classes
_SPECKLE = 10, 0.1  # lone pixels that show photons, and their share; photons have 0.14 or more
_TRACE = 0.01, 0.25  # lone pixels to a step, and the share of levels, that leave room for doubt


class Verdict(IntEnum):
    """What a channel's values look like."""

    INTENSITIES = 0
    DOUBTFUL = 1  # classes, with a trace of noise or of levels
    CLASSES = 2


def find_classes(sample: Sample) -> tuple[Verdict, ...]:
    """For each channel, whether it looks like a mask, labels or bit fields."""
    source, channel_axis = sample.source, sample.axes.channel
    if source.dtype == bool:
        return (Verdict.CLASSES,) * (1 if channel_axis is None else source.shape[channel_axis])
    unsure = {}
    for at, channel in enumerate(sample.values):
        colours = channel.reshape(len(channel), -1, *channel.shape[-2:])
        if not any(map(_plainly_intensities, colours)):
            unsure[at] = colours
    blank = [at for at, colours in unsure.items() if sum(map(_count_steps, colours)) < _STEPS]
    if blank and sample.values[0, 0].size < sample.frame_count * math.prod(sample.plane):
        unsure |= sample.search(blank)
    return tuple(
        _judge_colours(unsure[at]) if at in unsure else Verdict.INTENSITIES
        for at in range(len(sample.values))
    )


def _plainly_intensities(windows: np.ndarray) -> bool:
    """Whether windows (n, h, w), with NaN in gaps, have fractions or mostly unequal neighbours."""
    rows = windows[:, :: 4 if windows.shape[1] > 16 else 1]
    steps = np.abs(rows[..., 1:] - rows[..., :-1])
    equal, unequal = np.count_nonzero(steps == 0), np.count_nonzero(steps > 0)
    return bool(equal < _VARIED * (equal + unequal)) or _has_fractions(rows)


def _count_steps(windows: np.ndarray) -> int:
    """Count the pairs of neighbours whose values differ."""
    return sum(int(np.count_nonzero(np.abs(np.diff(windows, axis=axis)) > 0)) for axis in (1, 2))


def judge(windows: np.ndarray) -> Verdict:
    """Judge windows (n, h, w) of floats with NaN in gaps. Flat ones are intensities."""
    known = ~np.isnan(windows)
    varies = np.fmax.reduce(windows, (1, 2)) > np.fmin.reduce(windows, (1, 2))
    if _has_fractions(windows) or not varies.any():
        return Verdict.INTENSITIES
    values, ranks, counts = np.unique(windows[known], return_inverse=True, return_counts=True)
    ranked = np.full(windows.shape, np.nan, np.float32)
    ranked[known] = ranks
    alone, crowded = (found[known] for found in _lone_pixels(ranked))
    alone &= crowded | (counts[ranks] > 1)  # a speck with a value of its own is a label
    scattered, lone = 2 * np.bincount(ranks, alone) > counts, int(alone.sum())
    levels = scattered | _between_neighbours(ranked, len(values))
    in_a_run = np.convolve(levels, np.ones(_RUN)).max() >= _RUN - 1
    many = scattered.sum() >= max(_MANY[0], _MANY[1] * len(values))
    if in_a_run or many or _are_counts(values, counts, lone):
        return Verdict.INTENSITIES
    doubtful = lone > _TRACE[0] * _count_steps(ranked) or levels.mean() > _TRACE[1]
    return Verdict.DOUBTFUL if doubtful else Verdict.CLASSES


def _are_counts(values: np.ndarray, counts: np.ndarray, lone: int) -> bool:
    """Whether evenly spaced values, with `lone` pixels, grow rarer away from the commonest."""
    common = counts >= 5  # chance orders the rest
    ladder, tally = values[common], counts[common]
    if len(ladder) < 2 or lone < max(_SPECKLE[0], _SPECKLE[1] * (counts.sum() - counts.max())):
        return False
    if len(values) == 2:
        return values.tolist() == [0, 1]
    rises, peak = np.diff(tally), tally.argmax()
    slack = 3 * np.sqrt(tally[1:])
    falls = np.where(np.arange(len(rises)) < peak, rises > -slack, rises < slack)
    return bool(falls.all() and np.ptp(np.diff(ladder)) <= 0.2 * np.diff(ladder).min())


def _has_fractions(windows: np.ndarray) -> bool:
    return bool((np.abs(windows - np.rint(windows)) > 0).any())


def _lone_pixels(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the pixels that equal none of their neighbours, and those among five values or more."""
    height, width = ranks.shape[1:]
    bordered = np.pad(ranks, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    around = [bordered[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3) if y * x != 1]
    alone = ~np.any([one == ranks for one in around], axis=0) & ~np.isnan(ranks)
    ordered, crowded = np.sort([one[alone] for one in around], axis=0), np.zeros_like(alone)
    crowded[alone] = (np.diff(ordered, axis=0) > 0).sum(axis=0) >= 4
    return alone, crowded


def _between_neighbours(ranks: np.ndarray, count: int) -> np.ndarray:
    """For each value, whether the next lower and higher ones border on it more than any other."""
    pairs = (ranks[:, 1:], ranks[:, :-1]), (ranks[..., 1:], ranks[..., :-1])
    found = [(a[unequal], b[unequal]) for a, b in pairs for unequal in [np.abs(a - b) > 0]]
    one, other = (np.concatenate(side).astype(np.int64) for side in zip(*found, strict=True))
    codes, lengths = np.unique([one * count + other, other * count + one], return_counts=True)
    own, beside = np.divmod(codes, count)
    between = np.ones(count, bool)
    for side in (-1, 1):
        nearest, farther = np.zeros((2, count), np.int64)
        distances = (beside - own) * side
        nearest[own[distances == 1]] = lengths[distances == 1]
        np.maximum.at(farther, own[distances > 1], lengths[distances > 1])
        between &= nearest > farther
    return between


def _judge_colours(colours: np.ndarray) -> Verdict:
    """The verdict on the colour that looks least like classes, among those that vary."""
    varied = [one for one in colours if np.fmax.reduce(one, None) > np.fmin.reduce(one, None)]
    return min(map(judge, varied), default=Verdict.INTENSITIES)
