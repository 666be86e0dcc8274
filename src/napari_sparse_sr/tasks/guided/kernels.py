"""Regressing one plane on a few others in sliding windows, and applying the gains."""

import math

import numpy as np

from ...core.box import Box
from ...imaging.raster import Raster
from ...imaging.resample import Resampler
from ...simd.jit import kernel, step
from ...simd.vector import peek


def anchored_sums(
    planes: np.ndarray, metric: np.ndarray, anchors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weighted sums of each pixel's values and of its softened distances to some anchors.

    A distance is `sqrt(1 + |metric @ values - anchor|**2)`. `weights` has a row for each sum,
    with a column for each plane and then for each anchor.
    """
    out = np.zeros((len(weights), *planes.shape[1:]), np.float32)
    rows = np.empty((len(metric) + 1, planes.shape[2]), np.float32)
    tables = (np.ascontiguousarray(table, np.float32) for table in (metric, anchors, weights))
    _anchored_sums(planes, *tables, rows, out)
    return out


@step
def _add_multiple(sums: np.ndarray, weight: float, row: np.ndarray) -> None:
    if weight:
        for x in range(len(sums)):
            sums[x] += weight * row[x]


@kernel
def _anchored_sums(
    planes: np.ndarray,
    metric: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    count, height, width = planes.shape
    distance = rows[len(metric)]
    for y in range(height):
        for axis in range(len(metric)):
            place = rows[axis]
            for x in range(width):
                place[x] = 0
            for n in range(count):
                _add_multiple(place, metric[axis, n], planes[n, y])
        for n in range(count):
            for k in range(len(out)):
                _add_multiple(out[k, y], weights[k, n], planes[n, y])
        for anchor in range(len(anchors)):
            for x in range(width):
                distance[x] = 1
            for axis in range(len(metric)):
                place, centre = rows[axis], anchors[anchor, axis]
                for x in range(width):
                    distance[x] += (place[x] - centre) * (place[x] - centre)
            for x in range(width):
                distance[x] = math.sqrt(distance[x])
            for k in range(len(out)):
                _add_multiple(out[k, y], weights[k, count + anchor], distance)


def moments(planes: Raster, window: Resampler, box: Box) -> Raster:
    """The windowed products of each pair of planes, as the rows of a lower triangle in turn."""
    count, _, width = planes.values.shape
    out = np.zeros((count * (count + 1) // 2, box.shape[0], width), np.float32)
    _sum_products(planes.values, *window.row_table(planes, box), out)
    return window.across(Raster(out, planes.box._replace(top=box.top, bottom=box.bottom)), box)


@kernel
def _sum_products(
    planes: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for y in range(len(starts)):
        for tap in range(weights.shape[1]):
            weight, pair = weights[y, tap], 0
            for i in range(len(planes) if weight else 0):
                for j in range(i + 1):
                    one, other = planes[i, starts[y] + tap], planes[j, starts[y] + tap]
                    sums, pair = out[pair, y], pair + 1
                    for x in range(len(sums)):
                        sums[x] += weight * one[x] * other[x]


def regress(products: Raster, penalties: np.ndarray, floor: float) -> tuple[Raster, Raster]:
    """From `moments`, the gains of the last plane on the others, and the share that they explain.

    Each regressor's ridge is its own energy, times its penalty, times the share that the first
    regressor leaves unexplained. `floor` is an energy too small to mean anything.
    """
    count, shape = len(penalties), products.box.shape
    out = np.empty((count + 1, *shape), np.float32)
    flat = products.values.reshape(len(products.values), -1)
    _regress(flat, penalties, floor, np.empty((count + 1, count + 1)), out.reshape(count + 1, -1))
    return Raster(out[:-1], products.box), Raster(out[-1:], products.box)


@kernel
def _regress(
    products: np.ndarray, penalties: np.ndarray, floor: float, lower: np.ndarray, out: np.ndarray
) -> None:
    """Factorise as L D L'. The target's own pivot is then the energy left unexplained."""
    last = len(penalties)
    for at in range(products.shape[1]):
        energy = products[len(products) - 1, at] + floor
        shared = np.float64(products[len(products) - 1 - last, at])
        left = max(1 - shared * shared / ((products[0, at] + floor) * energy), 1e-3)
        pair = 0
        for i in range(last + 1):
            pivot = products[pair + i, at] * (1 + left * penalties[i] if i < last else 1) + floor
            for j in range(i):
                value = np.float64(products[pair + j, at])
                for k in range(j):
                    value -= lower[k, i] * lower[j, k]
                lower[j, i], lower[i, j] = value, value / lower[j, j]
                pivot -= value * lower[i, j]
            lower[i, i], pair = pivot, pair + i + 1
        share = 1 - lower[last, last] / energy
        sound = 0 < share < 2  # and so not NaN, which values too large for float32 lead to
        out[last, at] = min(share, 1) if sound else 0
        for i in range(last - 1, -1, -1):
            for j in range(i + 1, last):
                lower[last, i] -= lower[j, i] * lower[last, j]
            out[i, at] = lower[last, i] if sound else 0


def weigh_detail(
    fine: list[Raster], coarse: Raster, cubic: Resampler, gains: Raster, linear: Resampler, box: Box
) -> Raster:
    """The sum over n of `linear(gains[n]) * (fine[n] - cubic(coarse[n]))`, in one pass."""
    out = np.zeros((1, *box.shape), np.float32)
    smooth, gains = cubic.across(coarse, box), linear.across(gains, box)
    tables = (*cubic.row_table(smooth, box), *linear.row_table(gains, box))
    sources = [(plane, box.corner_in(planes.box)) for planes in fine for plane in planes.values]
    for (plane, corner), low, gain in zip(sources, smooth.values, gains.values, strict=True):
        _weigh_detail(plane, *corner, low, gain, *tables, out[0])
    return Raster(out, box)


@kernel
def _weigh_detail(
    fine: np.ndarray,
    top: int,
    left: int,
    smooth: np.ndarray,
    gains: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    gain_starts: np.ndarray,
    gain_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for y in range(len(out)):
        sums, row, at = out[y], fine[top + y], starts[y]
        one, two, three, four = smooth[at], smooth[at + 1], smooth[at + 2], smooth[at + 3]
        a, b, c, d = weights[y, 0], weights[y, 1], weights[y, 2], weights[y, 3]
        above, below = gains[gain_starts[y]], gains[gain_starts[y] + 1]
        upper, lower = gain_weights[y, 0], gain_weights[y, 1]
        for x in range(len(sums)):
            low = (a * one[x] + b * two[x]) + (c * three[x] + d * four[x])
            sums[x] += (upper * above[x] + lower * below[x]) * (peek(row, left + x) - low)
