"""Finding the anchors that correlate most with each pixel's features.

An anchor stands for eight: itself with any signs on its three odd parities. Four are its mirror
images, or *flips*, which share a regressor. The other four have the opposite *twist*, and share a
second one. All eight scores come from the anchor's products with the features of each parity.

A *choice* is `8 * anchor + 4 * twist + flip`, so its regressor is `choice >> 2`.
"""

from typing import NamedTuple

import numpy as np

from ...simd.arrays import LANES, in_pairs, padded
from ...simd.jit import step
from ...simd.linalg import peak
from ...simd.vector import (
    Vector,
    fma,
    greater_bits,
    higher,
    if_greater,
    if_higher,
    load,
    lowest_bit,
    magnitude,
    peek,
    sign_code,
    splat,
    store,
    total,
)
from .project import PARITIES

VARIANTS = 8
#: The sign that each flip gives each parity.
SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32)
#: The same for all of an anchor's variants.
VARIANT_SIGNS = np.concatenate([SIGNS, SIGNS * np.array([1, 1, 1, -1], np.float32)])
SHARERS = 4 * LANES  # shares that `sharers` looks at


class Anchors(NamedTuple):
    """Every stage's anchors and regressors, laid out for the kernels.

    Regressors give each parity's codes one after another, and then zeros to a whole vector.
    """

    rows: np.ndarray  # (stages, anchors, channels)
    columns: np.ndarray  # (stages, channels, anchors padded)
    regressors: np.ndarray  # (stages, 2 * anchors, channels in, channels out)
    pairs: np.ndarray  # the same, with two rows `in_pairs`
    transposed: np.ndarray  # and transposed, to carry a gradient back
    signs: np.ndarray  # (flip, parity in, channels out): the flip's sign of both
    signs_back: np.ndarray  # the same from codes to features
    variants: np.ndarray  # (variant, channels): its signs
    codes: int  # of all parities

    @classmethod
    def of(cls, anchors: np.ndarray, regressors: np.ndarray) -> "Anchors":
        """Lay out a model's anchors and regressors for the kernels."""
        stages, _, channels = anchors.shape
        codes = PARITIES * regressors.shape[-1]
        square = padded(regressors.reshape(stages, -1, channels, codes), channels)
        signs, signs_back = (
            padded(SIGNS[:, :, None] * SIGNS.repeat(size // PARITIES, axis=1)[:, None], channels)
            for size in (codes, channels)
        )
        return cls(
            padded(anchors),
            padded(anchors.swapaxes(1, 2), LANES),
            square,
            in_pairs(square[:, :, ::2], square[:, :, 1::2]),
            padded(square.mT),
            signs,
            signs_back,
            padded(VARIANT_SIGNS.repeat(channels // PARITIES, axis=1)),
            codes,
        )


@step
def _weigh(features: np.ndarray, at: int, anchor: np.ndarray, channel: int, sums: Vector) -> Vector:
    return fma(splat(peek(anchor, channel)), load(features, at + channel * LANES), sums)


@step
def products(features: np.ndarray, at: int, anchor: np.ndarray) -> tuple:
    """An anchor's product with a block of pixels' features, for each parity.

    The loop's length is not a constant on purpose: unrolled, its values spill from the registers.
    """
    count = len(anchor) >> 2
    even = across = down = both = splat(0)
    for channel in range(count):
        even = _weigh(features, at, anchor, channel, even)
        across = _weigh(features, at, anchor, count + channel, across)
        down = _weigh(features, at, anchor, 2 * count + channel, down)
        both = _weigh(features, at, anchor, 3 * count + channel, both)
    return even, across, down, both


@step
def best_variant(parts: tuple, index: int) -> tuple:
    """The score and the choice of the variant whose signs agree with the `products`."""
    even, across, down, both = parts
    score = (magnitude(even) + magnitude(both)) + (magnitude(across) + magnitude(down))
    return score, sign_code(VARIANTS * index, even, across, down, both)


@step
def route_row(features: np.ndarray, anchors: np.ndarray, blocks: int, choices: np.ndarray) -> None:
    """Each pixel's choice of largest absolute correlation, as int32 bits in float32 memory."""
    for block in range(blocks):
        best = winner = splat(0)
        for index in range(len(anchors)):
            parts = products(features, block * anchors.shape[1] * LANES, anchors[index])
            score, choice = best_variant(parts, index)
            best, winner = higher(score, best), if_higher(score, best, choice, winner)
        store(choices, block * LANES, winner)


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
def _store_flips(
    scores: np.ndarray, at: int, even: Vector, across: Vector, down: Vector, both: Vector
) -> None:
    store(scores, at, magnitude((even + both) + (across + down)))
    store(scores, at + LANES, magnitude((even - both) + (down - across)))
    store(scores, at + 2 * LANES, magnitude((even - both) - (down - across)))
    store(scores, at + 3 * LANES, magnitude((even + both) - (across + down)))


@step
def share_out(
    features: np.ndarray,
    start: int,
    count: int,
    columns: np.ndarray,
    band: float,
    shares: np.ndarray,
) -> np.float32:
    """By how much each of a pixel's choices scores above `1 - band` of the best, and their sum."""
    size = columns.shape[1]
    for at in range(0, size, LANES):
        even, across, down, both = by_parity(features, start, LANES, count, columns, at, size)
        _store_flips(shares, at * VARIANTS, even, across, down, both)
        _store_flips(shares, at * VARIANTS + SHARERS, even, across, down, splat(0) - both)
    floor, sums = splat(peak(shares) * (np.float32(1) - band)), splat(0)
    for at in range(0, len(shares), LANES):
        score = load(shares, at)
        share = if_greater(score, floor, score - floor, splat(0))
        store(shares, at, share)
        sums = sums + share
    return max(total(sums), np.float32(1e-37))


@step
def sharers(shares: np.ndarray, at: int) -> int:
    """A bit for each of the 64 shares from `at` on that is above zero."""
    bits = 0
    for first in range(0, SHARERS, LANES):
        bits |= greater_bits(load(shares, at + first), splat(0)) << first
    return bits


@step
def next_sharer(bits: int, shares: np.ndarray, at: int) -> tuple[int, float, int]:
    """The lowest bit's choice and share, and the bits that are left."""
    place = at + lowest_bit(bits)
    anchor, variant = (place >> 7) * LANES + (place & (LANES - 1)), (place >> 4) & (VARIANTS - 1)
    return anchor * VARIANTS + variant, peek(shares, place), bits & (bits - 1)
