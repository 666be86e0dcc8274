"""The stages run a layer at a time, keeping what each one found, and their derivatives.

Images here are stacks of rows. A plain one has a border of zeros, two rows above and below and a
vector to each side, so that the same filters can carry a gradient back.
"""

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import kernel, step
from ...simd.linalg import add_scaled, clear, dot
from ...simd.shuffles import SQUARE, transpose_square
from ...simd.vector import fma, load, peek, splat, store, total
from .project import OUTPUTS, PARITIES, TERMS, filter_row, fold_row, term_down, term_places
from .regress import (
    Anchors,
    blend_row,
    block_energy,
    next_sharer,
    regress,
    sharers,
    shrink_row,
    shrinkage,
    to_plain,
)

BORDER = 2


@kernel
def convolve(
    plain: np.ndarray,
    start: int,
    pitch: int,
    count: int,
    filters: np.ndarray,
    wanted: np.ndarray,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter flat plain rows from `start` on, into (rows, blocks, channels, 16).

    `terms` keeps every folded row, or serves as a ring if it has three.
    """
    blocks, ring = out.shape[1], len(terms)
    for y in range(len(out) + 2):
        fold_row(plain, start + y * PARITIES * count * pitch, pitch, count, blocks, terms[y % ring])
        if y >= 2:
            three = terms[(y - 2) % ring], terms[(y - 1) % ring], terms[y % ring]
            filter_row(three, count, filters, wanted, blocks, out[y - 2])


@kernel
def correlate(terms: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Add the filters' gradient to `sums`, (parity, terms across, terms down, outputs, 16).

    `gradient` is that of the filters' outputs, plain and with its border.
    """
    count, outputs, pitch = sums.shape[1] // TERMS, sums.shape[3], gradient.shape[2]
    for y in range(len(gradient) - 2 * BORDER):
        three, row = (terms[y], terms[y + 1], terms[y + 2]), gradient[y + BORDER]
        for parity in range(PARITIES):
            for first in range(0, outputs, OUTPUTS):
                start = (parity * outputs + first) * pitch + LANES
                for index in range(TERMS * count):
                    for which in range(TERMS):
                        out = sums[parity, index, which, first:]
                        a, b = load(out, 0), load(out, LANES)
                        c, d = load(out, 2 * LANES), load(out, 3 * LANES)
                        for block in range(pitch // LANES - 2):
                            same, other = term_places(block, parity, count)
                            term = term_down(
                                three, which, same + index * LANES, other + index * LANES
                            )
                            at = start + block * LANES
                            a, b = fma(term, load(row, at), a), fma(term, load(row, at + pitch), b)
                            c = fma(term, load(row, at + 2 * pitch), c)
                            d = fma(term, load(row, at + 3 * pitch), d)
                        for output, found in enumerate((a, b, c, d)):
                            store(out, output * LANES, found)


@kernel
def shrink(
    features: np.ndarray, precision: np.ndarray, thresholds: np.ndarray, out: np.ndarray
) -> None:
    """`shrink_row` of every row."""
    for y in range(len(features)):
        shrink_row(features[y], precision[y], thresholds, features.shape[1], out[y])


@kernel
def shrink_backward(
    features: np.ndarray,
    precision: np.ndarray,
    thresholds: np.ndarray,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Carry a plain gradient back through `shrink`, in place.

    `sums`, (channels, 16), gains the gradient of the thresholds' logarithms.
    """
    channels, pitch = len(thresholds), gradient.shape[2]
    for y in range(len(features)):
        row, slopes = features[y], gradient[y + BORDER]
        for block in range(features.shape[1]):
            first, inverse = block * channels * LANES, load(precision[y], block * LANES)
            energy, shared = block_energy(row, first, channels, inverse), splat(0)
            for channel in range(channels):
                value, at = (
                    load(row, first + channel * LANES),
                    channel * pitch + (block + 1) * LANES,
                )
                scaled, slope = value * inverse, load(slopes, at)
                lost = shrinkage(scaled * scaled, energy, thresholds[channel])
                pull = slope * value * lost
                to = channel * LANES
                store(sums, to, load(sums, to) - pull * (splat(1) - lost))
                pull = pull * lost * splat(2 / thresholds[channel]) * inverse
                shared = shared + pull
                store(slopes, at, slope - slope * lost + pull * scaled)
            for channel in range(channels):
                scaled = load(row, first + channel * LANES) * inverse
                at = channel * pitch + (block + 1) * LANES
                store(slopes, at, fma(shared, scaled * splat(1 / channels), load(slopes, at)))


@kernel
def blend(
    features: np.ndarray,
    anchors: Anchors,
    stage: int,
    band: float,
    shares: np.ndarray,
    sums: np.ndarray,
    by_pixel: np.ndarray,
    codes: np.ndarray,
) -> None:
    """`blend_row` of every row, into plain codes."""
    channels, width = features.shape[2], features.shape[1] * LANES
    for y in range(len(features)):
        if channels == LANES:  # as a constant, it unrolls the loops over channels
            blend_row(features[y], 4, anchors, stage, band, shares[y], sums[y], width, by_pixel)
        else:
            blend_row(
                features[y],
                channels // PARITIES,
                anchors,
                stage,
                band,
                shares[y],
                sums[y],
                width,
                by_pixel,
            )
        to_plain(by_pixel, channels, width, codes[y + BORDER], LANES, codes.shape[2])


@step
def _by_pixel(blocks: np.ndarray, out: np.ndarray) -> None:
    channels = blocks.shape[1]
    for x in range(0, len(out), SQUARE):
        for channel in range(0, channels, SQUARE):
            at = ((x & -LANES) * channels + channel * LANES) + (x & SQUARE)
            transpose_square(blocks, at, LANES, out, x * channels + channel, channels)


@step
def _flip(
    values: np.ndarray, signs: np.ndarray, choice: int, factor: float, out: np.ndarray
) -> None:
    for at in range(0, len(values), LANES):
        store(out, at, load(values, at) * load(signs[choice & 3], at) * splat(factor))


@step
def _pixel_backward(
    features: np.ndarray,
    slope: np.ndarray,
    count: int,
    shares: np.ndarray,
    unit: float,
    band: float,
    transposed: Anchors,
    stage: int,
    spare: tuple,
    totals: tuple,
    out: np.ndarray,
) -> None:
    """One pixel of `blend_backward`. `unit` is one over the sum of its shares."""
    (flipped, pulled, choices, worths), signs = spare, transposed.signs
    channels, regressors = PARITIES * count, transposed.regressors[stage]
    used, mean, best, top = 0, np.float32(0), 0, np.float32(0)
    clear(out)
    for at in range(0, len(shares) >> 2, LANES):
        bits = sharers(shares, at)
        while bits:
            choice, share, bits = next_sharer(bits, shares, at)
            weight, worth, sums = share * unit, splat(0), totals[0][choice >> 2]
            _flip(features, signs, choice, weight, flipped)
            for column in range(0, channels, LANES):
                back = regress(slope, 0, 1, count, regressors, signs, choice, column)
                store(out, column, fma(splat(weight), back, load(out, column)))
                worth = fma(back, load(features, column), worth)
                turned = load(slope, column) * load(signs[choice & 3], column)
                for row in range(channels):
                    to = row * channels + column
                    store(sums, to, fma(splat(peek(flipped, row)), turned, load(sums, to)))
            choices[used], worths[used] = choice, total(worth)
            totals[2][choice >> 2] += weight
            mean += weight * worths[used]
            best, top = (used, share) if share > top else (best, top)
            used += 1
    if used < 2:
        return
    # A share is a score less a floor, and the floor follows the best score.
    excess = np.float32(0)
    for index in range(used):
        worths[index] -= mean
        excess += worths[index]
    worths[best] -= (np.float32(1) - band) * excess
    for index in range(used):
        choice = choices[index]
        anchor = transposed.rows[stage, choice >> 2]
        _flip(features, signs, choice, np.float32(1), flipped)
        pull = np.copysign(unit, dot(flipped, anchor)) * worths[index]
        add_scaled(totals[1][choice >> 2], pull, flipped)
        _flip(anchor, signs, choice, pull, pulled)
        add_scaled(out, np.float32(1), pulled)


@kernel
def blend_backward(
    features: np.ndarray,
    slopes: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
    band: float,
    transposed: Anchors,
    stage: int,
    by_pixel: np.ndarray,
    spare: tuple,
    totals: tuple,
    gradient: np.ndarray,
) -> None:
    """Carry the codes' gradient `slopes`, in blocks, back to the features' plain `gradient`.

    `transposed` has the regressors transposed. `totals` gains the gradient of the regressors, that
    of the anchors, and how much each anchor was used.
    """
    channels, width = features.shape[2], features.shape[1] * LANES
    own, given, found = by_pixel[0], by_pixel[1], by_pixel[2]
    for y in range(len(features)):
        _by_pixel(features[y], own)
        _by_pixel(slopes[y], given)
        for x in range(width):
            unit = np.float32(1) / sums[y, x]
            if channels == LANES:
                _pixel_backward(
                    own[x, :LANES],
                    given[x],
                    4,
                    shares[y, x],
                    unit,
                    band,
                    transposed,
                    stage,
                    spare,
                    totals,
                    found[x, :LANES],
                )
            else:
                _pixel_backward(
                    own[x],
                    given[x],
                    channels // PARITIES,
                    shares[y, x],
                    unit,
                    band,
                    transposed,
                    stage,
                    spare,
                    totals,
                    found[x],
                )
        to_plain(found, channels, width, gradient[y + BORDER], LANES, gradient.shape[2])
