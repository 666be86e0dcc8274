"""Finding missing pixels, and filling them so that they cannot disturb their neighbours."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..simd.jit import kernel


def representable(value: float | None, dtype: np.dtype) -> Any:
    """`value` as pixels of this type would hold it; `None` if no finite pixel can."""
    if value is None or not np.isfinite(float(value)):
        return None
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return dtype.type(value)
    limits = np.iinfo(dtype)
    return dtype.type(value) if value == int(value) and limits.min <= value <= limits.max else None


def find_missing(block: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """Where a block is masked, not finite, or nodata; `None` if nowhere."""
    data = np.asarray(block)
    found = [block.mask] if isinstance(block, np.ma.MaskedArray) and block.mask.ndim else []
    if data.dtype.kind == "f":
        found.append(~np.isfinite(data))
    if (marker := representable(nodata, data.dtype)) is not None:
        found.append(data == marker)
    found = [gaps for gaps in found if gaps.any()]
    return np.logical_or.reduce(found) if found else None


def with_nan(block: np.ndarray, nodata: float | None, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A float copy with NaN at every missing pixel."""
    values = np.array(block, dtype)
    if (missing := find_missing(block, nodata)) is not None:
        values[missing] = np.nan
    return values


def fill(planes: np.ndarray, missing: np.ndarray, depth: int) -> None:
    """Grow valid values `depth` pixels into the gaps of planes (n, h, w), and zero the rest.

    A filled value depends only on valid pixels within `depth`, so tiles agree on it.
    """
    rings = np.where(missing, np.uint8(255), np.uint8(0))
    np.copyto(planes, 0, where=missing)
    _grow(planes, np.ascontiguousarray(rings), depth, np.empty(planes[0].size, np.int64))


@kernel
def _grow(planes: np.ndarray, rings: np.ndarray, depth: int, queue: np.ndarray) -> None:
    """Breadth first: each pixel takes the mean of its neighbours in the rings before its own."""
    count, height, width = planes.shape
    for n in range(count):
        plane, ring = planes[n], rings[n]
        size = head = 0
        for y in range(height):
            row, above, below = ring[y], ring[max(y - 1, 0)], ring[min(y + 1, height - 1)]
            for x in range(width):
                if row[x] and not (
                    above[x] and below[x] and row[max(x - 1, 0)] and row[min(x + 1, width - 1)]
                ):
                    row[x], queue[size] = 1, y << 32 | x
                    size += 1
        while head < size:
            y, x = queue[head] >> 32, queue[head] & 0xFFFFFFFF
            head += 1
            first, departure, known = 0.0, 0.0, 0
            for i in range(max(y - 1, 0), min(y + 2, height)):
                for j in range(max(x - 1, 0), min(x + 2, width)):
                    if ring[i, j] < ring[y, x]:
                        first = first if known else plane[i, j]
                        departure += plane[i, j] - first
                        known += 1
                    elif ring[i, j] == 255 and ring[y, x] < depth:
                        ring[i, j], queue[size] = ring[y, x] + 1, i << 32 | j
                        size += 1
            plane[y, x] = first + departure / known
