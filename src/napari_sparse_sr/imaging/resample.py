"""The resampler: filtering float planes, and sampling them at any evenly spaced positions.

Each output value is summed in one fixed order from weights that depend only on its place on the
grid, so it is the same whichever part is computed.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.jit import kernel
from ..simd.vector import peek, poke
from .raster import Raster

_NUDGE = 1e-8  # a place this far below a whole pixel is on it


def cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' cubic with a = -0.5, MATLAB's `bicubic`."""
    d = np.abs(distance)
    near, far = (1.5 * d - 2.5) * d**2 + 1, ((-0.5 * d + 2.5) * d - 4) * d + 2
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


def gaussian_taps(sigma: float, truncate: float = 3) -> np.ndarray:
    """A sampled Gaussian that sums to 1, out to `truncate` standard deviations."""
    radius = math.ceil(truncate * sigma - 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return taps / taps.sum()


class AxisResampler(NamedTuple):
    """Along one axis: filter by `taps`, then interpolate output i at `start + i * step`."""

    start: float
    step: float
    taps: tuple[float, ...] = (1.0,)  # centred on the position, whether odd or even in number
    points: int = 4  # that interpolation reads: 4 for Keys' cubic, or else Lagrange's polynomial

    @classmethod
    def enlarging(cls, factor: float, origin: float = 0, points: int = 4) -> "AxisResampler":
        """Interpolation onto pixels `factor` times finer, whose outer edge is at `origin`."""
        return cls(origin + 0.5 / factor - 0.5, 1 / factor, points=points)

    @classmethod
    def filtering(
        cls, start: float, step: float, taps: Sequence[float] | np.ndarray
    ) -> "AxisResampler":
        """The filter `taps`, with any interpolation by six points, which adds almost no blur."""
        aligned = step % 1 == 0 and round(start - (len(taps) - 1) / 2, 7) % 1 == 0
        return cls(start, step, tuple(taps), 1 if aligned else 6)

    @property
    def _corner(self) -> float:
        """The position of output 0's first tap. One within rounding of a pixel is on it."""
        corner = self.start - (len(self.taps) - 1) / 2
        return float(round(corner)) if round(corner, 7) % 1 == 0 else corner

    def span(self, first: int, stop: int) -> tuple[int, int]:
        """The source pixels that outputs `first:stop` read."""
        low, high = (math.floor(self._corner + at * self.step + _NUDGE) for at in (first, stop - 1))
        return low - (self.points - 1) // 2, high + len(self.taps) + self.points // 2

    def table(
        self, first: int, stop: int, origin: int, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each output's first source pixel, counted from `origin`, and its weights."""
        return _table(self, first, stop, origin, dtype)

    def weights(self, fractions: np.ndarray) -> np.ndarray:
        """The taps, interpolated at each fraction of a pixel."""
        distances = fractions[:, None] - np.arange(self.points) + (self.points - 1) // 2
        shares = cubic(distances) if self.points == 4 else _lagrange(distances)
        taps = np.array(self.taps)
        weights = np.zeros((len(fractions), len(taps) + self.points - 1))
        for at in range(self.points):
            weights[:, at : at + len(taps)] += shares[:, at, None] * taps
        return weights


@lru_cache(64)  # every crop in training asks for the same one
def _table(
    resampler: AxisResampler, first: int, stop: int, origin: int, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    places = resampler._corner + np.arange(first, stop) * resampler.step
    wholes = np.floor(places + _NUDGE)
    starts = wholes.astype(np.int64) - (resampler.points - 1) // 2 - origin
    if resampler.step % 1 == 0:
        return starts, _steady_weights(resampler).astype(dtype).repeat(stop - first, 0)
    return starts, resampler.weights(places - wholes).astype(dtype)


@lru_cache(64)
def _steady_weights(resampler: AxisResampler) -> np.ndarray:
    """The one row of weights of a resampler with a whole step."""
    return resampler.weights(np.array([resampler._corner % 1]))


def _lagrange(distances: np.ndarray) -> np.ndarray:
    """The weights of consecutive pixels in the polynomial through them, from their distances."""
    shares, count = np.ones_like(distances), distances.shape[1]
    for other in range(count):
        gaps = np.arange(count) - other
        shares *= np.where(gaps, distances[:, other, None] / np.where(gaps, gaps, 1), 1)
    return shares


class Resampler(NamedTuple):
    """A resampler for each axis of a plane."""

    rows: AxisResampler
    columns: AxisResampler

    def needs(self, box: Box) -> Box:
        """The source pixels that a box of outputs reads."""
        top, bottom = self.rows.span(box.top, box.bottom)
        left, right = self.columns.span(box.left, box.right)
        return Box(top, left, bottom, right)

    def across(self, planes: Raster, box: Box, out: np.ndarray | None = None) -> Raster:
        """The planes with their columns resampled, added to `out` if that is given."""
        (count, height, width), dtype = planes.values.shape, planes.values.dtype
        left, right = self.columns.span(box.left, box.right)
        planes.require(planes.box._replace(left=left, right=right))
        out = np.zeros((count, height, box.shape[1]), dtype) if out is None else out
        table = self.columns.table(box.left, box.right, planes.box.left, dtype)
        _sample_columns(planes.values.reshape(-1, width), *table, out.reshape(count * height, -1))
        return Raster(out, planes.box._replace(left=box.left, right=box.right))

    def row_table(self, planes: Raster, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The table that resamples the planes' rows."""
        top, bottom = self.rows.span(box.top, box.bottom)
        planes.require(planes.box._replace(top=top, bottom=bottom))
        return self.rows.table(box.top, box.bottom, planes.box.top, planes.values.dtype)

    def down(self, planes: Raster, box: Box) -> Raster:
        """The planes with their rows resampled."""
        count, _, width = planes.values.shape
        out = np.zeros((count, box.shape[0], width), planes.values.dtype)
        _sample_rows(planes.values, *self.row_table(planes, box), out)
        return Raster(out, planes.box._replace(top=box.top, bottom=box.bottom))

    def __call__(self, planes: Raster, box: Box) -> Raster:
        """A box of outputs. Columns cost more than rows, so they go where rows are fewest."""
        if self.rows.step > 1:
            return self.across(self.down(planes, box), box)
        return self.down(self.across(planes, box), box)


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
    """Add to `out`. Four rows share each weight, and the last row is repeated to make up four."""
    last, taps, width = len(rows) - 1, weights.shape[1], out.shape[1]
    for y in range(0, len(rows), 4):
        second, third, fourth = min(y + 1, last), min(y + 2, last), min(y + 3, last)
        one, two, three, four = rows[y], rows[second], rows[third], rows[fourth]
        for x in range(width):
            a, b = peek(out, y * width + x), peek(out, second * width + x)
            c, d = peek(out, third * width + x), peek(out, fourth * width + x)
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


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
    """A float32 plane resized by any factor below 1, with an antialiased Lanczos filter."""
    from PIL import Image

    size = [max(round(length * factor), 1) for length in image.shape[::-1]]
    return np.asarray(Image.fromarray(image).resize((size[0], size[1]), Image.Resampling.LANCZOS))
