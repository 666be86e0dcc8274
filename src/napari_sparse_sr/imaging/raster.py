"""Stacks of planes, shape (n, h, w): their place on a grid, mirrored edges, and small filters."""

from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.arrays import LANES
from ..simd.jit import kernel
from ..simd.vector import fma, load, peek, splat, store


class Raster(NamedTuple):
    """Values of shape (n, h, w), and the box of their grid that they fill."""

    values: np.ndarray
    box: Box

    def part(self, box: Box) -> np.ndarray:
        """A view of the values in a box within this one."""
        return box.of(self.values, self.box)

    def require(self, box: Box) -> None:
        """Raise `IndexError` unless it covers a box, since the kernels check no index."""
        if box.grow(0, self.box) != box:
            raise IndexError(f"The pixels of {box} are needed, and only {self.box} is present.")


def mirrored(start: int, stop: int, size: int) -> np.ndarray:
    """The indices `start` to `stop`, reflected into an axis of `size` as often as it takes."""
    folded = np.arange(start, stop) % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)


def pad(planes: np.ndarray, width: int) -> np.ndarray:
    """Mirror the last two axes outward."""
    *others, rows, columns = planes.shape
    out = np.empty((*others, rows + 2 * width, columns + 2 * width), planes.dtype)
    return cut(planes, -width, -width, out)


def cut(planes: np.ndarray, top: int, left: int, out: np.ndarray) -> np.ndarray:
    """Fill `out` from the planes' (top, left) on, mirroring wherever that leaves them."""
    (height, width), (rows, columns) = planes.shape[-2:], out.shape[-2:]
    y0, y1, x0, x1 = max(top, 0), min(top + rows, height), max(left, 0), min(left + columns, width)
    inside = out[..., y0 - top : y1 - top, :]
    inside[..., x0 - left : x1 - left] = planes[..., y0:y1, x0:x1]
    for start, stop in ((left, x0), (x1, left + columns)):
        if start < stop:
            inside[..., start - left : stop - left] = planes[
                ..., y0:y1, mirrored(start, stop, width)
            ]
    for start, stop in ((top, y0), (y1, top + rows)):
        if start < stop:
            edge = planes[..., mirrored(start, stop, height), :]
            out[..., start - top : stop - top, :] = edge[..., mirrored(left, left + columns, width)]
    return out


def box_sum(planes: np.ndarray, radius: int) -> np.ndarray:
    """Each pixel's neighbourhood sum, with zeros outside, added in one fixed order."""
    out = np.zeros_like(planes)
    _box_sum(planes, radius, np.zeros(planes.shape[2] + 2 * radius, planes.dtype), out)
    return out


@kernel
def _box_sum(planes: np.ndarray, radius: int, columns: np.ndarray, out: np.ndarray) -> None:
    count, height, width = planes.shape
    for n in range(count):
        for y in range(height):
            inner, sums = columns[radius : radius + width], out[n, y]
            for x in range(width):
                inner[x] = 0
            for other in range(max(y - radius, 0), min(y + radius + 1, height)):
                row = planes[n, other]
                for x in range(width):
                    inner[x] += row[x]
            for shift in range(2 * radius + 1):
                for x in range(width):
                    sums[x] += peek(columns, x + shift)


def correlate(planes: Raster, weights: np.ndarray, box: Box) -> Raster:
    """A box of the planes, filtered by square weights that are even along both axes."""
    radius, extent = len(weights) // 2, planes.box
    planes.require(box.grow(radius))
    quarter = np.array(weights[radius:, radius:], np.float32)
    quarter[0] /= 2  # the kernel meets the middle row and column twice
    quarter[:, 0] /= 2
    (height, width), values = box.shape, planes.values
    if width < LANES:
        values = np.pad(values, [(0, 0), (0, 0), (0, LANES)])
    out = np.empty((len(values), height, max(width, LANES)), np.float32)
    _correlate(np.ascontiguousarray(values), *box.corner_in(extent), quarter, out)
    return Raster(np.ascontiguousarray(out[..., :width]), box)


@kernel
def _correlate(
    planes: np.ndarray, top: int, left: int, quarter: np.ndarray, out: np.ndarray
) -> None:
    """Filter a vector of pixels at a time. A row's last vector overlaps the one before it."""
    (count, height, width), pitch = out.shape, planes.shape[2]
    for n in range(count):
        for y in range(height):
            for start in range(0, width, LANES):
                x = min(start, width - LANES)
                centre, total = (n * planes.shape[1] + top + y) * pitch + left + x, splat(0)
                for i in range(len(quarter)):
                    above, below, row = centre - i * pitch, centre + i * pitch, splat(0)
                    for j in range(len(quarter)):
                        upper = load(planes, above - j) + load(planes, above + j)
                        lower = load(planes, below - j) + load(planes, below + j)
                        row = fma(splat(quarter[i, j]), upper + lower, row)
                    total = total + row
                store(out, (n * height + y) * width + x, total)
