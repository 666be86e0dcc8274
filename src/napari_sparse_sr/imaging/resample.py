"""Interpolation by whole factors, on stacks of planes of shape (n, h, w).

Fine pixel j lies at coarse position (j + 0.5) / scale - 0.5, and edges are mirrored.
"""

from functools import cache

import numpy as np

from ..core.box import Box
from ..simd.jit import kernel, step
from ..simd.vector import peek, poke
from .cells import Factors, Scale, as_factors, to_fine

REACH = 2  # coarse pixels that interpolation reads on each side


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


def add_cubic(
    cells: np.ndarray,
    planes: np.ndarray,
    factors: Factors,
    box: Box,
    gains: np.ndarray | None = None,
    linear: bool = False,
) -> None:
    """Add to `cells` the enlarged `box` of planes that extend 2 pixels beyond it.

    What the cells held is first multiplied by their `gains`, shape (n, rows, columns).
    """
    down, across = (phase_weights(factor, planes.dtype, linear) for factor in factors)
    rows = np.empty((5, factors[1], box.shape[1]), planes.dtype)
    gains = np.ones((1, 1, box.shape[1]), np.float32) if gains is None else gains
    _add_cubic(planes, box, down, across, gains, rows, cells)


def interpolate(planes: np.ndarray, scale: Scale, box: tuple[int, int, int, int]) -> np.ndarray:
    """Enlarge the `box` (top, left, height, width) of planes that extend 2 pixels beyond it."""
    (top, left, height, width), factors = box, as_factors(scale)
    cells = np.zeros((len(planes), height, factors[0] * factors[1], width), planes.dtype)
    add_cubic(cells, planes, factors, Box(top, left, top + height, left + width))
    return to_fine(cells, factors, width)


def bicubic(image: np.ndarray, scale: Scale) -> np.ndarray:
    """Enlarge the last two axes of a float array."""
    height, width = image.shape[-2:]
    planes = pad(image.reshape(-1, height, width), REACH)
    fine = interpolate(planes, scale, (REACH, REACH, height, width))
    return fine.reshape(*image.shape[:-2], *fine.shape[1:])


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
def _add_cubic(
    planes: np.ndarray,
    box: Box,
    down: np.ndarray,
    across: np.ndarray,
    gains: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
) -> None:
    """`rows` holds the last five input rows, enlarged across."""
    width, size, left = rows.shape[2], rows[0].size, box.left
    for n in range(len(planes)):
        for y in range(-4, box.bottom - box.top):
            source, at = planes[n, box.top + y + 2], (left - 2, left - 1, left, left + 1, left + 2)
            for column in range(len(across)):
                outer, row = _outer_weights(across, column), rows[(y + 4) % 5, column]
                for x in range(width):
                    poke(row, x, _blend(source, at, x, outer))
            if y < 0:
                continue
            gain = gains[min(n, len(gains) - 1), min(y, gains.shape[1] - 1)]
            at = (
                y % 5 * size,
                (y + 1) % 5 * size,
                (y + 2) % 5 * size,
                (y + 3) % 5 * size,
                (y + 4) % 5 * size,
            )
            for phase in range(len(down)):
                outer = _outer_weights(down, phase)
                for column in range(len(across)):
                    out, first = cells[n, y, phase * len(across) + column], column * width
                    for x in range(width):
                        poke(
                            out,
                            x,
                            _blend(rows, at, first + x, outer) + peek(gain, x) * peek(out, x),
                        )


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
