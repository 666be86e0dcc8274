"""Arithmetic between fine planes and their cells, the blocks that input pixels become."""

import numpy as np

from ..imaging.resample import REACH, interpolate, pad
from ..simd.jit import kernel, step
from ..simd.vector import peek, poke


@step
def sum_cells(columns: np.ndarray, out: np.ndarray) -> None:
    """Add up a row of column sums, cell by cell, and zero it for the next row."""
    scale = len(columns) // len(out)
    for x in range(len(out)):
        out[x] = peek(columns, x * scale)
    for phase in range(1, scale):
        for x in range(len(out)):
            out[x] += peek(columns, x * scale + phase)
    for x in range(len(columns)):
        columns[x] = 0


@step
def spread_cells(values: np.ndarray, columns: np.ndarray) -> None:
    """Repeat each cell's value across its columns."""
    scale = len(columns) // len(values)
    for phase in range(scale):
        for x in range(len(values)):
            poke(columns, x * scale + phase, values[x])


def adjust(fine: np.ndarray, pivot: float, factors: np.ndarray, offsets: np.ndarray) -> None:
    """In each cell, `fine += factor * (fine - pivot) + offset`."""
    rows = np.empty((2, fine.shape[2]), fine.dtype)
    _adjust(fine, fine.dtype.type(pivot), factors, offsets, rows)


@kernel
def _adjust(
    fine: np.ndarray, pivot: float, factors: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> None:
    scale, factor, offset = fine.shape[1] // factors.shape[1], rows[0], rows[1]
    for n in range(len(fine)):
        for y in range(factors.shape[1]):
            changed = False
            for x in range(factors.shape[2]):
                changed |= (factors[n, y, x] != 0) | (offsets[n, y, x] != 0)
            if not changed:
                continue
            spread_cells(factors[n, y], factor)
            spread_cells(offsets[n, y], offset)
            for row in range(y * scale, (y + 1) * scale):
                values = fine[n, row]
                for x in range(len(values)):
                    values[x] += factor[x] * (values[x] - pivot) + offset[x]


def _shortfall(fine: np.ndarray, low: np.ndarray) -> np.ndarray:
    """How far each cell's mean lies below its input pixel."""
    out = np.empty_like(low)
    _sum_shortfall(fine, low, np.zeros((2, fine.shape[2]), fine.dtype), out)
    return out / (fine.size // low.size)


@kernel
def _sum_shortfall(fine: np.ndarray, low: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    scale, wanted, sums = fine.shape[1] // low.shape[1], rows[0], rows[1]
    for n in range(len(fine)):
        for y in range(low.shape[1]):
            spread_cells(low[n, y], wanted)
            for row in range(y * scale, (y + 1) * scale):
                values = fine[n, row]
                for x in range(len(values)):
                    sums[x] += wanted[x] - values[x]
            sum_cells(sums, out[n, y])


def conserve(fine: np.ndarray, low: np.ndarray) -> None:
    """Make each cell's mean its input pixel: most of the way smoothly, the rest by a constant."""
    scale = fine.shape[1] // low.shape[1]
    fine += interpolate(
        pad(_shortfall(fine, low), REACH), scale, (REACH, REACH, low.shape[1], low.shape[2])
    )
    adjust(fine, 0, np.zeros_like(low), _shortfall(fine, low))
