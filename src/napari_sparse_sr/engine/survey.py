"""A fixed, bounded sample of a source, and the noise that it shows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.axes import Axes, luma
from ..imaging.gaps import with_nan
from ..imaging.noise import cut_blocks, usable_blocks

_SIDE = 64
_FIRST, _MOST = 16, 96  # windows read; the rest only where gaps or saturation spoil the first
_ENOUGH = 96  # usable blocks


def is_dask(array: Any) -> bool:
    """Whether this is a dask array."""
    return hasattr(array, "__dask_graph__")


def read_all(source: Any, indices: Sequence[tuple]) -> list[np.ndarray]:
    """Several parts of any array, in memory. Dask shares the chunks that they have in common."""
    parts = [source[index] for index in indices]
    if is_dask(source):
        import dask

        parts = list(dask.compute(*parts))
    return [np.asanyarray(part) for part in parts]


def spread_windows(
    shape: Sequence[int], axes: Axes, sides: tuple[int, int], count: int
) -> list[tuple]:
    """Up to `count` separate windows, evenly spread over frames, rows and columns.

    Any leading part of the list is evenly spread too. Each window has all colours and channels.
    """
    others = [axis for axis in range(len(shape)) if axis not in axes]
    stack = [shape[axis] for axis in others]
    sizes = [min(side, shape[axis]) for side, axis in zip(sides, axes[:2], strict=True)]
    grid = np.array(
        [math.prod(stack), shape[axes.rows] // sizes[0], shape[axes.columns] // sizes[1]]
    )
    # Irrational steps never fall in with a period of the data.
    places = (
        (0.5 + np.arange(4 * count)[:, None] * [0.41421356, 0.75487767, 0.56984029]) % 1 * grid
    ).astype(int)
    cells = list(map(tuple, places.tolist()))
    if math.prod(grid.tolist()) <= count:
        cells += np.ndindex(*grid)
    windows = []
    for frame, *cell in list(dict.fromkeys(cells))[:count]:
        index = [slice(None)] * len(shape)
        for axis, size in zip(others[::-1], stack[::-1], strict=True):
            frame, at = divmod(frame, size)
            index[axis] = slice(at, at + 1)
        for axis, at, size, cells_along in zip(
            axes[:2], cell, sizes, grid[1:].tolist(), strict=True
        ):
            start = at * size + (shape[axis] - cells_along * size) // 2
            index[axis] = slice(start, start + size)
        windows.append(tuple(index))
    return windows


def grey_planes(block: np.ndarray, axes: Axes, nodata: float | None) -> np.ndarray:
    """The planes that are enlarged, (channels, frames, h, w), as float64 with NaN in gaps."""
    planes = axes.planes(with_nan(block, nodata))
    colours = planes.reshape(-1, *planes.shape[-3:])
    grey = luma(colours)
    if colours.shape[1] in (2, 4):
        grey = np.where(colours[:, -1] > 0, grey, np.nan)
    return grey.reshape(len(planes), -1, *grey.shape[1:])


def sample_blocks(source: Any, axes: Axes, nodata: float | None) -> list[np.ndarray]:
    """Each channel's sample, as 8x8 blocks."""
    rows, columns = source.shape[axes.rows], source.shape[axes.columns]
    sides = (rows, columns) if rows * columns <= _FIRST * _SIDE**2 // 4 else (_SIDE, _SIDE)
    first = max(_FIRST * _SIDE**2 // math.prod(sides), 1) if math.prod(sides) > _SIDE**2 else _FIRST

    def read(indices: list[tuple]) -> list[np.ndarray]:
        parts = read_all(source, indices)
        stack = np.ma.stack(parts) if np.ma.isMaskedArray(parts[0]) else np.stack(parts)
        shifted = Axes(*(axis if axis is None else axis + 1 for axis in axes))  # type: ignore[arg-type]
        return [cut_blocks(channel) for channel in grey_planes(stack, shifted, nodata)]

    windows = spread_windows(source.shape, axes, sides, first)
    blocks = read(windows)
    poor = [usable_blocks(channel) < _ENOUGH for channel in blocks]
    if not any(poor) or len(windows) < first:
        return blocks
    if more := [w for w in spread_windows(source.shape, axes, sides, _MOST) if w not in windows]:
        pairs = zip(poor, blocks, read(more), strict=True)
        return [np.concatenate([old, new]) if bad else old for bad, old, new in pairs]
    return blocks


def lifting_gain(blocks: list[np.ndarray]) -> float:
    """A power of two that brings data too minute for float32 up to about 1; usually 1."""
    peak = max(np.fmax.reduce(np.abs(channel), axis=None, initial=0) for channel in blocks)
    return 2.0 ** min(-math.frexp(peak)[1], 1000) if 0 < peak < 2.0**-90 else 1.0
