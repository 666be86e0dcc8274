"""Coarser levels of an image, for display."""

import math
from collections.abc import Sequence

import numpy as np

from ..imaging.gaps import find_missing


def level_count(shape: Sequence[int], smallest: int) -> int:
    """How many levels it takes, halving each time, to fit within `smallest` pixels."""
    return 1 + max(math.ceil(math.log2(max(shape) / smallest)), 0)


def halve(block: np.ndarray, axes: tuple[int, int], nodata: float | None = None) -> np.ndarray:
    """The means of 2x2 pixels. Where one of them is missing, the first stands for all four."""
    planes = np.moveaxis(block, axes, (-2, -1))
    if any(size % 2 for size in planes.shape[-2:]):
        planes = np.pad(
            planes,
            [(0, 0)] * (block.ndim - 2) + [(0, size % 2) for size in planes.shape[-2:]],
            "edge",
        )
    with np.errstate(all="ignore"):
        rows = np.add(
            planes[..., ::2, :], planes[..., 1::2, :], dtype=np.result_type(block.dtype, np.float32)
        )
        means = rows[..., ::2] + rows[..., 1::2]
        means *= 0.25
        means = (means if block.dtype.kind == "f" else np.rint(means, out=means)).astype(
            block.dtype
        )
    if (missing := find_missing(planes, nodata)) is not None:
        gaps = missing[..., ::2, :] | missing[..., 1::2, :]
        np.copyto(means, planes[..., ::2, ::2], where=gaps[..., ::2] | gaps[..., 1::2])
    return np.moveaxis(means, (-2, -1), axes)
