"""What 8x8 blocks show of noise: their energy in bands of frequency, and how far to trust it."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, multiply
from ..simd.vector import fma, higher, highest, if_greater, load, magnitude, splat, total

SIDE = 8
_AREA = SIDE**2
#: The columns of the table that describes blocks. The last three are mean squared coefficients.
WEIGHT, SPARSE, LEVEL, SPAN, CEILING, MIDDLE, LOW, HIGHEST = range(8)
_FEW = 64  # whole blocks of a plane, under which blocks are cut to overlap
# The mean absolute value of Gaussian noise, squared, is 0.64 of its mean square, give or take
# 0.05 in a block. For one hot pixel it is 0.08, and for an edge or a few sharp beads under 0.35.
_IMPULSIVE, _EVEN = 0.35, 0.5
_EMPTY = 40  # pixels at a block's least value, from which it may hold single photons


def cut_blocks(planes: np.ndarray, overlap: bool | None = None) -> np.ndarray:
    """The 8x8 blocks of planes (..., h, w), as rows of 64. Those of small planes overlap."""
    if min(planes.shape[-2:]) < SIDE:
        short = [(0, max(SIDE - size, 0)) for size in planes.shape[-2:]]
        planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + short, "reflect")
    down, across = planes.shape[-2] // SIDE, planes.shape[-1] // SIDE
    if down * across < _FEW if overlap is None else overlap:
        views = sliding_window_view(planes, (SIDE, SIDE), (-2, -1))  # type: ignore[call-overload]
        return views[..., :: SIDE // 2, :: SIDE // 2, :, :].reshape(-1, _AREA)
    cut = planes[..., : down * SIDE, : across * SIDE].reshape(-1, down, SIDE, across, SIDE)
    return cut.swapaxes(2, 3).reshape(-1, _AREA)


@cache
def _matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cosine transform, the mean over each band, and the corners of a block's 2x2 squares."""
    waves = np.cos(np.outer(np.arange(SIDE) + 0.5, np.arange(SIDE)) * np.pi / SIDE)
    waves /= np.linalg.norm(waves, axis=0)
    frequency = np.add.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
    bands = np.stack([(a <= frequency) & (frequency < b) for a, b in ((3, 11), (3, 7), (11, 15))])
    return (
        padded(np.kron(waves, waves)),
        padded(bands.T / bands.sum(axis=1), LANES),
        padded(np.ones((SIDE - 1, SIDE - 1)), SIDE, SIDE),
    )


def describe_blocks(blocks: np.ndarray) -> np.ndarray:
    """A row for each float64 block, shape (..., 64), in which missing pixels are NaN.

    WEIGHT, from 0 to 1, says how like noise its finest structure is. SPARSE marks a few photons
    on an empty ground. Energies are those of the block over its SPAN, which is 0 for a block
    that is flat or has a gap. CEILING is its highest value if several pixels pile up there.
    """
    transform, bands, corners = _matrices()
    rows = np.ascontiguousarray(blocks).reshape(-1, _AREA)
    shapes = aligned_zeros(round_up(len(rows) + 1, GROUP), _AREA)  # loads overrun the last row
    table = np.zeros((len(rows), HIGHEST + 1))
    _describe(rows, corners, shapes, table)
    spectra, energies = np.empty_like(shapes), np.empty((len(shapes), LANES), np.float32)
    multiply(shapes, transform, spectra)
    multiply(np.square(spectra, out=spectra), bands, energies)
    table[:, MIDDLE:] = energies[: len(rows), :3]
    return table.reshape(*blocks.shape[:-1], HIGHEST + 1)


@step
def _departure(block: np.ndarray) -> float:
    """The sum of the pixels' distances from the first; not finite if one is missing."""
    first, a, b, c, d = block[0], 0.0, 0.0, 0.0, 0.0
    for at in range(0, _AREA, 4):
        a, b = a + abs(block[at] - first), b + abs(block[at + 1] - first)
        c, d = c + abs(block[at + 2] - first), d + abs(block[at + 3] - first)
    return a + b + c + d


@step
def _extreme(shape: np.ndarray, sign: Any) -> tuple[float, float]:
    """How far the pixels reach above the first (or below it), and how many reach that far."""
    zero = reach = inside = splat(0)
    for at in range(0, _AREA, LANES):
        values = sign * load(shape, at)
        reach = higher(reach, if_greater(values, zero, values, zero))
    farthest = highest(reach)
    for at in range(0, _AREA, LANES):
        inside = inside + if_greater(splat(farthest), sign * load(shape, at), splat(1), zero)
    return farthest, _AREA - total(inside)


@step
def _evenness(shape: np.ndarray, corners: np.ndarray) -> tuple[float, float]:
    """How evenly the diagonal differences of 2x2 squares are spread; and the block's mean."""
    sums = sizes = squares = splat(0)
    for at in range(0, _AREA, LANES):
        values = load(shape, at)
        below = load(shape, at + SIDE) - load(shape, at + SIDE + 1)
        twist = (values - load(shape, at + 1) - below) * load(corners, at)
        sums, sizes, squares = sums + values, sizes + magnitude(twist), fma(twist, twist, squares)
    size = np.float64(total(sizes))
    return size * size / ((SIDE - 1) ** 2 * (total(squares) + 1e-300)), total(sums) / _AREA


@kernel
def _describe(
    blocks: np.ndarray, corners: np.ndarray, shapes: np.ndarray, table: np.ndarray
) -> None:
    for row in range(len(blocks)):
        block, shape = blocks[row], shapes[row]
        first, span = block[0], _departure(block)
        table[row, CEILING] = -np.inf
        if 1e-300 < span < np.inf:
            table[row, SPAN] = span
            for pixel in range(_AREA):
                shape[pixel] = (block[pixel] - first) * (1 / span)
    for row in range(len(blocks)):
        block, shape, found = blocks[row], shapes[row], table[row]
        if not found[SPAN]:
            continue
        evenness, mean = _evenness(shapes[row:], corners)
        (top, at_top), (bottom, at_bottom) = _extreme(shape, splat(1)), _extreme(shape, splat(-1))
        found[LEVEL] = block[0] + mean * found[SPAN]
        lit = 1 - at_bottom / _AREA
        if at_bottom >= _EMPTY:
            # Photons are of a size, where a bead has faint tails.
            found[SPARSE] = lit if mean + bottom > 0.27 * lit * (top + bottom) else 0
        else:
            found[WEIGHT] = min(max((evenness - _IMPULSIVE) / (_EVEN - _IMPULSIVE), 0), 1)
        if at_top >= max(3, 2 * at_bottom):
            for value in block:
                found[CEILING] = max(found[CEILING], value)
