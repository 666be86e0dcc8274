"""Filtering float32 planes, and sampling them at any evenly spaced positions.

Planes carry their place on an endless grid. Each output value is summed in one fixed order from
weights that depend only on its place, so it is the same whichever part is computed.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..imaging.resample import cubic
from ..simd.arrays import LANES
from ..simd.jit import kernel
from ..simd.vector import fma, load, peek, poke, splat, store

_NUDGE = 1e-8  # a place this far below a whole pixel is on it


class Planes(NamedTuple):
    """Values of shape (n, h, w), and the box of their grid that they fill."""

    values: np.ndarray
    box: Box

    def part(self, box: Box) -> np.ndarray:
        """A view of the values in a box within this one."""
        return box.of(self.values, self.box)


class Sampler(NamedTuple):
    """Along one axis: filter by `taps`, then interpolate output i at `start + i * step`."""

    start: float
    step: float
    taps: tuple[float, ...] = (1.0,)  # centred on the position, whether odd or even in number
    points: int = 4  # that interpolation reads: 4 for Keys' cubic, or else Lagrange's polynomial

    @classmethod
    def faithful(cls, start: float, step: float, taps: Sequence[float] | np.ndarray) -> "Sampler":
        """One whose interpolation, if it needs any, adds next to no blur to that of the taps."""
        aligned = step % 1 == 0 and round(start - (len(taps) - 1) / 2, 7) % 1 == 0
        return cls(start, step, tuple(taps), 1 if aligned else 6)

    @property
    def _corner(self) -> float:
        """Where output 0 has its first tap, to within what is surely rounding."""
        return round(self.start - (len(self.taps) - 1) / 2, 7)

    def span(self, first: int, stop: int) -> tuple[int, int]:
        """The source pixels that outputs `first:stop` read."""
        low, high = (math.floor(self._corner + at * self.step + _NUDGE) for at in (first, stop - 1))
        return low - (self.points - 1) // 2, high + len(self.taps) + self.points // 2

    def table(self, first: int, stop: int, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Each output's first source pixel, counted from `origin`, and its weights."""
        places = self._corner + np.arange(first, stop) * self.step
        wholes = np.floor(places + _NUDGE)
        starts = wholes.astype(np.int64) - (self.points - 1) // 2 - origin
        if self.step % 1 == 0:
            return starts, _steady_weights(self).repeat(stop - first, 0)
        return starts, self.weights(places - wholes)

    def weights(self, fractions: np.ndarray) -> np.ndarray:
        """The taps, interpolated at each fraction of a pixel."""
        distances = fractions[:, None] - np.arange(self.points) + (self.points - 1) // 2
        shares = cubic(distances) if self.points == 4 else _lagrange(distances)
        taps = np.array(self.taps)
        weights = np.zeros((len(fractions), len(taps) + self.points - 1))
        for at in range(self.points):
            weights[:, at : at + len(taps)] += shares[:, at, None] * taps
        return weights.astype(np.float32)


@lru_cache(64)
def _steady_weights(sampler: Sampler) -> np.ndarray:
    """The one row of weights of a sampler with a whole step."""
    return sampler.weights(np.array([sampler._corner % 1]))


def _lagrange(distances: np.ndarray) -> np.ndarray:
    """The weights of consecutive pixels in the polynomial through them, from their distances."""
    shares, count = np.ones_like(distances), distances.shape[1]
    for other in range(count):
        gaps = np.arange(count) - other
        shares *= np.where(gaps, distances[:, other, None] / np.where(gaps, gaps, 1), 1)
    return shares


