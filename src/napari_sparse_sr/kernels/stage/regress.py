"""Regressing each pixel's features to a code: flipped, multiplied, and flipped back."""

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import step
from ...simd.shuffles import SQUARE, transpose_square
from ...simd.vector import Vector, fma, load, low_halves, peek, poke, splat, store
from .project import PARITIES
from .route import SHARERS, Anchors, by_parity, next_sharer, share_out, sharers


@step
def _unflip(parts: tuple, signs: np.ndarray, choice: int, width: int, column: int) -> Vector:
    at = (choice & 3) * PARITIES * width + column
    sums = fma(parts[0], load(signs, at), parts[1] * load(signs, at + width))
    sums = fma(parts[2], load(signs, at + 2 * width), sums)
    return fma(parts[3], load(signs, at + 3 * width), sums)


@step
def regress(
    values: np.ndarray,
    start: int,
    stride: int,
    count: int,
    width: int,
    regressors: np.ndarray,
    signs: np.ndarray,
    choice: int,
    column: int,
) -> Vector:
    """Sixteen channels of the code of a pixel whose features lie `stride` apart.

    Each parity has `count` features, and the regressors are `width` square.
    """
    first = (choice >> 2) * width * width + column
    parts = by_parity(values, start, stride, count, regressors, first, width)
    return _unflip(parts, signs, choice, width, column)


@step
def _one_parity(
    features: np.ndarray, start: int, count: int, pairs: np.ndarray, at: int, parity: int
) -> Vector:
    width, first = PARITIES * count, parity * count
    sums = splat(-0.0)
    for channel in range(first, first + count, 2):
        words, x = load(pairs, at + (channel >> 1) * width), start + channel * LANES
        sums = fma(splat(peek(features, x)), words, sums)
        sums = fma(splat(peek(features, x + LANES)), low_halves(words), sums)
    return sums


@step
def place_of(x: int, channels: int) -> int:
    """Where a pixel's first channel lies in a row of blocks."""
    return (x & -LANES) * channels + (x & (LANES - 1))


@step
def _regress_row(
    features: np.ndarray,
    count: int,
    wanted: int,
    pairs: np.ndarray,
    signs: np.ndarray,
    choices: np.ndarray,
    codes: np.ndarray,
) -> None:
    width = PARITIES * count
    for x in range(len(choices)):
        start, choice = place_of(x, width), np.int64(peek(choices, x))
        for column in range(0, wanted, LANES):
            at = (choice >> 2) * (width * width // 2) + column
            parts = (
                _one_parity(features, start, count, pairs, at, 0),
                _one_parity(features, start, count, pairs, at, 1),
                _one_parity(features, start, count, pairs, at, 2),
                _one_parity(features, start, count, pairs, at, 3),
            )
            store(codes, x * width + column, _unflip(parts, signs, choice, width, column))


@step
def regress_row(
    features: np.ndarray, anchors: Anchors, stage: int, choices: np.ndarray, codes: np.ndarray
) -> None:
    """Each pixel's code from its one choice, by pixel. Loads bound this, so weights are paired."""
    count, pairs = anchors.rows.shape[2] // PARITIES, anchors.pairs[stage]
    if (count, anchors.codes) == (4, 12):  # as constants, they unroll the loops over channels
        _regress_row(features, 4, 12, pairs, anchors.signs, choices, codes)
    else:
        _regress_row(features, count, anchors.codes, pairs, anchors.signs, choices, codes)


@step
def blend_row(
    features: np.ndarray,
    anchors: Anchors,
    stage: int,
    band: float,
    shares: np.ndarray,
    sums: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Each pixel's code from all choices that score within `band` of the best, by pixel.

    Their weights are continuous in the features, so the code is too.
    """
    channels, regressors, signs = anchors.rows.shape[2], anchors.regressors[stage], anchors.signs
    count, columns = channels // PARITIES, anchors.columns[stage]
    for x in range(len(sums)):
        poke(sums, x, share_out(features, place_of(x, channels), count, columns, band, shares[x]))
    for x in range(len(sums)):
        start, unit = place_of(x, channels), np.float32(1) / peek(sums, x)
        for column in range(0, channels, LANES):
            store(codes, x * channels + column, splat(0))
        for at in range(0, shares.shape[1], SHARERS):
            bits = sharers(shares[x], at)
            while bits:
                choice, share, bits = next_sharer(bits, shares[x], at)
                for column in range(0, anchors.codes, LANES):
                    code = regress(
                        features, start, LANES, count, channels, regressors, signs, choice, column
                    )
                    to = x * channels + column
                    store(codes, to, fma(splat(share * unit), code, load(codes, to)))


@step
def to_plain(
    by_pixel: np.ndarray,
    room: int,
    channels: int,
    width: int,
    plain: np.ndarray,
    start: int,
    pitch: int,
) -> None:
    """Make plain a row whose pixels lie `room` apart. Channels are rounded up to eight."""
    for channel in range(0, channels, SQUARE):
        for x in range(0, width, SQUARE):
            to = start + channel * pitch + x
            transpose_square(by_pixel, x * room + channel, room, plain, to, pitch)
