"""Routing and regression on whole images, as training runs them, and their derivatives.

Moving an anchor or a feature moves a boundary, and hands the pixels near it from one regressor to
another. That changes the error by the difference of the two codes' *worths*, their products with
the error's gradient. Blending makes this an exact derivative. Without blending it is estimated
from each pixel's runner-up, if that scores within a band of the best.
"""

from typing import NamedTuple

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import kernel, step
from ...simd.shuffles import SQUARE, transpose_square
from ...simd.vector import (
    Vector,
    fma,
    higher,
    if_greater,
    if_higher,
    load,
    magnitude,
    peek,
    splat,
    store,
    total,
)
from .project import PARITIES
from .regress import blend_row, regress, regress_row, to_plain
from .route import SHARERS, Anchors, best_variant, next_sharer, products, sharers


class Rivals(NamedTuple):
    """What routing without blending found, by row."""

    bits: np.ndarray  # (rows, 3, width): the best choice, the runner-up, and their closeness
    choices: np.ndarray  # the same memory, as int32


class Totals(NamedTuple):
    """One stage's gradients."""

    regressors: np.ndarray
    anchors: np.ndarray
    use: np.ndarray  # the pixels that each anchor served


@step
def _rank(top: tuple, score: Vector, choice: Vector) -> tuple:
    """The best score and its choice, and the next and its choice, after one more."""
    best, winner, second, rival = top
    loser, lost = if_higher(score, best, best, score), if_higher(score, best, winner, choice)
    winner, rival = if_higher(score, best, choice, winner), if_higher(loser, second, lost, rival)
    return higher(score, best), winner, higher(loser, second), rival


@step
def _lesser(left: Vector, right: Vector) -> Vector:
    return if_higher(magnitude(left), magnitude(right), magnitude(right), magnitude(left))


@step
def _turn(part: Vector, least: Vector) -> Vector:
    return if_higher(magnitude(part), least, part, splat(-1) * part)


