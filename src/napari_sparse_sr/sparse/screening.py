"""Inner products with very many rows, estimated from bytes and within a known error.

Bytes multiply twice as fast as floats or more, and a quarter as much memory is read. Only the rows
whose estimate is within the error of the best need exact products, so searches stay exact.
"""

from typing import NamedTuple

import numpy as np

from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import step
from ..simd.linalg import WIDE, peak
from ..simd.shorts import (
    BIAS,
    LARGEST_FACTOR,
    SHORT_LANES,
    add_byte_products,
    first_sums,
    less_product,
    load_shorts,
    store_factors,
    store_shorts,
)
from ..simd.vector import fma, load, peek, splat, total

QUERIES = 4  # estimated at once
FOLD = 4  # rows that `shortlists` passes over as one
_LARGEST_SUM, _LARGEST_ERROR = 24_000, 4000  # with the error on both sides, 16 bits hold a sum
_TINY = np.float32(1e-34)


class QuantisedRows(NamedTuple):
    """The leading coordinates of rows, times a gain, rounded to bytes."""

    weights: np.ndarray  # (rows / 32, coordinates / 2, 32, 2), uint8
    gain: np.float32
    longest: np.float32  # the greatest length of a rounded row
    error: np.float32  # the greatest length of what rounding lost
    rest: np.float32  # the greatest length of the coordinates that are left out, times the gain

    @classmethod
    def of(cls, rows: np.ndarray, negligible: float = 0) -> "QuantisedRows":
        """Leave out the last coordinates, as long as they are a `negligible` length in all rows."""
        tails = np.square(rows[:, ::-1]).cumsum(axis=1).max(axis=0)
        leading = max(int((tails >= negligible**2).sum()), 1)
        kept = padded(rows[:, : round_up(leading, 2)], FOLD * WIDE, 2)
        gain = 127 / max(float(np.abs(kept).max()), 1e-30)
        scaled = kept * np.float64(gain)
        whole, pairs = np.rint(scaled), kept.shape[1] // 2
        weights = aligned_zeros(len(kept) // SHORT_LANES, pairs, SHORT_LANES // 2).view(np.uint8)
        weights = weights.reshape(-1, pairs, SHORT_LANES, 2)
        weights[...] = (whole + BIAS).reshape(-1, SHORT_LANES, pairs, 2).swapaxes(1, 2)
        parts = whole, scaled - whole, rows[:, 2 * pairs :] * np.float64(gain)
        lengths = (np.float32(np.linalg.norm(part, axis=1).max()) for part in parts)
        return cls(weights, np.float32(gain), *lengths)


class Estimates(NamedTuple):
    """For a group of queries, `|products - gain * exact| <= error`. The rest is workspace."""

    products: np.ndarray  # (queries, rows padded), int16
    gains: np.ndarray
    errors: np.ndarray
    factors: np.ndarray  # the queries in pairs of bytes
    totals: np.ndarray  # of each one's bytes
    leading: np.ndarray  # 1 for each coordinate that the table holds, then 0
    fractions: np.ndarray  # for `take_off`

    @classmethod
    def blank(cls, table: QuantisedRows, dimension: int) -> "Estimates":
        """Room for queries with so many coordinates."""
        size, width = len(table.weights) * SHORT_LANES, round_up(dimension)
        return cls(
            aligned_zeros(QUERIES, size // 2).view(np.int16),
            np.zeros(QUERIES),
            np.zeros(QUERIES),
            np.zeros((QUERIES, width // 2), np.int32),
            np.zeros(QUERIES, np.int32),
            (np.arange(width) < 2 * table.weights.shape[1]).astype(np.float32),
            np.zeros(SHORT_LANES, np.int16),
        )


@step
def _round_query(
    query: np.ndarray, table: QuantisedRows, estimates: Estimates, member: int
) -> None:
    """Round a query to bytes, as large as they can be while no sum can overflow."""
    gain = np.float32(LARGEST_FACTOR) / max(peak(query), _TINY)
    kept = left = lost = sums = splat(0)
    for at in range(0, len(query), LANES):
        scaled = load(query, at) * splat(gain)
        leading = scaled * load(estimates.leading, at)
        kept, left = fma(leading, leading, kept), fma(scaled - leading, scaled - leading, left)
    length, rest = np.sqrt(total(kept)), np.sqrt(total(left))
    allowed = np.float32(_LARGEST_SUM) / table.longest - np.sqrt(np.float32(len(query)))
    share = min(allowed / np.sqrt(length * length + rest * rest), np.float32(1))
    for at in range(0, len(query), LANES):
        leading = load(query, at) * splat(gain * share) * load(estimates.leading, at)
        whole = store_factors(estimates.factors[member], at // 2, leading)
        lost, sums = fma(leading - whole, leading - whole, lost), sums + whole
    estimates.totals[member], estimates.gains[member] = (
        total(sums),
        np.float64(gain * share) * table.gain,
    )
    # Cauchy and Schwarz, on the rows' rounding, on the query's, and on what is left out.
    error = (
        share * (length * table.error + rest * table.rest) + np.sqrt(total(lost)) * table.longest
    )
    estimates.errors[member] = error + 1


@step
def estimate(queries: np.ndarray, table: QuantisedRows, estimates: Estimates) -> None:
    """Estimate the products of the table's rows with a group of padded queries."""
    for member in range(QUERIES):
        _round_query(queries[member], table, estimates, member)
    weights, factors, totals, out = (
        table.weights,
        estimates.factors,
        estimates.totals,
        estimates.products,
    )
    (blocks, pairs, _, _), pitch = weights.shape, factors.shape[1]
    starts = (
        first_sums(totals[0]),
        first_sums(totals[1]),
        first_sums(totals[2]),
        first_sums(totals[3]),
    )
    for block in range(blocks):
        a, b, c, d = starts
        for pair in range(pairs):
            at = (block * pairs + pair) * 2 * SHORT_LANES
            a = add_byte_products(a, weights, at, factors, pair)
            b = add_byte_products(b, weights, at, factors, pair + pitch)
            c = add_byte_products(c, weights, at, factors, pair + 2 * pitch)
            d = add_byte_products(d, weights, at, factors, pair + 3 * pitch)
        for member, sums in enumerate((a, b, c, d)):
            store_shorts(out, (member * blocks + block) * SHORT_LANES, sums)


@step
def take_off(
    estimates: Estimates, member: int, amounts: np.ndarray, rows: np.ndarray, gram: np.ndarray
) -> None:
    """Follow a query that loses `amounts` of some of the `rows`.

    `gram` holds the rows' inner products, as int16 fractions of 2**15.
    """
    own, fractions = estimates.products[member], estimates.fractions
    estimates.errors[member] += 3 * len(amounts)
    for term in range(len(amounts)):
        fraction = amounts[term] * estimates.gains[member]
        if not (abs(fraction) < 2**15 - 1 and estimates.errors[member] < _LARGEST_ERROR):
            estimates.errors[member] = np.inf
            return
        fractions[term] = fraction
    for at in range(0, len(gram), WIDE):
        low, high = load_shorts(own, at), load_shorts(own, at + SHORT_LANES)
        for term in range(len(amounts)):
            row, fraction = peek(rows, term) * len(gram) + at, peek(fractions, term)
            low = less_product(low, load_shorts(gram, row), fraction)
            high = less_product(high, load_shorts(gram, row + SHORT_LANES), fraction)
        store_shorts(own, at, low)
        store_shorts(own, at + SHORT_LANES, high)
