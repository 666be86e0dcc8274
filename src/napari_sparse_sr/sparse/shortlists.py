"""From estimated inner products to the few rows that are worth an exact one.

The estimates are first folded: a *peak* is the highest of four that lie a quarter of the rows
apart. Lists are built without branches, which would be hard to predict.
"""

from typing import Any, NamedTuple

import numpy as np

from ..simd.arrays import LANES, aligned_zeros
from ..simd.jit import step
from ..simd.linalg import WIDE, list_bits, peak
from ..simd.shorts import (
    SHORT_LANES,
    first_sums,
    higher_shorts,
    highest_short,
    load_shorts,
    short_magnitudes,
    shorts_above,
    store_shorts,
    where_higher,
)
from ..simd.vector import fma, load, lowest_bit, peek, poke, splat, total
from .screening import FOLD, QUERIES, Estimates, QuantisedRows


class Shortlist(NamedTuple):
    """A list of rows, and workspace."""

    rows: np.ndarray
    exact: np.ndarray  # their products
    best: np.ndarray  # each query's row
    peaks: np.ndarray  # (queries, rows / 4), int16
    places: np.ndarray  # a list of peaks
    masks: np.ndarray  # for each 64 peaks that hold a rival, their place and a bit for each
    leaders: np.ndarray

    @classmethod
    def blank(cls, table: QuantisedRows) -> "Shortlist":
        """Room for all of a table's rows."""
        size = len(table.weights) * SHORT_LANES
        return cls(
            np.empty(size + 1, np.int32),
            np.empty(size, np.float32),
            np.zeros(QUERIES, np.int64),
            aligned_zeros(QUERIES, size // FOLD // 2).view(np.int16),
            np.empty(size // FOLD + 1, np.int32),
            np.empty((size // FOLD // WIDE + 1, 2), np.int64),
            np.empty(SHORT_LANES, np.int16),
        )


@step
def _read(products: np.ndarray, at: int, absolute: bool) -> Any:
    values = load_shorts(products, at)
    return short_magnitudes(values) if absolute else values


@step
def _fold(products: np.ndarray, peaks: np.ndarray, absolute: bool) -> Any:
    """Find the peaks of the products or their magnitudes. Returns each lane's highest."""
    best = _read(products, 0, absolute)
    for at in range(0, len(peaks), SHORT_LANES):
        highest = _read(products, at, absolute)
        for part in range(1, FOLD):
            highest = higher_shorts(highest, _read(products, at + part * len(peaks), absolute))
        store_shorts(peaks, at, highest)
        best = higher_shorts(best, highest)
    return best


@step
def _row_of(products: np.ndarray, peaks: np.ndarray, place: int, absolute: bool) -> int:
    """The row that a peak stands for."""
    found = place
    for part in range(1, FOLD):
        row = place + part * len(peaks)
        value = abs(peek(products, row)) if absolute else peek(products, row)
        found = row if value == peek(peaks, place) else found
    return found


@step
def list_leaders(estimates: Estimates, member: int, parts: int, shortlist: Shortlist) -> int:
    """List the highest estimate's row in each of 32 lanes, for each of a few parts of the rows.

    Returns their number. They include most of the very highest.
    """
    products, peaks = estimates.products[member], shortlist.peaks[member]
    _fold(products, peaks, False)
    blocks, count = len(peaks) // SHORT_LANES, 0
    size = min(-(-blocks // parts), 2**15)
    for first in range(0, blocks, size):
        best, leaders = load_shorts(peaks, first * SHORT_LANES), first_sums(0)
        for block in range(1, min(size, blocks - first)):
            values = load_shorts(peaks, (first + block) * SHORT_LANES)
            best, leaders = higher_shorts(best, values), where_higher(values, best, block, leaders)
        store_shorts(shortlist.leaders, 0, leaders)
        for lane in range(SHORT_LANES):
            place = (first + peek(shortlist.leaders, lane)) * SHORT_LANES + lane
            poke(shortlist.rows, count + lane, _row_of(products, peaks, place, False))
        count += SHORT_LANES
    return count


@step
def list_rivals(
    estimates: Estimates, member: int, least: float, absolute: bool, shortlist: Shortlist
) -> int:
    """List the rows whose exact product, or its magnitude, could be `least` or more.

    Returns their number. The query's peaks must have been found.
    """
    products, peaks, masks = estimates.products[member], shortlist.peaks[member], shortlist.masks
    needed = least * estimates.gains[member] - estimates.errors[member]
    floor = int(min(needed, 2**15 - 1)) - 1 if needed > 1 - 2**15 else -(2**15)
    words = places = count = 0
    for at in range(0, len(peaks), WIDE):
        low, high = load_shorts(peaks, at), load_shorts(peaks, at + SHORT_LANES)
        bits = shorts_above(low, floor) | shorts_above(high, floor) << SHORT_LANES
        poke(masks, 2 * words, at)
        poke(masks, 2 * words + 1, bits)
        words += bits != 0
    for at in range(0, 2 * words, 2):
        places = list_bits(peek(masks, at + 1), peek(masks, at), shortlist.places, places)
    for at in range(places):
        for part in range(FOLD):
            row = peek(shortlist.places, at) + part * len(peaks)
            poke(shortlist.rows, count, row)
            count += (abs(peek(products, row)) if absolute else peek(products, row)) > floor
    return count


@step
def _likeliest(products: np.ndarray, peaks: np.ndarray) -> int:
    """The row whose estimate is largest in size."""
    sizes = _fold(products, peaks, True)
    top = highest_short(sizes)
    place = lowest_bit(shorts_above(sizes, top - 1) | 1 << SHORT_LANES - 1)
    for at in range(place, len(peaks), SHORT_LANES):
        place = at if peek(peaks, at) == top else place
    return _row_of(products, peaks, place, True)


@step
def _size(queries: np.ndarray, member: int, rows: np.ndarray, row: int) -> float:
    """The exact size of a query's product with a row."""
    sums, width = splat(0), queries.shape[1]
    for k in range(0, width, LANES):
        sums = fma(load(queries, member * width + k), load(rows, row * width + k), sums)
    return abs(total(sums))


@step
def most_correlated(
    queries: np.ndarray, rows: np.ndarray, estimates: Estimates, shortlist: Shortlist
) -> None:
    """Set `shortlist.best` to the padded rows whose products with the queries are largest in size.

    Among equals the first wins.
    """
    best, exact, last = shortlist.best, shortlist.exact, len(rows) - 1  # the table may be longer
    for member in range(QUERIES):  # a step for all queries at once lets them overlap in time
        best[member] = _likeliest(estimates.products[member], shortlist.peaks[member])
    for member in range(QUERIES):
        exact[member] = _size(queries, member, rows, min(best[member], last))
    for member in range(QUERIES):
        top = np.int64(0)
        if exact[member] > 0 or peak(queries[member]) > 0:  # on flat ground all would tie
            for at in range(list_rivals(estimates, member, exact[member], True, shortlist)):
                # Sizes order as their bits do, so one maximum finds both size and row.
                row = min(peek(shortlist.rows, at), last)
                bits = np.float32(_size(queries, member, rows, row)).view(np.int32)
                top = max(top, (np.int64(bits) << 32) - row)
        best[member] = -top & (2**32 - 1)
