"""Choosing and reading a few windows of an array of any size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .axes import Axes, put
from .box import Box
from .grid import Index


def is_dask(array: Any) -> bool:
    """Whether this is a dask array."""
    return hasattr(array, "__dask_graph__")


def with_box(index: Index, axes: Axes, box: Box) -> Index:
    """An index with its rows and columns replaced."""
    index = put(index, axes.rows, slice(box.top, box.bottom))
    return put(index, axes.columns, slice(box.left, box.right))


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


def stacked(parts: Sequence[np.ndarray]) -> np.ndarray:
    """`np.stack`, which also keeps the parts' masks."""
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).stack(parts)


def joined(parts: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """`np.concatenate`, which also keeps the parts' masks."""
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts, axis)


def is_lazy(image: Any) -> bool:
    """Whether this is a chunked array, such as dask's or zarr's, that is read on demand."""
    return not isinstance(image, np.ndarray)
