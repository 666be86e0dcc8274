"""Routing each pixel to its nearest anchor, and regressing its features to a code.

An anchor stands for itself and its three mirror images, or *flips*, which negate the channels of
odd parity. They share one regressor. Their four scores come from one product with the anchor.
"""

from typing import NamedTuple

import numpy as np

from ...simd.arrays import LANES, padded
from ...simd.jit import step
from ...simd.linalg import peak
from ...simd.shuffles import SQUARE, transpose_square
from ...simd.vector import (
    fma,
    greater_bits,
    higher,
    if_greater,
    if_higher,
    load,
    lowest_bit,
    magnitude,
    peek,
    poke,
    signed_like_product,
    splat,
    store,
    total,
)
from .project import PARITIES

FLIPS = 4
#: The sign that each flip gives each parity.
SIGNS = np.float32(
    [[(-1) ** (flip & parity).bit_count() for parity in range(4)] for flip in range(4)]
)


class Anchors(NamedTuple):
    """Every stage's anchors and regressors, laid out for the kernels."""

    rows: np.ndarray  # (stages, anchors, channels)
    columns: np.ndarray  # (stages, channels, anchors padded)
    regressors: np.ndarray  # (stages, anchors, channels in, channels out)
    signs: np.ndarray  # (flip, parity in, channels out): the flip's sign of both

    @classmethod
    def of(cls, anchors: np.ndarray, regressors: np.ndarray) -> "Anchors":
        """From the arrays of a model."""
        each = SIGNS.repeat(anchors.shape[-1] // PARITIES, axis=1)
        signs = SIGNS[:, :, None] * each[:, None]
        return cls(
            *map(padded, (anchors, padded(anchors.swapaxes(1, 2), LANES), regressors, signs))
        )


@step
def shrinkage(squares: object, energy: object, threshold: float) -> object:
    """The share of a feature that is taken for noise; its square and the energy are in sigmas."""
    return splat(threshold) / (squares + energy + splat(threshold))


@step
def block_energy(features: np.ndarray, at: int, channels: int, precision: object) -> object:
    """The mean square of each pixel's features, over its noise's variance."""
    energy = splat(0)
    for channel in range(channels):
        value = load(features, at + channel * LANES) * precision
        energy = fma(value, value, energy)
    return energy * splat(1 / channels)


@step
def shrink_row(
    features: np.ndarray,
    precision: np.ndarray,
    thresholds: np.ndarray,
    blocks: int,
    out: np.ndarray,
) -> None:
    """Scale each feature by a Wiener gain with a learned threshold."""
    for block in range(blocks):
        first, inverse = block * len(thresholds) * LANES, load(precision, block * LANES)
        energy = block_energy(features, first, len(thresholds), inverse)
        for channel in range(len(thresholds)):
            value = load(features, first + channel * LANES)
            lost = shrinkage((value * inverse) * (value * inverse), energy, thresholds[channel])
            store(out, first + channel * LANES, value - value * lost)


@step
def _weigh(features: np.ndarray, at: int, anchor: np.ndarray, channel: int, sums: object) -> object:
    return fma(splat(peek(anchor, channel)), load(features, at + channel * LANES), sums)


@step
def _challenge(best: tuple, first: object, second: object, label: object) -> tuple:
    """Two flips score `|first + second|` and `|first - second|`. The label's sign says which."""
    score = magnitude(first) + magnitude(second)
    winner = if_higher(score, best[0], signed_like_product(label, first, second), best[1])
    return higher(score, best[0]), winner


@step
def route_row(
    features: np.ndarray, anchors: np.ndarray, count: int, blocks: int, choices: np.ndarray
) -> None:
    """Each pixel's anchor times four plus its flip, by largest absolute correlation."""
    for block in range(blocks):
        at, best = block * PARITIES * count * LANES, (splat(0), splat(0.5))
        for index in range(len(anchors)):
            anchor, label = anchors[index], np.float32(FLIPS * index) + np.float32(0.5)
            even = across = down = both = splat(0)
            for channel in range(count):
                even = _weigh(features, at, anchor, channel, even)
                across = _weigh(features, at, anchor, count + channel, across)
                down = _weigh(features, at, anchor, 2 * count + channel, down)
                both = _weigh(features, at, anchor, 3 * count + channel, both)
            best = _challenge(best, even + both, across + down, splat(label))
            best = _challenge(best, even - both, down - across, splat(label + np.float32(1)))
        store(choices, block * LANES, best[1])


@step
def _chosen(label: float) -> int:
    """Flips 0 and 3 share a label, as do 1 and 2."""
    return np.int64(abs(label)) ^ (3 * (label < 0))


@step
def by_parity(
    values: np.ndarray, start: int, stride: int, count: int, matrix: np.ndarray, at: int, pitch: int
) -> tuple:
    """A pixel's channels, `stride` apart, times 16 columns of a matrix: a sum for each parity."""
    a = b = c = d = splat(0)
    part, rows = count * stride, count * pitch
    for channel in range(count):
        x, row = start + channel * stride, at + channel * pitch
        a = fma(splat(peek(values, x)), load(matrix, row), a)
        b = fma(splat(peek(values, x + part)), load(matrix, row + rows), b)
        c = fma(splat(peek(values, x + 2 * part)), load(matrix, row + 2 * rows), c)
        d = fma(splat(peek(values, x + 3 * part)), load(matrix, row + 3 * rows), d)
    return a, b, c, d


@step
def regress(
    values: np.ndarray,
    start: int,
    stride: int,
    count: int,
    regressors: np.ndarray,
    signs: np.ndarray,
    choice: int,
    column: int,
) -> object:
    """Sixteen channels of a pixel's code: its features flipped, regressed and flipped back."""
    width = PARITIES * count
    first = (choice >> 2) * width * width + column
    a, b, c, d = by_parity(values, start, stride, count, regressors, first, width)
    at = (choice & 3) * PARITIES * width + column
    sums = fma(a, load(signs, at), b * load(signs, at + width))
    return sums + fma(c, load(signs, at + 2 * width), d * load(signs, at + 3 * width))


@step
def place_of(x: int, channels: int) -> int:
    """Where a pixel's first channel lies in a row of blocks."""
    return (x & -LANES) * channels + (x & (LANES - 1))


@step
def regress_row(
    features: np.ndarray,
    count: int,
    regressors: np.ndarray,
    signs: np.ndarray,
    choices: np.ndarray,
    width: int,
    codes: np.ndarray,
) -> None:
    """Each pixel's code from its one regressor, by pixel."""
    channels = PARITIES * count
    for x in range(width):
        start, choice = place_of(x, channels), _chosen(peek(choices, x))
        for column in range(0, channels, LANES):
            code = regress(features, start, LANES, count, regressors, signs, choice, column)
            store(codes, x * channels + column, code)


@step
def _share_out(
    features: np.ndarray,
    start: int,
    count: int,
    columns: np.ndarray,
    band: float,
    shares: np.ndarray,
) -> float:
    """By how much each (flip, anchor) scores above `1 - band` of the best. Returns their sum."""
    size = columns.shape[1]
    for at in range(0, size, LANES):
        even, across, down, both = by_parity(features, start, LANES, count, columns, at, size)
        store(shares, at, magnitude((even + both) + (across + down)))
        store(shares, at + size, magnitude((even - both) + (down - across)))
        store(shares, at + 2 * size, magnitude((even - both) - (down - across)))
        store(shares, at + 3 * size, magnitude((even + both) - (across + down)))
    floor, sums = splat(peak(shares) * (np.float32(1) - band)), splat(0)
    for at in range(0, len(shares), LANES):
        score = load(shares, at)
        share = if_greater(score, floor, score - floor, splat(0))
        store(shares, at, share)
        sums = sums + share
    return max(total(sums), np.float32(1e-37))


@step
def sharers(shares: np.ndarray, at: int) -> int:
    """A bit for each (flip, anchor) that has a share, of the 16 anchors from `at` on."""
    bits = 0
    for flip in range(FLIPS):
        bits |= greater_bits(load(shares, at + flip * (len(shares) >> 2)), splat(0)) << flip * LANES
    return bits


@step
def next_sharer(bits: int, shares: np.ndarray, at: int) -> tuple[int, float, int]:
    """The lowest bit's choice and share, and the bits that are left."""
    bit = lowest_bit(bits)
    flip, anchor = bit >> 4, at + (bit & (LANES - 1))
    return (
        anchor * FLIPS + flip,
        peek(shares, flip * (len(shares) >> 2) + anchor),
        bits & (bits - 1),
    )


@step
def blend_row(
    features: np.ndarray,
    count: int,
    anchors: Anchors,
    stage: int,
    band: float,
    shares: np.ndarray,
    sums: np.ndarray,
    width: int,
    codes: np.ndarray,
) -> None:
    """Each pixel's code from all regressors whose anchors score within `band` of the best.

    Their weights are continuous in the features, so the code is too.
    """
    channels, regressors, signs = PARITIES * count, anchors.regressors[stage], anchors.signs
    for x in range(width):
        start = place_of(x, channels)
        poke(sums, x, _share_out(features, start, count, anchors.columns[stage], band, shares[x]))
    for x in range(width):
        start, unit = place_of(x, channels), np.float32(1) / peek(sums, x)
        for column in range(0, channels, LANES):
            store(codes, x * channels + column, splat(0))
        for at in range(0, anchors.columns.shape[2], LANES):
            bits = sharers(shares[x], at)
            while bits:
                choice, share, bits = next_sharer(bits, shares[x], at)
                for column in range(0, channels, LANES):
                    code = regress(features, start, LANES, count, regressors, signs, choice, column)
                    to = x * channels + column
                    store(codes, to, fma(splat(share * unit), code, load(codes, to)))


@step
def to_plain(
    by_pixel: np.ndarray, channels: int, width: int, plain: np.ndarray, start: int, pitch: int
) -> None:
    """Turn a row held by pixel into a plain one."""
    for channel in range(0, channels, SQUARE):
        for x in range(0, width, SQUARE):
            to = start + channel * pitch + x
            transpose_square(by_pixel, x * channels + channel, channels, plain, to, pitch)