@kernel
def nearest_forward(
    features: np.ndarray,
    anchors: Anchors,
    stage: int,
    band: float,
    rivals: Rivals,
    by_pixel: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Each row's codes from the nearest anchors, into plain rows a vector in from each side."""
    channels, width = features.shape[2], features.shape[1] * LANES
    for y in range(len(features)):
        for x in range(0, width, LANES):
            top = splat(0), splat(0), splat(0), splat(0)
            for index in range(anchors.rows.shape[1]):
                a, b, c, d = parts = products(features[y], x * channels, anchors.rows[stage, index])
                score, choice = best_variant(parts, index)
                least = _lesser(_lesser(a, b), _lesser(c, d))
                turned = _turn(a, least), _turn(b, least), _turn(c, least), _turn(d, least)
                top = _rank(top, score, choice)
                top = _rank(top, magnitude(score - least - least), best_variant(turned, index)[1])
            # A triangle of unit area across the boundary, as a density in the scores' difference.
            reach = top[0] * splat(band) + splat(1e-12)
            inside = reach - (top[0] - top[2])
            store(rivals.bits[y, 0], x, top[1])
            store(rivals.bits[y, 1], x, top[3])
            store(
                rivals.bits[y, 2],
                x,
                if_greater(inside, splat(2e-12), inside / reach / reach, splat(0)),
            )
        regress_row(features[y], anchors, stage, rivals.choices[y, 0], by_pixel)
        to_plain(by_pixel, channels, anchors.codes, width, codes[y:], LANES, codes.shape[2])


@kernel
def blend_forward(
    features: np.ndarray,
    anchors: Anchors,
    stage: int,
    band: float,
    kept: tuple,
    by_pixel: np.ndarray,
    codes: np.ndarray,
) -> None:
    """The same with blending. `kept` gets each pixel's shares, and their sum."""
    channels, width = features.shape[2], features.shape[1] * LANES
    for y in range(len(features)):
        blend_row(features[y], anchors, stage, band, kept[0][y], kept[1][y], by_pixel)
        to_plain(by_pixel, channels, anchors.codes, width, codes[y:], LANES, codes.shape[2])


@step
def _to_pixels(blocks: np.ndarray, out: np.ndarray) -> None:
    """The first of some rows of blocks. Channels past the last are filled with what follows."""
    channels = blocks.shape[2]
    for x in range(0, len(out), SQUARE):
        for channel in range(0, channels, SQUARE):
            at = ((x & -LANES) * channels + channel * LANES) + (x & SQUARE)
            transpose_square(blocks, at, LANES, out, x * out.shape[1] + channel, out.shape[1])


@step
def _carry_back(
    rows: tuple, at: int, counts: tuple, anchors: Anchors, stage: int, choice: int, weight: float
) -> float:
    """Add to a pixel's gradient what reaches it through one choice, and return that one's worth.

    `rows` holds features, their codes' gradient and their own, by pixel, from `at` on.
    `counts` has each parity's features and codes.
    """
    (features, slopes, out), worth = rows, splat(0)
    regressors, signs, width = anchors.transposed[stage], anchors.signs_back, PARITIES * counts[0]
    for column in range(0, width, LANES):
        back = regress(slopes, at, 1, counts[1], width, regressors, signs, choice, column)
        store(out, at + column, fma(splat(weight), back, load(out, at + column)))
        worth = fma(back, load(features, at + column), worth)
    return total(worth)


@step
def _learn(
    rows: tuple,
    at: int,
    counts: tuple,
    signs: np.ndarray,
    choice: int,
    weight: float,
    totals: Totals,
) -> None:
    """Add a pixel's share of a regressor's gradient."""
    count, width, sums = counts[0], PARITIES * counts[0], totals.regressors
    for column in range(0, PARITIES * counts[1], LANES):
        slope = load(rows[1], at + column) * splat(weight)
        for parity in range(PARITIES):
            flipped = slope * load(signs, ((choice & 3) * PARITIES + parity) * width + column)
            for channel in range(parity * count, (parity + 1) * count):
                to = ((choice >> 2) * width + channel) * width + column
                store(sums, to, fma(splat(peek(rows[0], at + channel)), flipped, load(sums, to)))
    totals.use[choice >> 3] += weight


@step
def _steer(
    rows: tuple,
    at: int,
    counts: tuple,
    anchors: Anchors,
    stage: int,
    choice: int,
    pull: float,
    totals: Totals,
) -> None:
    """Add `pull` times the gradient of a choice's score, to its anchor's and to the features'."""
    (features, _, out), width, own = rows, PARITIES * counts[0], anchors.rows[stage]
    first, variant, score = (choice >> 3) * width, (choice & 7) * width, splat(0)
    for column in range(0, width, LANES):
        signed = load(own, first + column) * load(anchors.variants, variant + column)
        score = fma(signed, load(features, at + column), score)
    factor = splat(np.copysign(np.float32(1), total(score)) * pull)
    for column in range(0, width, LANES):
        signs, to = load(anchors.variants, variant + column) * factor, first + column
        store(totals.anchors, to, fma(signs, load(features, at + column), load(totals.anchors, to)))
        store(out, at + column, fma(signs, load(own, to), load(out, at + column)))


@step
def _nearest_row(
    rows: tuple,
    counts: tuple,
    anchors: Anchors,
    stage: int,
    rivals: Rivals,
    y: int,
    spare: tuple,
    totals: Totals,
) -> None:
    (close, worths), found, width = spare, 0, PARITIES * counts[0]
    winners, seconds, closeness = rivals.choices[y, 0], rivals.choices[y, 1], rivals.bits[y, 2]
    for x in range(len(winners)):
        choice = np.int64(winners[x])
        worths[x] = _carry_back(rows, x * width, counts, anchors, stage, choice, np.float32(1))
        _learn(rows, x * width, counts, anchors.signs, choice, np.float32(1), totals)
        close[found] = x
        found += closeness[x] > 0
    for x in close[:found]:
        choice = np.int64(seconds[x])
        worths[x] -= _carry_back(rows, x * width, counts, anchors, stage, choice, np.float32(0))
    for x in close[:found]:
        pull = worths[x] * closeness[x]
        _steer(rows, x * width, counts, anchors, stage, np.int64(winners[x]), pull, totals)
        _steer(rows, x * width, counts, anchors, stage, np.int64(seconds[x]), -pull, totals)


@step
def _start_row(features: np.ndarray, slopes: np.ndarray, by_pixel: np.ndarray) -> tuple:
    _to_pixels(features, by_pixel[0])
    _to_pixels(slopes, by_pixel[1])
    for at in range(0, by_pixel[2].size, LANES):
        store(by_pixel[2], at, splat(0))
    return by_pixel[0], by_pixel[1], by_pixel[2]


@kernel
def nearest_backward(
    features: np.ndarray,
    slopes: np.ndarray,
    anchors: Anchors,
    stage: int,
    _: float,
    rivals: Rivals,
    by_pixel: np.ndarray,
    spare: tuple,
    totals: Totals,
    gradient: np.ndarray,
) -> None:
    """Carry the codes' gradient `slopes`, in blocks, back to the features' plain `gradient`."""
    channels, width = features.shape[2], features.shape[1] * LANES
    counts = channels // PARITIES, anchors.codes // PARITIES
    for y in range(len(features)):
        rows = _start_row(features[y:], slopes[y:], by_pixel)
        if counts == (4, 3):  # as constants, they unroll the loops over channels
            _nearest_row(rows, (4, 3), anchors, stage, rivals, y, spare, totals)
        else:
            _nearest_row(rows, counts, anchors, stage, rivals, y, spare, totals)
        to_plain(rows[2], channels, channels, width, gradient[y], LANES, gradient.shape[2])


@step
def _blend_pixel(
    rows: tuple,
    at: int,
    counts: tuple,
    anchors: Anchors,
    stage: int,
    band: float,
    shares: np.ndarray,
    unit: float,
    spare: tuple,
    totals: Totals,
) -> None:
    """`unit` is one over the sum of the pixel's shares."""
    choices, worths = spare
    used, mean, best, top = 0, np.float32(0), 0, np.float32(0)
    for first in range(0, len(shares), SHARERS):
        bits = sharers(shares, first)
        while bits:
            choice, share, bits = next_sharer(bits, shares, first)
            worth = _carry_back(rows, at, counts, anchors, stage, choice, share * unit)
            _learn(rows, at, counts, anchors.signs, choice, share * unit, totals)
            choices[used], worths[used], mean = choice, worth, mean + share * unit * worth
            best, top = (used, share) if share > top else (best, top)
            used += 1
    if used > 1:
        excess = np.float32(0)
        for index in range(used):
            worths[index] -= mean
            excess += worths[index]
        worths[best] -= (np.float32(1) - band) * excess  # the shares' floor follows the best score
        for index in range(used):
            _steer(rows, at, counts, anchors, stage, choices[index], worths[index] * unit, totals)


@kernel
def blend_backward(
    features: np.ndarray,
    slopes: np.ndarray,
    anchors: Anchors,
    stage: int,
    band: float,
    kept: tuple,
    by_pixel: np.ndarray,
    spare: tuple,
    totals: Totals,
    gradient: np.ndarray,
) -> None:
    """The gradients of a stage that blends its anchors, as `nearest_backward` has them."""
    channels, width = features.shape[2], features.shape[1] * LANES
    counts = channels // PARITIES, anchors.codes // PARITIES
    for y in range(len(features)):
        rows = _start_row(features[y:], slopes[y:], by_pixel)
        for x in range(width):
            shares, unit, at = kept[0][y, x], np.float32(1) / kept[1][y, x], x * channels
            if counts == (8, 6):
                _blend_pixel(rows, at, (8, 6), anchors, stage, band, shares, unit, spare, totals)
            else:
                _blend_pixel(rows, at, counts, anchors, stage, band, shares, unit, spare, totals)
        to_plain(rows[2], channels, channels, width, gradient[y], LANES, gradient.shape[2])
