"""Showing large arrays in napari without computing them."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from ..engine.pyramid import level_count
from .metadata import LayerData

_TEXTURE = 8192  # the widest single-scale layer that is safe on any graphics card
_OVERVIEW = 1024  # the coarsest level's width


def is_wide(shape: Sequence[int], axes: Sequence[int]) -> bool:
    """Whether a plane needs to be multiscale."""
    return max(shape[axis] for axis in axes) > _TEXTURE


def lazily(array: Any) -> da.Array:
    """Any array as a dask array, without hashing it."""
    if isinstance(array, da.Array):
        return array
    chunks = [
        2048 if size > 1024 else 1 if axis < len(array.shape) - 3 else -1
        for axis, size in enumerate(array.shape)
    ]
    return da.from_array(
        array,
        chunks,
        name=False,
        asarray=False,
        fancy=False,
        meta=np.empty((0,) * len(array.shape), array.dtype),
    )


def zeros_under(data: da.Array, axes: Sequence[int], scale: int) -> da.Array:
    """Zeros at the source's size: seen from afar, a difference averages to nothing."""
    return da.zeros(
        [n // scale if axis in axes else n for axis, n in enumerate(data.shape)],
        dtype=data.dtype,
        chunks=data.chunksize,
    )


def pyramid(data: da.Array, axes: Sequence[int], coarse: da.Array | None = None) -> list[da.Array]:
    """Levels for display. Those from `coarse` on stand in for the result and compute none of it."""
    if max(data.shape[axis] for axis in axes) <= _OVERVIEW:
        return [data]
    first = data if coarse is None else coarse.astype(data.dtype)
    levels = [
        first[
            tuple(slice(None, None, 2**level if axis in axes else 1) for axis in range(data.ndim))
        ]
        for level in range(level_count([first.shape[axis] for axis in axes], _OVERVIEW))
    ]
    return levels if coarse is None else [data, *levels]


def as_layer_data(levels: list[Any], meta: dict[str, Any]) -> LayerData:
    """One level as a plain layer, or several as a multiscale one."""
    return levels if len(levels) > 1 else levels[0], meta | {"multiscale": len(levels) > 1}, "image"


def middle(shape: Sequence[int], block: Sequence[int]) -> tuple[slice, ...]:
    """A small part from the middle of an array."""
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
    """The range of the finite values."""
    values = _finite_sample(data)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    return low, high if high > low else low + max(abs(low), 1)
