"""Filters of 3x3 pixels that respect parity, at a quarter of a general filter's cost.

Along each axis a filter reads the middle pixel, the sum of its two neighbours, or their difference.
A difference changes the parity, so each output meets only a quarter of those nine terms. Results
are indexed by their window's first pixel, so each filter moves the image one pixel up and left.
"""

import numpy as np

from ...simd.arrays import LANES, padded
from ...simd.jit import kernel, step
from ...simd.vector import Vector, fma, load, peek, poke, splat, store

PARITIES = 4
TERMS = 3  # along an axis: the middle, the sum and the difference
OUTPUTS = 4  # found at once; their sums fill half of AVX2's registers


def packed(filters: np.ndarray) -> np.ndarray:
    """Filters (parity, term across, input, term down, output) in the order that they are read."""
    filled = padded(filters, OUTPUTS)
    return np.moveaxis(filled.reshape(*filled.shape[:-1], -1, OUTPUTS), -2, 1).ravel()


def differences(planes: np.ndarray, reach: int) -> np.ndarray:
    """What the first stage reads: float32 (n, h, channels, w), flat and with a spare end.

    For each distance up to `reach` the channels are the Laplacian, the two slopes and the twist.
    They are taken in the image's own precision, so that an offset cancels before float32 begins.
    """
    out = np.empty(planes.size * PARITIES * reach + 2 * LANES, np.float32)
    _differences(planes, reach, out)
    return out


@step
def difference_row(
    planes: np.ndarray, row: int, far: int, out: np.ndarray, at: int, kind: int
) -> None:
    """One row's four differences over a distance, `kind` apart, with zeros at the row's ends."""
    width = planes.shape[2]
    first, up, down = row * width, (row - far) * width, (row + far) * width
    for parity in range(PARITIES):
        for x in range(far):
            poke(out, at + parity * kind + x, 0)
            poke(out, at + parity * kind + width - 1 - x, 0)
    for x in range(far, width - far):
        middle = peek(planes, first + x)
        left, right = peek(planes, first + x - far), peek(planes, first + x + far)
        above, below = peek(planes, up + x), peek(planes, down + x)
        across = (left - middle) + (right - middle)
        poke(out, at + x, across + ((above - middle) + (below - middle)))
        poke(out, at + kind + x, right - left)
    for x in range(far, width - far):
        lower = peek(planes, down + x + far) - peek(planes, down + x - far)
        upper = peek(planes, up + x + far) - peek(planes, up + x - far)
        poke(out, at + 2 * kind + x, peek(planes, down + x) - peek(planes, up + x))
        poke(out, at + 3 * kind + x, lower - upper)


@kernel
def _differences(planes: np.ndarray, reach: int, out: np.ndarray) -> None:
    height, width = planes.shape[1:]
    line = PARITIES * reach * width
    out[len(out) - 2 * LANES :] = 0
    for row in range(len(planes) * height):
        if not reach <= row % height < height - reach:
            out[row * line : (row + 1) * line] = 0
            continue
        for far in range(1, reach + 1):
            difference_row(planes, row, far, out, row * line + (far - 1) * width, reach * width)


@step
def fold_row(
    plain: np.ndarray, start: int, pitch: int, count: int, blocks: int, terms: np.ndarray
) -> None:
    """A plain row's terms across, as (block, parity, term, channel, 16); `count` a parity."""
    kind = count * LANES
    for parity in range(PARITIES):
        for channel in range(count):
            at = start + (parity * count + channel) * pitch
            even = parity * TERMS * kind + channel * LANES
            odd = ((parity ^ 1) * TERMS + 2) * kind + channel * LANES
            for block in range(blocks):
                x, to = at + block * LANES, block * PARITIES * TERMS * kind
                left, right = load(plain, x), load(plain, x + 2)
                store(terms, to + even, load(plain, x + 1))
                store(terms, to + even + kind, left + right)
                store(terms, to + odd, right - left)


@step
def term_down(rows: tuple, which: int, same: int, other: int) -> Vector:
    """One term down three folded rows, given its place in this parity and in the opposite one."""
    if which == 0:
        return load(rows[1], same)
    if which == 1:
        return load(rows[0], same) + load(rows[2], same)
    return load(rows[2], other) - load(rows[0], other)


@step
def term_places(block: int, parity: int, count: int) -> tuple[int, int]:
    """Where a parity's terms start in a folded row, and those that differences down give it."""
    size = TERMS * count * LANES
    return (block * PARITIES + parity) * size, (block * PARITIES + (parity ^ 2)) * size


@step
def _add(sums: tuple, filters: np.ndarray, at: int, term: Vector) -> tuple:
    return (
        fma(splat(peek(filters, at)), term, sums[0]),
        fma(splat(peek(filters, at + 1)), term, sums[1]),
        fma(splat(peek(filters, at + 2)), term, sums[2]),
        fma(splat(peek(filters, at + 3)), term, sums[3]),
    )


@step
def _four_outputs(rows: tuple, places: tuple, count: int, filters: np.ndarray, at: int) -> tuple:
    sums = splat(0), splat(0), splat(0), splat(0)
    for index in range(TERMS * count):
        same, other = places[0] + index * LANES, places[1] + index * LANES
        sums = _add(sums, filters, at, term_down(rows, 0, same, other))
        sums = _add(sums, filters, at + OUTPUTS, term_down(rows, 1, same, other))
        sums = _add(sums, filters, at + 2 * OUTPUTS, term_down(rows, 2, same, other))
        at += TERMS * OUTPUTS
    return sums


@step
def _two_outputs(rows: tuple, places: tuple, count: int, filters: np.ndarray, at: int) -> tuple:
    """The terms down keep separate sums, since two alone would wait for each other."""
    a = b = c = splat(0), splat(0), splat(0), splat(0)
    for index in range(TERMS * count):
        same, other = places[0] + index * LANES, places[1] + index * LANES
        a = _add(a, filters, at, term_down(rows, 0, same, other))
        b = _add(b, filters, at + OUTPUTS, term_down(rows, 1, same, other))
        c = _add(c, filters, at + 2 * OUTPUTS, term_down(rows, 2, same, other))
        at += TERMS * OUTPUTS
    return a[0] + b[0] + c[0], a[1] + b[1] + c[1]


@step
def filter_row(
    rows: tuple, count: int, filters: np.ndarray, wanted: np.ndarray, blocks: int, out: np.ndarray
) -> None:
    """Filter three folded rows into blocks. `wanted` counts each parity's outputs, most first.

    Each parity has room for as many as the first.
    """
    groups = -(-wanted[0] // OUTPUTS)
    for block in range(blocks):
        for parity in range(PARITIES):
            places = term_places(block, parity, count)
            for group in range(groups):
                at = (parity * groups + group) * TERMS * count * TERMS * OUTPUTS
                to = ((block * PARITIES + parity) * wanted[0] + group * OUTPUTS) * LANES
                left = wanted[parity] - group * OUTPUTS
                # What is not stored is not computed, once the sums are inlined.
                if left > 2:
                    sums = _four_outputs(rows, places, count, filters, at)
                    for output in range(OUTPUTS - 1):
                        store(out, to + output * LANES, sums[output])
                    if left > 3:
                        store(out, to + 3 * LANES, sums[3])
                elif left == 2:
                    first, second = _two_outputs(rows, places, count, filters, at)
                    store(out, to, first)
                    store(out, to + LANES, second)
                elif left == 1:
                    store(out, to, _two_outputs(rows, places, count, filters, at)[0])
