"""Reading noise from the differences between adjacent planes, in which what stays cancels.

Within a plane fine texture reads as noise too, but it goes on into the next plane.
"""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.noise import Noise
from .blocks import SIDE
from .levels import Reading

_COPIES = 1e-6  # planes that differ by less than this share of their own variation are copies
_TEXTURED = 0.85  # where differences show less than this share of the noise, the rest is texture
_CHANCE = 0.06  # a correlation between planes that is smaller than this is taken for none


class FrameNoise(NamedTuple):
    """What the differences between planes show of their noise."""

    spectrum: tuple[float, ...]
    shares: tuple[float, float]  # of what single planes show, as the factors of `Noise.times`
    correlation: float  # between the noise of adjacent planes, as after resampling along them


def frame_noise(volumes: np.ndarray, spectrum: tuple[float, ...] | None) -> FrameNoise | None:
    """Read volumes (n, planes, h, w), and their spectrum unless it is given. Copies give `None`."""
    order = min(volumes.shape[1] - 1, 2)
    if not _spread(np.diff(volumes, order, axis=1)) > _COPIES * _spread(np.diff(volumes, axis=3)):
        return None
    near = far = _differences(volumes, order, 1)
    if volumes.shape[1] >= 5:  # planes two apart share no noise even where adjacent ones do
        far = _differences(volumes, order, 2)
    spectrum = far.spectrum if spectrum is None else spectrum
    within, between, adjacent = (one.pooled(spectrum) for one in (Reading(volumes), far, near))
    if not (within.noise and between.noise):
        return FrameNoise(spectrum, (1, 1), 0)
    level = between.noise.at(between.mean)
    textured = (
        level < _TEXTURED * within.noise.at(between.mean) and between.blocks > within.blocks / 4
    )
    # A correlation of r leaves `1 - 4 r / 3` of the variance in second differences.
    correlation = 0.75 * (
        1 - (adjacent.noise.at(between.quiet) / between.noise.at(between.quiet)) ** 2
    )
    return FrameNoise(
        spectrum,
        _shares(within.noise, between.noise) if textured else (1, 1),
        min(correlation, 0.5) if correlation > _CHANCE else 0,
    )


def independent_shares(volumes: np.ndarray) -> tuple[float, float]:
    """How much of the noise that planes show is new in each, as the factors of `Noise.times`."""
    order = min(volumes.shape[1] - 1, 6)
    readings = Reading(volumes), _differences(volumes, order, 1)
    return _shares(*(one.pooled(()).noise for one in readings))


def _shares(within: Noise, between: Noise) -> tuple[float, float]:
    if not (within and between):
        return 1.0, 1.0
    rise = min(between.gain / within.gain, 1) if within.gain else 1.0
    return min(between.at(within.level) / within.sigma, 1), math.sqrt(rise)


def _spread(changes: np.ndarray) -> float:
    """How much some changes vary within their own planes, at most."""
    planes = changes.reshape(*changes.shape[:2], -1)
    ranges = np.fmax.reduce(planes, 2, initial=-np.inf) - np.fmin.reduce(planes, 2, initial=np.inf)
    return float(ranges.max(initial=0))


def _differences(volumes: np.ndarray, order: int, stride: int) -> Reading:
    """Differences that have the planes' own variance, each block on its middle plane's level."""
    changes = volumes
    for _ in range(order):
        changes = changes[:, stride:] - changes[:, :-stride]
    levels = volumes[:, order // 2 * stride :][:, : changes.shape[1]]
    for axis in (2, 3):
        starts = np.arange(0, volumes.shape[axis], SIDE)
        sizes = np.diff(starts, append=volumes.shape[axis])
        means = np.add.reduceat(levels, starts, axis) / sizes.reshape(-1, *[1] * (3 - axis))
        levels = means.repeat(sizes, axis)
    return Reading(changes / math.sqrt(math.comb(2 * order, order)) + levels)
