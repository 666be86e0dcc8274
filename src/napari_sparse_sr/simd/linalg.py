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
    lowest_bit,
    magnitude,
    peek,
    poke,
    splat,
    store,
    total,
)

GROUP = 6  # rows multiplied at once: 12 of AVX2's 16 registers, which hide a multiply-add's latency
WIDE = 4 * LANES  # columns that `multiply_row` takes at once


@step
def empty_block() -> tuple:
    """Sums for a group of rows and 16 columns."""
    zero = splat(0)
    return zero, zero, zero, zero, zero, zero


@step
def add_to_block(sums: tuple, values: np.ndarray, at: int, pitch: int, vector: object) -> tuple:
    """Add the outer product of a vector and values `pitch` apart from flat index `at` on."""
    return (
        fma(splat(peek(values, at)), vector, sums[0]),
        fma(splat(peek(values, at + pitch)), vector, sums[1]),
        fma(splat(peek(values, at + 2 * pitch)), vector, sums[2]),
        fma(splat(peek(values, at + 3 * pitch)), vector, sums[3]),
        fma(splat(peek(values, at + 4 * pitch)), vector, sums[4]),
        fma(splat(peek(values, at + 5 * pitch)), vector, sums[5]),
    )


@step
def store_block(sums: tuple, out: np.ndarray, at: int, pitch: int) -> None:
    """Write a block's sums into rows that lie `pitch` apart."""
    for member in range(GROUP):
        store(out, at + member * pitch, sums[member])


@step
def multiply_group(rows: np.ndarray, first: int, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out[:GROUP] = rows[first : first + GROUP, :depth] @ matrix`, for padded columns."""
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
def multiply_panels(rows: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """`out = rows @ matrix`, for whole groups of rows and a matrix cut into panels of 16 columns.

    A panel is contiguous, so a wide matrix streams through the cache once.
    """
    count, depth, _ = panels.shape
    pitch = rows.shape[1]
    for panel in range(count):
        for first in range(0, len(rows), GROUP):
            sums = empty_block()
            for k in range(depth):
                vector = load(panels, (panel * depth + k) * LANES)
                sums = add_to_block(sums, rows, first * pitch + k, pitch, vector)
            store_block(sums, out, first * out.shape[1] + panel * LANES, out.shape[1])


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
    """`out = rows @ matrix`; the rows are a multiple of `GROUP` and the columns of 16."""
    for first in range(0, len(rows), GROUP):
        multiply_group(rows, first, matrix, out[first : first + GROUP])


@step
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """`target += factor * source`, on padded rows."""
    spread = splat(factor)
    for at in range(0, len(source), LANES):
        store(target, at, fma(spread, load(source, at), load(target, at)))


@step
def add_rows(
    target: np.ndarray, factors: np.ndarray, rows: np.ndarray, count: int, matrix: np.ndarray
) -> None:
    """`target += factors[:count] @ matrix[rows[:count]]`, on padded rows."""
    width = matrix.shape[1]
    for first in range(0, width, 3 * LANES):  # a narrower last chunk repeats a vector
        second, third = min(first + LANES, width - LANES), min(first + 2 * LANES, width - LANES)
        a, b, c = load(target, first), load(target, second), load(target, third)
        for term in range(count):
            factor, at = splat(peek(factors, term)), peek(rows, term) * width
            a = fma(factor, load(matrix, at + first), a)
            b = fma(factor, load(matrix, at + second), b)
            c = fma(factor, load(matrix, at + third), c)
        store(target, first, a)
        store(target, second, b)
        store(target, third, c)


@step
def list_bits(bits: int, first: int, found: np.ndarray, count: int) -> int:
    """Append `first` plus each set bit's position to a list of `count`. Returns the new count.

    It takes four at a time, to spare branches that are hard to predict, and spoils one more entry.
    """
    while True:
        for _ in range(4):
            poke(found, count, first + lowest_bit(bits | -(2**63)))
            bits, count = bits & (bits - 1), count + (bits != 0)
        if not bits:
            return count


@step
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a padded row."""
    for at in range(0, len(source), LANES):
        store(target, at, load(source, at))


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
