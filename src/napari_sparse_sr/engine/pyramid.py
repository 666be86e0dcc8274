"""Coarser levels of an image, for a file's overviews and for display."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.axes import thin
from ..imaging.gaps import find_missing, representable


def level_count(shape: Sequence[int], smallest: int) -> int:
    """How many levels it takes, halving each time, to fit within `smallest` pixels."""
    return 1 + max(math.ceil(math.log2(max(shape) / smallest)), 0)


def halve(
    block: np.ndarray, axes: tuple[int, int], nodata: float | None = None, classes: Any = False
) -> np.ndarray:
    """The means of 2x2 pixels; a masked array stays one.

    The first of the four stands for them all where one is missing, where their mean would be
    `nodata`, and where `classes`, a flag or an array of flags that broadcasts, is true.
    """
    first = thin(block, axes)
    if block.dtype == bool or np.all(classes):
        return first
    planes = np.moveaxis(np.asarray(block), axes, (-2, -1))
    odd = [(0, 0)] * (block.ndim - 2) + [(0, size % 2) for size in planes.shape[-2:]]

    def even(values: np.ndarray) -> np.ndarray:
        return np.pad(values, odd, "edge") if any(map(any, odd)) else values

    planes = even(planes)
    with np.errstate(all="ignore"):
        floats = np.result_type(block.dtype, np.float32)
        rows = np.add(planes[..., ::2, :], planes[..., 1::2, :], dtype=floats)
        means = rows[..., ::2] + rows[..., 1::2]
        means *= 0.25
        means = (means if block.dtype.kind == "f" else np.rint(means, out=means)).astype(
            block.dtype
        )
    kept = np.isinf(means) if block.dtype.kind == "f" else np.False_
    if (marker := representable(nodata, block.dtype)) is not None:
        kept = kept | (means == marker)
    if (missing := find_missing(block, nodata)) is not None:
        missing = even(np.moveaxis(missing, axes, (-2, -1)))
        gaps = missing[..., ::2, :] | missing[..., 1::2, :]
        kept = kept | gaps[..., ::2] | gaps[..., 1::2]
    np.copyto(means, planes[..., ::2, ::2], where=kept)
    halved = np.moveaxis(means, (-2, -1), axes)
    if np.any(classes):
        np.copyto(halved, np.asarray(first), where=classes)
    if isinstance(first, np.ma.MaskedArray):
        return np.ma.MaskedArray(halved, np.ma.getmaskarray(first), fill_value=first.fill_value)
    return halved
