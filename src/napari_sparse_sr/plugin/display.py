"""Showing large arrays in napari without computing them."""

import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from ..core.axes import thin
from ..core.grid import Grid
from .placement import State

TEXTURE = 8192  # the widest single-scale layer that is safe on any graphics card
OVERVIEW = 1024  # the coarsest level's width


def is_wide(shape: Sequence[int], axes: Sequence[int], most: int = TEXTURE) -> bool:
    """Whether a plane needs to be multiscale."""
    return max(shape[axis] for axis in axes) > most


def lazily(array: Any) -> da.Array:
    """Any array as a dask array, without hashing it."""
    if isinstance(array, da.Array):
        return array
    ndim = len(array.shape)
    planes = sorted(range(ndim), key=lambda axis: (array.shape[axis], axis))[-2:]
    chunks = [
        2048 if axis in planes or (axis == ndim - 1 and array.shape[-1] <= 4) else 1
        for axis in range(ndim)
    ]
    meta = np.asanyarray(array[(slice(0, 1),) * ndim])[(slice(0, 0),) * ndim]  # masked, or not
    return da.from_array(array, chunks, name=False, asarray=False, fancy=False, meta=meta)


def pyramid(levels: Sequence[Any], axes: Sequence[int]) -> list[Any]:
    """The given levels that shrink, and more after them until one is small enough to show whole."""
    kept = [levels[0]]
    for level in levels[1:]:
        if all(level.shape[axis] < 0.9 * kept[-1].shape[axis] for axis in axes):
            kept.append(level)
    last, step = lazily(levels[-1]), 1
    while is_wide(kept[-1].shape, axes, OVERVIEW):
        step *= 2
        kept.append(thin(last, axes, step))
    return [lazily(level) for level in kept]


def stand_ins(source: Any, levels: Sequence[Any], grid: Grid) -> list[da.Array]:
    """A source and its stored levels where a result on `grid` lies, to show from afar."""
    under = [grid.under(axis, slice(0, size)) for axis, size in enumerate(grid.shape)]
    found = []
    for level in (source, *levels):
        index, margins = [], []
        for part, size, full in zip(under, level.shape, source.shape, strict=True):
            start, stop = part.start * size // full, math.ceil(part.stop * size / full)
            index.append(slice(max(start, 0), stop))
            margins.append((max(-start, 0), max(stop - size, 0)))
        crop = lazily(level)[tuple(index)]
        found.append(da.pad(crop, margins) if np.any(margins) else crop)
    return found


def as_layer_data(levels: list[Any], state: State, kind: str = "image") -> tuple[Any, State, str]:
    """One level as a plain layer, or several as a multiscale one."""
    return levels if len(levels) > 1 else levels[0], state | {"multiscale": len(levels) > 1}, kind


def middle(shape: Sequence[int], block: Sequence[int] | None = None) -> tuple[slice, ...]:
    """A small part from the middle of an array: no more than `block`, or than one plane."""
    block = block or [*(1 for _ in shape[:-2]), *shape[-2:]]
    sizes = [min(size, 192) for size in block]
    return tuple(
        slice((n - size) // 2, (n + size) // 2) for n, size in zip(shape, sizes, strict=True)
    )


def _finite_sample(data: np.ndarray) -> np.ndarray:
    values = np.ma.compressed(data.ravel()[:: data.size // 200_000 | 1])
    return values[np.isfinite(values)]


def symmetric_limits(data: np.ndarray) -> tuple[float, float]:
    """Contrast limits around zero that hold nearly all values."""
    sizes = np.abs(_finite_sample(data))
    limit = float(np.quantile(sizes, 0.999) or sizes.max()) if sizes.size else 0.0
    return -(limit or 1.0), limit or 1.0


def contrast_limits(data: np.ndarray) -> tuple[float, float]:
    """The range of the finite values, less the few that are far brighter than the rest."""
    values = _finite_sample(data).astype(float)
    low, high, most = np.quantile(values, [0, 0.9999, 1]).tolist() if values.size else (0.0,) * 3
    high = high if high > low else most
    return low, high if high > low else low + max(abs(low), 1)
