"""Averaging a result onto a coarser grid: the last step of a scale that is not whole.

Each source pixel is taken to be a ramp through its own value, and each new pixel is the mean of
the ramps that it covers. That keeps the mean and keeps a plane a plane. The ramps' slopes are
limited so that they stay between their neighbours' values (van Leer's monotonised central
limiter), which keeps positive data positive and a bit depth unexceeded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.grid import Grid, Index
from ..core.work import Work
from ..imaging.gaps import with_nan
from ..simd.jit import kernel
from .arrange import Repeat
from .encoding import Encoding, with_mask
from .job import Block, Job, Read, grid_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Remap(Job):
    """The source on `grid`. A pixel is missing where the source pixel under its centre is."""

    def _among_source(self) -> Grid:
        own = grid_of(self.sources[0])
        axes = list(zip(self.grid.factors, self.grid.origin, own.factors, own.origin, strict=True))
        return Grid(
            self.shape,
            tuple(factor / theirs for factor, _, theirs, _ in axes),
            tuple((origin - start) * theirs for _, origin, theirs, start in axes),
        )

    def reads(self, index: Index) -> list[Read]:
        """The pixels under the part, and their neighbours for the slopes."""
        grid, source = self._among_source(), self.sources[0]
        window = list(index)
        for axis in _changed(grid):
            under, size = grid.under(axis, index[axis]), source.shape[axis]
            start = min(max(under.start - 1, 0), size - 1)
            window[axis] = slice(start, min(max(under.stop + 1, start + 1), size))
        return [Read(source, tuple(window))]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Average along one axis after another, and store the result."""
        (block, window), grid = blocks[0], self._among_source()
        floats = np.result_type(block.dtype, np.float32)
        values = with_nan(block, self.encoding.nodata, floats)
        for axis in _changed(grid):
            values = _remap(values, grid, axis, index[axis], window[axis])
        missing = np.isnan(values)
        if not (missing.any() or np.ma.isMaskedArray(block)):
            return self._stored(values, index)
        for axis in _changed(grid):
            block = block.take(_nearest(grid, axis, index[axis], window[axis]), axis)
        values[missing] = 0
        stored = self._stored(values, index)
        self.encoding.mark_missing(stored, block)
        return with_mask(stored, block, np.copy)

    def _stored(self, values: np.ndarray, index: Index) -> np.ndarray:
        box, planes = self.axes.box(index), np.moveaxis(values, self.axes[:2], (-2, -1))
        stored = self.encoding.encoded(planes.reshape(-1, *box.shape), box[:2])
        return np.ascontiguousarray(
            np.moveaxis(stored.reshape(planes.shape), (-2, -1), self.axes[:2])
        )


def unchanged(source: Any, axes: Axes, encoding: Encoding) -> Job:
    """The job for a scale of 1 with nothing to undo: a copy, rounded if the type changes."""
    kind = Repeat if encoding.dtype == source.dtype else Remap
    return kind(sources=(source,), grid=grid_of(source), axes=axes, encoding=encoding)


def _changed(grid: Grid) -> list[int]:
    return [axis for axis, factor in enumerate(grid.factors) if factor != 1 or grid.origin[axis]]


def _nearest(grid: Grid, axis: int, part: slice, extent: slice) -> np.ndarray:
    return grid.nearest(axis, part).clip(extent.start, extent.stop - 1) - extent.start


def _remap(values: np.ndarray, grid: Grid, axis: int, part: slice, extent: slice) -> np.ndarray:
    """The grid's pixels `part` along one axis, from values that hold the source's `extent`."""
    edges = (grid.origin[axis] + np.arange(part.start, part.stop + 1) / grid.factors[axis]).round(6)
    pixels = np.floor(edges[:-1, None]) + np.arange(int(np.ceil(1 / grid.factors[axis])) + 1)
    starts = np.maximum(edges[:-1, None], pixels) - pixels
    stops = np.minimum(edges[1:, None], pixels + 1) - pixels
    inside = (pixels >= extent.start) & (pixels < extent.stop)
    weights = np.where(inside, np.maximum(stops - starts, 0), 0).astype(values.dtype)
    offsets = ((starts + stops - 1) / 2).astype(values.dtype)
    lines = np.ascontiguousarray(np.moveaxis(values, axis, 0))
    out = np.empty((len(pixels), *lines.shape[1:]), values.dtype)
    _average(
        lines.reshape(len(lines), -1),
        pixels[:, 0].astype(np.intp) - extent.start,
        _nearest(grid, axis, part, extent),
        weights,
        offsets,
        np.empty((2, lines[0].size), values.dtype),
        out.reshape(len(out), -1),
    )
    return np.moveaxis(out, 0, axis)


@kernel
def _average(
    lines: np.ndarray,
    firsts: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Departures from the nearest line are what is averaged, so that flat stays exactly flat.

    They are taken at a quarter of their size, at which those of the largest floats still fit.
    """
    sums, totals, zero, quarter = scratch[0], scratch[1], np.float32(0), np.float32(0.25)
    for j in range(len(out)):
        centre, result = lines[nearest[j]], out[j]
        for x in range(len(result)):
            sums[x] = totals[x] = zero
        for tap in range(weights.shape[1]):
            weight, offset, at = weights[j, tap], offsets[j, tap], firsts[j] + tap
            if weight == 0:
                continue
            before, line, after = (
                lines[max(at - 1, 0)],
                lines[at],
                lines[min(at + 1, len(lines) - 1)],
            )
            for x in range(len(result)):
                value = quarter * line[x]
                up, on = value - quarter * before[x], quarter * after[x] - value
                slope = min(abs(up + on) * np.float32(0.5), np.float32(2) * min(abs(up), abs(on)))
                # Beside a missing pixel both comparisons fail, and the ramp is level.
                slope = slope if (up > 0) & (on > 0) else -slope if (up < 0) & (on < 0) else zero
                departure = value - quarter * centre[x] + slope * offset
                known = departure == departure
                sums[x] += weight * departure if known else zero
                totals[x] += weight if known else zero
        for x in range(len(result)):
            half = np.float32(2) * sums[x] / totals[x] if totals[x] > 0 else zero
            result[x] = centre[x] + half + half
