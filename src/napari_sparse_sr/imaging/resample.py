"""Interpolation and decimation by whole factors, on stacks of planes of shape (n, h, w).

Fine pixel j lies at coarse position (j + 0.5) / scale - 0.5, and edges are mirrored.
"""

from functools import cache

import numpy as np

from ..simd.jit import kernel, step
from ..simd.vector import peek, poke

REACH = 2  # coarse pixels that interpolation reads on each side


Factors = tuple[int, int]  # of rows and of columns
Scale = int | Factors


def as_factors(scale: Scale) -> Factors:
    """A factor for each of a plane's axes."""
    return scale if isinstance(scale, tuple) else (scale, scale)


def cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' cubic with a = -0.5, MATLAB's `bicubic`."""
    d = np.abs(distance)
    near, far = (1.5 * d - 2.5) * d**2 + 1, ((-0.5 * d + 2.5) * d - 4) * d + 2
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


@cache
def phase_weights(scale: int, dtype: np.dtype, linear: bool = False) -> np.ndarray:
    """The five coarse pixels' weights for each fine pixel within the middle one."""
    distance = ((np.arange(scale) + 0.5) / scale - 0.5)[:, None] - np.arange(-REACH, REACH + 1)
    return (np.maximum(1 - np.abs(distance), 0) if linear else cubic(distance)).astype(dtype)


def mirrored(start: int, stop: int, size: int) -> np.ndarray:
    """The indices `start` to `stop`, reflected into an axis of `size` as often as it takes."""
    folded = np.arange(start, stop) % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)


def pad(planes: np.ndarray, width: int) -> np.ndarray:
    """Mirror the last two axes outward."""
    *others, rows, columns = planes.shape
    out = np.empty((*others, rows + 2 * width, columns + 2 * width), planes.dtype)
    return cut(planes, -width, -width, out)


def cut(planes: np.ndarray, top: int, left: int, out: np.ndarray) -> np.ndarray:
    """Fill `out` from the planes' (top, left) on, mirroring wherever that leaves them."""
    (height, width), (rows, columns) = planes.shape[-2:], out.shape[-2:]
    y0, y1, x0, x1 = max(top, 0), min(top + rows, height), max(left, 0), min(left + columns, width)
    inside = out[..., y0 - top : y1 - top, :]
    inside[..., x0 - left : x1 - left] = planes[..., y0:y1, x0:x1]
    for start, stop in ((left, x0), (x1, left + columns)):
        if start < stop:
            inside[..., start - left : stop - left] = planes[
                ..., y0:y1, mirrored(start, stop, width)
            ]
    for start, stop in ((top, y0), (y1, top + rows)):
        if start < stop:
            edge = planes[..., mirrored(start, stop, height), :]
            out[..., start - top : stop - top, :] = edge[..., mirrored(left, left + columns, width)]
    return out


def interpolate(
    planes: np.ndarray,
    scale: int,
    box: tuple[int, int, int, int],
    detail: np.ndarray | None = None,
    detail_corner: tuple[int, int] = (0, 0),
    linear: bool = False,
) -> np.ndarray:
    """Enlarge the `box` (top, left, height, width) of planes that extend 2 pixels beyond it.

    `detail`, from the coarse pixel `detail_corner` on, is added to the result.
    """
    top, left, height, width = box
    fine = np.empty((len(planes), height * scale, width * scale), planes.dtype)
    rows = np.empty((6, width * scale), planes.dtype)  # the last five, and a spare one
    added = np.empty((0, 0, 0), np.float32) if detail is None else detail
    weights = phase_weights(scale, planes.dtype, linear)
    corner = detail_corner[0] * scale, detail_corner[1] * scale
    _interpolate(planes, top, left, weights, added, corner, rows, fine)
    return fine


def bicubic(image: np.ndarray, scale: int) -> np.ndarray:
    """Enlarge the last two axes of a float array."""
    height, width = image.shape[-2:]
    planes = pad(image.reshape(-1, height, width), REACH)
    fine = interpolate(planes, scale, (REACH, REACH, height, width))
    return fine.reshape(*image.shape[:-2], height * scale, width * scale)


