"""Estimating noise, and how it grows with intensity, from 8x8 blocks.

White noise has the same energy at every frequency, and scenes have least at the highest.
Blocks are weighted by how quiet their middle frequencies are, and the noise is read from
their highest ones. For noise the two are independent, so the choice does not bias the reading.
Weights are continuous in the data, so rounding cannot make the estimate jump.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..simd.arrays import aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, multiply

SIDE = 8
_FREQUENCY = np.add.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
_HIGHEST = _FREQUENCY >= 11
_MIDDLE = (_FREQUENCY >= 3) & ~_HIGHEST
_LOW = _MIDDLE & (_FREQUENCY < 7)
_ALIASED, _MOST_ALIASED = 0.1, 0.25  # the share of that excess, and at most of the noise
_QUIET = 0.1  # the share of blocks that have full weight
_BANDS = np.array([0.0, 0.08, 0.25, 0.55, 1.0])  # of the intensity range
_ENOUGH = 4.0  # blocks' worth of weight for a band to be read


class Noise(NamedTuple):
    """Noise of variance `sigma**2 + gain * max(intensity - level, 0)`."""

    sigma: float = 0.0
    gain: float = 0.0
    level: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.sigma or self.gain)

    def scaled(self, factor: float) -> "Noise":
        """The noise of the image times `factor`."""
        return Noise(self.sigma * factor, self.gain * factor, self.level * factor)


def cut_blocks(planes: np.ndarray) -> np.ndarray:
    """The whole 8x8 blocks of planes of shape (n, h, w), as rows of 64."""
    count, down, across = len(planes), planes.shape[1] // SIDE, planes.shape[2] // SIDE
    cut = planes[:, : down * SIDE, : across * SIDE].reshape(count, down, SIDE, across, SIDE)
    return cut.swapaxes(2, 3).reshape(-1, SIDE**2)


@cache
def _transform() -> np.ndarray:
    waves = np.cos(np.outer(np.arange(SIDE) + 0.5, np.arange(SIDE)) * np.pi / SIDE)
    waves /= np.linalg.norm(waves, axis=0)
    return padded(np.kron(waves, waves))


def _split(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shapes = aligned_zeros(round_up(len(blocks), GROUP), SIDE**2)
    levels, spans = np.zeros(len(blocks)), np.zeros(len(blocks))
    _normalise(np.ascontiguousarray(blocks), shapes, levels, spans)
    return shapes, levels, spans


def usable_blocks(blocks: np.ndarray) -> int:
    """How many blocks have no gap, no constant part and over two levels."""
    return int(np.count_nonzero(_split(blocks)[2]))


def estimate_noise(blocks: np.ndarray, aliased: bool = False) -> Noise:
    """The noise in float64 blocks, shape (n, 64), in which missing pixels are NaN.

    An instrument with little blur folds texture into the highest frequencies. With `aliased`,
    a share of what the quiet blocks' low frequencies have in excess is taken off for that.
    """
    shapes, levels, spans = _split(blocks)
    usable = np.flatnonzero(spans)
    if not len(usable):
        return Noise()
    spectra = np.empty_like(shapes)
    multiply(shapes, _transform(), spectra)
    energies, levels, unit = np.square(spectra[usable]), levels[usable], spans.max()
    gains = (spans[usable] / unit) ** 2
    middle = energies[:, _MIDDLE].mean(axis=1) * gains + 1e-300
    order = np.argsort(middle)
    highest, low = ((energies[:, part].mean(axis=1) * gains)[order] for part in (_HIGHEST, _LOW))
    middle, levels = middle[order], levels[order]
    darkest, span = levels.min(), np.ptp(levels)
    places = (levels - darkest) / (span or 1)

    def read(members: np.ndarray) -> tuple[float, float, float]:
        count, place, found = _read(middle, highest, places, members)
        if aliased:
            excess = _read(middle, low, places, members)[2] - found
            found -= min(max(_ALIASED * excess, 0), _MOST_ALIASED * found)
        return count, place, found

    _, level, variance = read(np.ones(len(places)))
    bands = [read(np.interp(places, _BANDS, peak)) for peak in np.eye(len(_BANDS))]
    bands = [band for band in bands if band[0] >= _ENOUGH and band[1] - level > 0.1]
    if not bands:  # bright objects are few, so take all their blocks together
        bands = [read(np.interp(places - level, (0.1, 0.2), (0, 1)))]
    # Texture only adds, so the line of variance against intensity stays under every band.
    slopes = [(found - variance) / (place - level) for count, place, found in bands if count]
    slope = max(min(slopes, default=0.0), 0.0) if variance else 0.0
    start = max(level - variance / 2 / slope, 0) if slope else level
    floor = variance - slope * (level - start)
    return Noise(
        math.sqrt(floor) * unit,
        slope * unit * (unit / span) if slope else 0.0,
        darkest + start * span,
    )


@kernel
def _read(
    middle: np.ndarray, highest: np.ndarray, places: np.ndarray, members: np.ndarray
) -> tuple[float, float, float]:
    """A band's size, and the level and variance of its quiet blocks; `middle` is sorted."""
    size = 0.0
    for member in members:
        size += member
    if size < 1:
        return 0.0, 0.0, 0.0
    quietest = max(_QUIET * size, min(_ENOUGH, size))
    left, logarithm = quietest, 0.0
    for block in range(len(members)):
        share = min(members[block], left)
        if share > 0:
            logarithm += share * math.log(middle[block])
            left -= share
    quiet = math.exp(logarithm / quietest)
    weights = place = variance = 0.0
    for block in range(len(members)):
        weight = members[block] * min(1.3 * quiet / middle[block], 1) ** 4
        weights += weight
        place += weight * places[block]
        variance += weight * highest[block]
    return size, place / weights, variance / weights


