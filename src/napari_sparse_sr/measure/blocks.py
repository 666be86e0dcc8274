"""What 8x8 blocks show of noise: their energy in bands of frequency, and how far to trust it."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..imaging.noise import FREQUENCIES, Noise
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, multiply
from ..simd.vector import fma, higher, highest, if_greater, load, magnitude, splat, total

SIDE = 8
_AREA = SIDE**2
#: The columns of the table that describes blocks. The last three are mean squared coefficients.
WEIGHT, SPARSE, LEVEL, SPAN, CEILING, MIDDLE, UPPER, HIGHEST = range(8)
_FEW = 64  # whole blocks of a plane, under which blocks are cut to overlap
# The mean absolute value of Gaussian noise, squared, is 0.64 of its mean square, give or take
# 0.05 in a block. For one hot pixel it is 0.08, and for an edge or a few sharp beads under 0.35.
_IMPULSIVE, _EVEN = 0.35, 0.5
READ = 10  # coefficients in which the level is read
_FAINT, _STRONG = 0.15, 0.45  # of the mean power: noise is read only where it is strong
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


#: The sum of each cosine's frequencies down and across, in half cycles a block.
ORDERS = np.add.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
_WAVES = np.cos(np.outer(np.arange(SIDE) + 0.5, np.arange(SIDE)) * np.pi / SIDE)
_WAVES /= np.linalg.norm(_WAVES, axis=0)


def leakage(frequencies: np.ndarray) -> np.ndarray:
    """How much each of a block's cosines takes up of the power at evenly spread frequencies."""
    responses = _WAVES.T @ np.exp(1j * np.outer(np.arange(SIDE), frequencies))
    return np.abs(responses) ** 2 / len(frequencies)


@cache
def _matrices() -> tuple[np.ndarray, np.ndarray]:
    """The cosine transform, and the corners of a block's 2x2 squares."""
    return padded(np.kron(_WAVES, _WAVES)), padded(np.ones((SIDE - 1, SIDE - 1)), SIDE, SIDE)


@lru_cache(16)
def _bands(spectrum: tuple[float, ...]) -> np.ndarray:
    """Weights that make the middle, upper and highest band each read such noise's variance.

    The highest is the finest cosines in which that noise is strong. The middle is all the others
    but the coarsest, and the upper is its finer half.
    """
    spread = leakage(FREQUENCIES)
    power = (spread @ Noise(spectrum=spectrum).power @ spread.T).ravel()
    strong = np.interp(power, (_FAINT, _STRONG), (0, 1)) * (ORDERS > 0)
    counts = np.bincount(ORDERS, strong)
    finer = counts.sum() - counts.cumsum()
    highest, finest = (
        strong * np.clip((count - finer) / (counts + 1e-9), 0, 1)[ORDERS]
        for count in (READ, max(strong.sum() - 27, 2 * READ))
    )
    middle = (strong - highest) * np.where(ORDERS < 3, 1 - strong.sum() / (_AREA - 1), 1)
    bands = np.stack([middle, finest - highest, highest]) + 1e-9 * (ORDERS == 1)
    return padded(bands.T / (bands @ power), LANES)


class Blocks(NamedTuple):
    """What some blocks show, whatever their noise's spectrum."""

    table: np.ndarray  # of `describe_blocks`, but for its energies
    powers: np.ndarray  # (blocks, 64) and some spare rows: squared coefficients, over SPAN squared
    shapes: np.ndarray  # the same of the pixels less the first, over SPAN

    @classmethod
    def of(cls, blocks: np.ndarray) -> "Blocks":
        """Analyse float64 blocks, shape (..., 64), in which missing pixels are NaN."""
        transform, corners = _matrices()
        rows = np.ascontiguousarray(blocks).reshape(-1, _AREA)
        shapes = aligned_zeros(round_up(len(rows) + 1, GROUP), _AREA)  # loads overrun the last row
        table = np.zeros((len(rows), HIGHEST + 1))
        _describe(rows, corners, shapes, table)
        powers = np.empty_like(shapes)
        multiply(shapes, transform, powers)
        return cls(
            table.reshape(*blocks.shape[:-1], HIGHEST + 1), np.square(powers, out=powers), shapes
        )

    def plane(self, at: int) -> "Blocks":
        """Those under one entry of the table's first axis."""
        first = at * self.table[0, ..., 0].size
        return Blocks(self.table[at], self.powers[first:], self.shapes[first:])

    def described(self, spectrum: tuple[float, ...] = ()) -> np.ndarray:
        """The table, with the energies in the bands that suit a `Noise.spectrum`."""
        energies, table = np.empty((len(self.powers), LANES), np.float32), self.table.copy()
        multiply(self.powers, _bands(spectrum), energies)
        rows = table.reshape(-1, HIGHEST + 1)
        rows[:, MIDDLE:] = energies[: len(rows), :3]
        return table


def describe_blocks(blocks: np.ndarray) -> np.ndarray:
    """A row for each float64 block, shape (..., 64), in which missing pixels are NaN.

    WEIGHT, from 0 to 1, says how like noise its finest structure is. SPARSE marks a few photons
    on an empty ground. Energies are those of the block over its SPAN, which is 0 for a block
    that is flat or has a gap. CEILING is its highest value if several pixels pile up there.
    """
    return Blocks.of(blocks).described()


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
