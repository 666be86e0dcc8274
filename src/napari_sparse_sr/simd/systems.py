"""Sixteen small positive definite systems, solved at once with one in each lane.

A single system this small leaves most lanes idle, and waits on each pivot.
"""

import numpy as np

from .arrays import LANES, aligned_zeros, round_up
from .jit import step
from .shuffles import SQUARE, transpose_square
from .vector import fma, inverse_root, load, peek, poke, splat, store

_ROWS = 4  # of the factor, found at once


def blank_factor(size: int) -> np.ndarray:
    """Workspace for `solve_lanes`: the factor's rows, then the right-hand side, then padding.

    An odd pitch spreads the rows over the cache.
    """
    return aligned_zeros(size + _ROWS, round_up(size, SQUARE) + 1, LANES)


@step
def _into_lanes(source: np.ndarray, start: int, count: int, target: np.ndarray, at: int) -> None:
    """Interleave `count` values, from `start` on, of each of `source`'s 16 items."""
    stride = source.size // LANES
    for column in range(0, count, SQUARE):
        for lane in range(0, LANES, SQUARE):
            first = lane * stride + start + column
            transpose_square(source, first, stride, target, at + column * LANES + lane, LANES)


@step
def _subtract(array: np.ndarray, at: int, vector: object) -> None:
    store(array, at, load(array, at) - vector)


@step
def _factorise(factor: np.ndarray, size: int, ridge: float) -> None:
    """Cholesky's method, a column at a time. The diagonal receives reciprocals.

    The right-hand side is one more row, and so comes out divided by the factor.
    """
    pitch = factor.shape[1] * LANES
    for j in range(size):
        own, column = j * pitch, j * LANES
        for row in range(own, (size + 1) * pitch, _ROWS * pitch):
            a = b = c = d = splat(0)
            for k in range(0, column, LANES):
                shared, at = load(factor, own + k), row + k
                a, b = fma(load(factor, at), shared, a), fma(load(factor, at + pitch), shared, b)
                c = fma(load(factor, at + 2 * pitch), shared, c)
                d = fma(load(factor, at + 3 * pitch), shared, d)
            for member, sums in enumerate((a, b, c, d)):
                _subtract(factor, row + member * pitch + column, sums)
        inverse = inverse_root(load(factor, own + column) + splat(ridge))
        store(factor, own + column, inverse)
        for at in range(own + pitch + column, (size + 1) * pitch, pitch):
            store(factor, at, load(factor, at) * inverse)


@step
def solve_lanes(
    matrices: np.ndarray, ridge: float, vectors: np.ndarray, factor: np.ndarray, out: np.ndarray
) -> None:
    """Solve `(matrices[n] + ridge I) out[n] = vectors[n]` for 16 padded systems.

    Only the lower triangles count. `factor` is workspace from `blank_factor`.
    """
    size, pitch = len(factor) - _ROWS, factor.shape[1] * LANES
    for i in range(size):
        _into_lanes(matrices, i * matrices.shape[2], i + 1, factor, i * pitch)
    _into_lanes(vectors, 0, size, factor, size * pitch)
    _factorise(factor, size, ridge)
    solution = factor[size]
    for i in range(size - 1, -1, -1):
        value = load(solution, i * LANES) * load(factor, i * pitch + i * LANES)
        store(solution, i * LANES, value)
        for k in range(0, i * LANES, LANES):
            _subtract(solution, k, load(factor, i * pitch + k) * value)
        for lane in range(LANES):
            poke(out, lane * out.shape[1] + i, peek(solution, i * LANES + lane))