@step
def _has_flat_quarter(block: np.ndarray) -> bool:
    for corner in (0, 4, 4 * SIDE, 4 * SIDE + 4):
        flat = True
        for pixel in range(16):
            flat &= block[corner + pixel // 4 * SIDE + pixel % 4] == block[corner]
        if flat:
            return True
    return False


@step
def _has_two_levels(block: np.ndarray) -> bool:
    other = block[0]
    for value in block:
        if value != block[0] and value != other:
            if other != block[0]:
                return False
            other = value
    return True


@kernel
def _normalise(
    blocks: np.ndarray, shapes: np.ndarray, levels: np.ndarray, spans: np.ndarray
) -> None:
    """Split blocks into level, span and shape; gaps, saturation and line art get a span of 0."""
    for row in range(len(blocks)):
        block = blocks[row]
        offset = span = 0.0
        for value in block:
            offset += value - block[0]
            span += abs(value - block[0])
        if 1e-300 < span < np.inf and not (_has_flat_quarter(block) or _has_two_levels(block)):
            levels[row], spans[row] = block[0] + offset / len(block), span
            for pixel in range(len(block)):
                shapes[row, pixel] = (block[pixel] - block[0]) * (1 / span)


def variance_map(planes: np.ndarray, noise: Noise, unit: float = 1.0) -> np.ndarray:
    """Each pixel's noise variance over `unit**2`, as float32; the outermost get the least."""
    out = np.full(planes.shape, (noise.sigma / unit) ** 2, np.float32)
    if noise.gain:
        number = planes.dtype.type
        gain = min(noise.gain / unit / unit, float(np.finfo(number).max))
        _add_shot_noise(planes, number(gain), number(noise.level), out)
    return out


def precision_map(planes: np.ndarray, noise: Noise) -> np.ndarray:
    """One over each pixel's standard deviation, which fits float32 where its square may not."""
    inverse = np.float32(min(1 / noise.sigma, 1e37))
    if not noise.gain:
        return np.full(planes.shape, inverse)
    out = variance_map(planes, noise, noise.sigma)
    return np.divide(inverse, np.sqrt(out, out=out), out=out)


@kernel
def _add_shot_noise(planes: np.ndarray, gain: float, level: float, out: np.ndarray) -> None:
    for n in range(len(planes)):
        for y in range(1, planes.shape[1] - 1):
            above, below, sums = planes[n, y - 1, 1:], planes[n, y + 1, 1:], out[n, y, 1:]
            left, right = planes[n, y], planes[n, y, 2:]
            for x in range(len(right)):
                # The neighbours' mean: the pixel's own noise would pick its variance.
                excess = (above[x] - level + (below[x] - level)) + (
                    left[x] - level + (right[x] - level)
                )
                sums[x] += gain * max(excess, np.float32(0)) * np.float32(0.25)