class Sampling(NamedTuple):
    """A sampler for each axis of a plane."""

    rows: Sampler
    columns: Sampler

    def needs(self, box: Box) -> Box:
        """The source pixels that a box of outputs reads."""
        top, bottom = self.rows.span(box.top, box.bottom)
        left, right = self.columns.span(box.left, box.right)
        return Box(top, left, bottom, right)

    def across(self, planes: Planes, box: Box) -> Planes:
        """The planes with their columns sampled, and their rows as they are."""
        count, height, width = planes.values.shape
        _require(planes.box.left, planes.box.right, self.columns.span(box.left, box.right))
        out = np.empty((count, height, box.shape[1]), np.float32)
        table = self.columns.table(box.left, box.right, planes.box.left)
        _sample_columns(planes.values.reshape(-1, width), *table, out.reshape(count * height, -1))
        return Planes(out, planes.box._replace(left=box.left, right=box.right))

    def row_table(self, planes: Planes, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The table that samples the planes' rows."""
        _require(planes.box.top, planes.box.bottom, self.rows.span(box.top, box.bottom))
        return self.rows.table(box.top, box.bottom, planes.box.top)

    def down(self, planes: Planes, box: Box) -> Planes:
        """The planes with their rows sampled, and their columns as they are."""
        out = np.zeros((len(planes.values), box.shape[0], planes.box.shape[1]), np.float32)
        _sample_rows(planes.values, *self.row_table(planes, box), out)
        return Planes(out, planes.box._replace(top=box.top, bottom=box.bottom))

    def __call__(self, planes: Planes, box: Box) -> Planes:
        """A box of outputs. Columns cost more than rows, so they go where rows are fewest."""
        if self.rows.step > 1:
            return self.across(self.down(planes, box), box)
        return self.down(self.across(planes, box), box)


def _require(first: int, stop: int, span: tuple[int, int]) -> None:
    if span[0] < first or span[1] > stop:  # the kernels check no index
        raise IndexError(f"Pixels {span} are needed, and only {first, stop} are held.")


def gaussian_taps(sigma: float) -> np.ndarray:
    """A sampled Gaussian that sums to 1, out to three standard deviations."""
    radius = math.ceil(3 * sigma - 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return taps / taps.sum()


def correlate(planes: Planes, weights: np.ndarray, box: Box) -> Planes:
    """A box of the planes, filtered by square weights that are even along both axes."""
    radius, held = len(weights) // 2, planes.box
    _require(held.top, held.bottom, (box.top - radius, box.bottom + radius))
    _require(held.left, held.right, (box.left - radius, box.right + radius))
    quarter = np.array(weights[radius:, radius:], np.float32)
    quarter[0] /= 2  # the kernel meets the middle row and column twice
    quarter[:, 0] /= 2
    (height, width), values = box.shape, planes.values
    if width < LANES:
        values = np.pad(values, [(0, 0), (0, 0), (0, LANES)])
    out = np.empty((len(values), height, max(width, LANES)), np.float32)
    _correlate(np.ascontiguousarray(values), *box.corner_in(held), quarter, out)
    return Planes(np.ascontiguousarray(out[..., :width]), box)


@kernel
def _sample_rows(
    planes: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(out)):
        for y in range(len(starts)):
            sums = out[n, y]
            for tap in range(weights.shape[1]):
                row, weight = planes[n, starts[y] + tap], weights[y, tap]
                if weight:
                    for x in range(len(sums)):
                        sums[x] += weight * row[x]


@kernel
def _sample_columns(
    rows: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Four rows at a time share each weight. The last row is repeated to make up the four."""
    last, taps, width = len(rows) - 1, weights.shape[1], out.shape[1]
    for y in range(0, len(rows), 4):
        second, third, fourth = min(y + 1, last), min(y + 2, last), min(y + 3, last)
        one, two, three, four = rows[y], rows[second], rows[third], rows[fourth]
        for x in range(width):
            a = b = c = d = np.float32(0)
            start = starts[x]
            for tap in range(taps):
                weight = peek(weights, x * taps + tap)
                a += weight * peek(one, start + tap)
                b += weight * peek(two, start + tap)
                c += weight * peek(three, start + tap)
                d += weight * peek(four, start + tap)
            poke(out, y * width + x, a)
            poke(out, second * width + x, b)
            poke(out, third * width + x, c)
            poke(out, fourth * width + x, d)


@kernel
def _correlate(
    planes: np.ndarray, top: int, left: int, quarter: np.ndarray, out: np.ndarray
) -> None:
    """A row's last vector overlaps the one before it."""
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