@step
def _blend(values: np.ndarray, at: tuple, x: int, weights: tuple) -> float:
    """A weighted sum of five values, as departures from the middle one: flat stays flat."""
    middle = peek(values, at[2] + x)
    before = weights[0] * (peek(values, at[0] + x) - middle) + weights[1] * (
        peek(values, at[1] + x) - middle
    )
    after = weights[2] * (peek(values, at[3] + x) - middle) + weights[3] * (
        peek(values, at[4] + x) - middle
    )
    return middle + (before + after)


@step
def _outer_weights(weights: np.ndarray, phase: int) -> tuple:
    return weights[phase, 0], weights[phase, 1], weights[phase, 3], weights[phase, 4]


@kernel
def _interpolate(
    planes: np.ndarray,
    top: int,
    left: int,
    weights: np.ndarray,
    detail: np.ndarray,
    corner: tuple[int, int],
    rows: np.ndarray,
    fine: np.ndarray,
) -> None:
    scale, wide = len(weights), fine.shape[2]
    for n in range(len(planes)):
        for y in range(fine.shape[1] // scale + 4):
            source, row = planes[n, top + y - 2], rows[y % 5]
            for phase in range(scale):
                outer = _outer_weights(weights, phase)
                at = (left - 2, left - 1, left, left + 1, left + 2)
                for x in range(wide // scale):  # apart from the strided writes, it vectorises
                    poke(rows, 5 * wide + x, _blend(source, at, x, outer))
                for x in range(wide // scale):
                    poke(row, x * scale + phase, peek(rows, 5 * wide + x))
            if y < 4:
                continue
            at = (
                (y + 1) % 5 * wide,
                (y + 2) % 5 * wide,
                (y + 3) % 5 * wide,
                (y + 4) % 5 * wide,
                y % 5 * wide,
            )
            for phase in range(scale):
                outer, out = _outer_weights(weights, phase), fine[n, (y - 4) * scale + phase]
                if len(detail):
                    added = detail[n, corner[0] + (y - 4) * scale + phase]
                    for x in range(wide):
                        poke(out, x, _blend(rows, at, x, outer) + peek(added, corner[1] + x))
                else:
                    for x in range(wide):
                        poke(out, x, _blend(rows, at, x, outer))


def decimate(planes: np.ndarray, taps: np.ndarray, scale: int) -> np.ndarray:
    """Filter both axes with `taps` and keep every `scale`-th value, where all taps fit."""
    for _ in range(2):
        planes = np.ascontiguousarray(planes)
        count, height, width = planes.shape
        out = np.zeros((count, (height - len(taps)) // scale + 1, width), planes.dtype)
        _decimate_rows(planes, taps.astype(planes.dtype), scale, out)
        planes = out.swapaxes(1, 2)
    return np.ascontiguousarray(planes)


@kernel
def _decimate_rows(planes: np.ndarray, taps: np.ndarray, scale: int, out: np.ndarray) -> None:
    for n in range(len(planes)):
        for y in range(out.shape[1]):
            sums = out[n, y]
            for tap in range(len(taps)):
                row, weight = planes[n, y * scale + tap], taps[tap]
                for x in range(len(sums)):
                    sums[x] += weight * row[x]


def box_sum(planes: np.ndarray, radius: int) -> np.ndarray:
    """Each pixel's neighbourhood sum, with zeros outside, added in one fixed order."""
    out = np.zeros_like(planes)
    _box_sum(planes, radius, np.zeros(planes.shape[2] + 2 * radius, planes.dtype), out)
    return out


@kernel
def _box_sum(planes: np.ndarray, radius: int, columns: np.ndarray, out: np.ndarray) -> None:
    count, height, width = planes.shape
    for n in range(count):
        for y in range(height):
            inner, sums = columns[radius : radius + width], out[n, y]
            for x in range(width):
                inner[x] = 0
            for other in range(max(y - radius, 0), min(y + radius + 1, height)):
                row = planes[n, other]
                for x in range(width):
                    inner[x] += row[x]
            for shift in range(2 * radius + 1):
                for x in range(width):
                    sums[x] += peek(columns, x + shift)


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
    """A float32 plane resized by any factor below 1, with an antialiased Lanczos filter."""
    from PIL import Image

    size = [max(round(length * factor), 1) for length in image.shape[::-1]]
    return np.asarray(Image.fromarray(image).resize((size[0], size[1]), Image.Resampling.LANCZOS))
