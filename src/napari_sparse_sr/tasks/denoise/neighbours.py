"""How a plane differs from its neighbours, as three bands from the fastest change to the slowest.

The plane less all three is a weighted mean of its neighbourhood.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core.axes import lengths

BANDS = 3
# The reach and the width of the means whose differences are the bands along one axis. The coarse
# octaves hold an object's light, and the longest mean would spread that over too many planes.
_ALONG_ONE = (1, 0.9), (3, 1.8), (7, 4.0)
_COARSE = 2  # the first such octave
_ALONG_TWO = 3, 2.0  # with two axes, there is one mean along each


class Along(NamedTuple):
    """An axis whose planes may help each other."""

    axis: int
    size: int
    correlation: float = 0.0  # between the noise of adjacent planes


class Bands(NamedTuple):
    """The bands of one plane."""

    planes: np.ndarray  # the numbers of those that it reads
    weights: np.ndarray  # (bands, planes): each band sums to zero
    covariance: np.ndarray  # of the noise in the plane itself and in each band


def reach(axes: int) -> int:
    """How many planes to each side are read, along each of so many axes."""
    return (0, _ALONG_ONE[-1][0], _ALONG_TWO[0])[axes]


def bands_at(along: Sequence[Along], spans: Sequence[slice], number: int, octave: int) -> Bands:
    """An octave's bands for one of the planes that fill spans of the axes, counted by rows."""
    most, sizes = reach(len(along)), lengths(tuple(spans))
    place = np.array(np.unravel_index(number, sizes))
    sides = tuple(
        (min(span.start + at, most), min(one.size - 1 - span.start - at, most), one.correlation)
        for one, span, at in zip(along, spans, place.tolist(), strict=True)
    )
    offsets, weights, covariance = _bands(sides, octave)
    return Bands(np.ravel_multi_index(tuple((offsets + place).T), sizes), weights, covariance)


def _mean(offsets: np.ndarray, most: int, width: float, octave: int) -> np.ndarray:
    """The weights of a local straight line's value, which follows a trend to a series' end.

    That doubles the noise there, so in the finest octave, which holds no light, it is held back.
    """
    window = np.exp(-0.5 * (offsets / width) ** 2) * (np.abs(offsets) <= most)
    window /= window.sum()
    centred, ridge = offsets - window @ offsets, 0.05 if octave else width**3 / 3
    return window * (1 - centred * (window @ offsets) / (window @ centred**2 + ridge))


@lru_cache(256)
def _bands(sides: tuple[tuple[int, int, float], ...], octave: int) -> tuple[np.ndarray, ...]:
    """`Bands` with the planes as offsets. A side is the planes before, after, and a correlation."""
    offsets = [np.arange(-before, after + 1) for before, after, _ in sides]
    own = [1.0 * (one == 0) for one in offsets]
    noise = [
        np.eye(len(one)) + side[2] * (np.abs(one - one[:, None]) == 1)
        for one, side in zip(offsets, sides, strict=True)
    ]
    if len(sides) == 1:
        means = [own[0], *(_mean(offsets[0], *one, octave) for one in _ALONG_ONE)]
        if octave >= _COARSE:
            means[-1] = means[-2]
        filters, joint = np.array([own[0], *-np.diff(means, axis=0)]), noise[0]
    else:
        slow = [_mean(one, *_ALONG_TWO, octave) for one in offsets]
        fast = [one - mean for one, mean in zip(own, slow, strict=True)]
        pairs = own, fast, (fast[0], slow[1]), (slow[0], fast[1])
        filters, joint = np.array([np.kron(*pair) for pair in pairs]), np.kron(*noise)
    places = np.stack(np.meshgrid(*offsets, indexing="ij"), -1).reshape(-1, len(sides))
    covariance = filters @ joint @ filters.T + 1e-9 * np.eye(1 + BANDS)
    return places, filters[1:].astype(np.float32), covariance.astype(np.float32)
