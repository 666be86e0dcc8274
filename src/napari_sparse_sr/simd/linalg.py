"""Small dense linear algebra on padded rows, with results that do not depend on batch shape."""

import numpy as np

from .arrays import LANES
from .jit import kernel, step
from .vector import (
    fma,
    greater_bits,
    higher,
    highest,
    largest_lane,
    load,
    magnitude,
    peek,
    splat,
    store,
    total,
)

GROUP = 8  # rows multiplied at once: enough sums to hide a multiply-add's latency
WIDE = 4 * LANES  # columns that `multiply_row` takes at once


@step
def empty_block() -> tuple:
    """Sums for 8 rows of 16 columns."""
    zero = splat(0)
    return zero, zero, zero, zero, zero, zero, zero, zero


@step
def add_to_block(sums: tuple, values: np.ndarray, at: int, pitch: int, vector: object) -> tuple:
    """Add the outer product of 8 values, `pitch` apart from flat index `at` on, and a vector."""
    return (
        fma(splat(peek(values, at)), vector, sums[0]),
        fma(splat(peek(values, at + pitch)), vector, sums[1]),
        fma(splat(peek(values, at + 2 * pitch)), vector, sums[2]),
        fma(splat(peek(values, at + 3 * pitch)), vector, sums[3]),
        fma(splat(peek(values, at + 4 * pitch)), vector, sums[4]),
        fma(splat(peek(values, at + 5 * pitch)), vector, sums[5]),
        fma(splat(peek(values, at + 6 * pitch)), vector, sums[6]),
        fma(splat(peek(values, at + 7 * pitch)), vector, sums[7]),
    )


@step
def store_block(sums: tuple, out: np.ndarray, at: int, pitch: int) -> None:
    """Write a block's sums into rows that lie `pitch` apart."""
    for member in range(GROUP):
        store(out, at + member * pitch, sums[member])


@step
def multiply_group(rows: np.ndarray, first: int, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out[:8] = rows[first : first + 8, :depth] @ matrix`, for padded columns."""
    depth, width = matrix.shape
    pitch = rows.shape[1]
    for column in range(0, width, LANES):
        sums = empty_block()
        for k in range(depth):
            sums = add_to_block(
                sums, rows, first * pitch + k, pitch, load(matrix, k * width + column)
            )
        store_block(sums, out, column, width)


@step
def _store_two(out: np.ndarray, at: int, first: object, second: object) -> None:
    store(out, at, first)
    store(out, at + LANES, second)


@step
def multiply_row(row: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = row @ matrix`; the columns are a multiple of 64."""
    depth, width = matrix.shape
    for column in range(0, width, WIDE):
        a = b = c = d = splat(0)
        for k in range(depth):
            factor, at = splat(peek(row, k)), k * width + column
            a, b = fma(factor, load(matrix, at), a), fma(factor, load(matrix, at + LANES), b)
            c = fma(factor, load(matrix, at + 2 * LANES), c)
            d = fma(factor, load(matrix, at + 3 * LANES), d)
        _store_two(out, column, a, b)
        _store_two(out, column + 2 * LANES, c, d)


@kernel
def multiply(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = rows @ matrix`; the rows are a multiple of 8 and the columns of 16."""
    for first in range(0, len(rows), GROUP):
        multiply_group(rows, first, matrix, out[first : first + GROUP])


@step
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """`target += factor * source`, on padded rows."""
    spread = splat(factor)
    for at in range(0, len(source), LANES):
        store(target, at, fma(spread, load(source, at), load(target, at)))


@step
def clear(array: np.ndarray) -> None:
    """Zero a padded array."""
    for at in range(0, array.size, LANES):
        store(array, at, splat(0))


@step
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """The inner product of two padded rows."""
    sums = splat(0)
    for at in range(0, len(left), LANES):
        sums = fma(load(left, at), load(right, at), sums)
    return total(sums)


@step
def peak(values: np.ndarray) -> float:
    """The largest absolute value in a padded row."""
    best = magnitude(load(values, 0))
    for at in range(LANES, len(values), LANES):
        best = higher(best, magnitude(load(values, at)))
    return highest(best)


@step
def largest(values: np.ndarray) -> int:
    """The index of the first of the largest absolute values in a padded row."""
    at = 0
    if len(values) > LANES:
        top = splat(peak(values))
        while greater_bits(top, magnitude(load(values, at))) == 2**LANES - 1:
            at += LANES
    return at + largest_lane(load(values, at))


@step
def eliminate(system: np.ndarray, size: int) -> None:
    """Solve `A X = B` in place on padded rows `[A | B]`, for positive definite `A`.

    Gauss-Jordan does more arithmetic than Cholesky, but all of it on whole vectors.
    """
    width = system.shape[1]
    for pivot in range(size):
        inverse = np.float32(1) / peek(system, pivot * width + pivot)
        # Right to left, so that the pivot's own column is the last to change.
        for column in range(width - LANES, pivot - LANES, -LANES):
            unit = load(system, pivot * width + column) * splat(inverse)
            for row in range(size):
                factor, at = splat(-peek(system, row * width + pivot)), row * width + column
                if row != pivot:
                    store(system, at, fma(factor, unit, load(system, at)))
            store(system, pivot * width + column, unit)
