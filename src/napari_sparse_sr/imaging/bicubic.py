"""The resampler's cubic at whole factors, in one pass that also adds a model's detail.

Fine pixel j lies at coarse position (j + 0.5) / scale - 0.5, and edges are mirrored.
"""

from functools import cache

import numpy as np

from ..core.box import Box
from ..simd.jit import kernel, step
from ..simd.vector import peek, poke
from .cells import Factors, Scale, as_factors, to_fine
from .raster import pad
from .resample import AxisResampler

REACH = 2  # coarse pixels that interpolation reads on each side


@cache
def phase_weights(scale: int, dtype: np.dtype, linear: bool = False) -> np.ndarray:
    """The five coarse pixels' weights for each fine pixel within the middle one."""
    resampler = AxisResampler.enlarging(scale, points=2 if linear else 4)
    starts, weights = resampler.table(0, scale, -REACH, dtype)
    table = np.zeros((scale, 2 * REACH + 1), dtype)
    np.put_along_axis(table, starts[:, None] + np.arange(resampler.points), weights, axis=1)
    return table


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
