"""Blocks of any type and axis order as float planes, with NaN where pixels are missing."""

from collections.abc import Sequence

import numpy as np

from ..core.axes import Axes, has_alpha, luma
from ..core.windows import stacked
from .gaps import with_nan


def float_planes(block: np.ndarray, axes: Axes, nodata: float | None) -> np.ndarray:
    """`axes.planes` as float64, without alpha, and with NaN where missing or transparent."""
    planes = axes.planes(with_nan(block, nodata))
    if has_alpha(planes.shape[-3]):
        return np.where(planes[..., -1:, :, :] > 0, planes[..., :-1, :, :], np.nan)
    return planes


def grey_planes(block: np.ndarray, axes: Axes, nodata: float | None) -> np.ndarray:
    """Each plane, or its luma, (channels, frames, h, w), as float64 with NaN in gaps."""
    planes = float_planes(block, axes, nodata)
    grey = luma(planes.reshape(-1, *planes.shape[-3:]))
    return grey.reshape(len(planes), -1, *grey.shape[1:])


def stacked_planes(parts: Sequence[np.ndarray], axes: Axes, nodata: float | None) -> np.ndarray:
    """Equal windows of one frame each, as `float_planes`: (channels, colours, windows, h, w)."""
    shifted = Axes(*(axis if axis is None else axis + 1 for axis in axes))  # type: ignore[arg-type]
    planes = float_planes(stacked(parts), shifted, nodata)
    return planes.reshape(len(planes), -1, *planes.shape[-3:]).swapaxes(1, 2)
