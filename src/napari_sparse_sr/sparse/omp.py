"""Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008)."""

from typing import NamedTuple

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, WIDE, add_scaled, clear, dot, multiply_panels
from ..simd.shorts import SHORT_LANES
from ..simd.vector import (
    fma,
    higher,
    if_greater,
    lane_of,
    largest_lane,
    load,
    magnitude,
    peek,
    prefetch,
    splat,
    store,
)
from . import cholesky
from .codes import Dictionary
from .screening import QUERIES, Estimates, estimate, take_off
from .shortlists import Shortlist, most_correlated

# Float32 cannot tell an atom this near to the active ones' span, or a correlation this small
# against the first, from rounding error.
_DEPENDENT = 1e-5
_EXHAUSTED = 1e-6
_REFRESH = 3  # atoms after which the residual has shrunk enough to deserve finer estimates


def batch_omp(
    signals: np.ndarray, dictionary: Dictionary, sparsity: int, work: Work = SERIAL
) -> tuple[np.ndarray, np.ndarray]:
    """Greedily minimise `|signal - code @ atoms|` with `sparsity` non-zeros (Zhang and Xie, Eq. 9).

    Returns the atoms' indices and their coefficients, each of shape (n, sparsity). A signal that
    needs fewer atoms gets zeros for the rest.
    """
    indices = np.zeros((len(signals), sparsity), np.int32)
    values = np.zeros((len(signals), sparsity), np.float32)
    gram = dictionary.gram

    def code(part: slice) -> None:
        _batch_omp(
            padded(signals[part], GROUP, 1),
            dictionary.panels,
            gram,
            indices[part],
            values[part],
            aligned_zeros(GROUP, len(gram)),
            np.zeros((sparsity + 1, sparsity)),
        )

    work.split(code, len(signals), 8192)
    return indices, values


@step
def _update(
    correlations: np.ndarray, gram: np.ndarray, indices: np.ndarray, change: np.ndarray, size: int
) -> int:
    """Take off the correlations of the first `size` atoms' change, and find the largest left."""
    best = places = splat(0)
    for at in range(0, len(gram), WIDE):
        a, b = load(correlations, at), load(correlations, at + LANES)
        c, d = load(correlations, at + 2 * LANES), load(correlations, at + 3 * LANES)
        for term in range(size):
            factor, row = splat(-peek(change, term)), peek(indices, term) * len(gram) + at
            a, b = fma(factor, load(gram, row), a), fma(factor, load(gram, row + LANES), b)
            c = fma(factor, load(gram, row + 2 * LANES), c)
            d = fma(factor, load(gram, row + 3 * LANES), d)
        if size:
            for part, values in enumerate((a, b, c, d)):
                store(correlations, at + part * LANES, values)
        sizes = higher(higher(magnitude(a), magnitude(b)), higher(magnitude(c), magnitude(d)))
        best, places = higher(best, sizes), if_greater(sizes, best, splat(at), places)
    lane = largest_lane(best)
    found = first = int(lane_of(places, lane)) + lane
    for atom in range(first + LANES, first + WIDE, LANES):
        found = atom if abs(peek(correlations, atom)) > abs(peek(correlations, found)) else found
    return found


@step
def _refit(
    gram: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    size: int,
    floor: float,
    factor: np.ndarray,
    change: np.ndarray,
) -> float:
    """Take in the atom at `size`, and turn the residual's correlations into the values' `change`.

    Returns the `floor` that the next atom's correlation must pass: infinity once the code is final.
    """
    correlation = abs(change[size])
    if correlation <= floor or cholesky.extend(factor, size, indices, gram, 0.0) < _DEPENDENT:
        return np.inf
    cholesky.solve(factor, size + 1, change)
    for term in range(size + 1):
        values[term] += change[term]
    return max(floor, _EXHAUSTED * correlation)


@step
def pursue(
    correlations: np.ndarray,
    gram: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Code one signal from its correlations with the atoms, which are overwritten.

    `factor` is workspace of shape (sparsity + 1, sparsity).
    """
    sparsity = len(indices)
    change = factor[sparsity]
    for term in range(sparsity):
        indices[term], values[term] = 0, 0
    floor = 0.0
    for size in range(sparsity):
        indices[size] = _update(correlations, gram, indices, change, size)
        for term in range(size + 1):
            change[term] = correlations[indices[term]]
        floor = _refit(gram, indices, values, size, floor, factor, change)
        if floor == np.inf:
            break


@kernel
def _batch_omp(
    signals: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    correlations: np.ndarray,
    factor: np.ndarray,
) -> None:
    for row in range(len(indices)):
        if row % GROUP == 0:
            multiply_panels(signals[row : row + GROUP], panels, correlations)
        pursue(correlations[row % GROUP], gram, indices[row], values[row], factor)


class Pursuit(NamedTuple):
    """The codes of a group of signals, and workspace for `pursue_screened`."""

    indices: np.ndarray
    values: np.ndarray
    floors: np.ndarray  # see `_refit`
    grams: np.ndarray  # of each signal's own atoms
    terms: np.ndarray  # 0, 1, 2 and so on, the places of those atoms
    factors: np.ndarray
    changes: np.ndarray
    estimates: Estimates
    shortlist: Shortlist

    @classmethod
    def blank(cls, dictionary: Dictionary, sparsity: int) -> "Pursuit":
        """Room for codes of so many atoms."""
        rows, squares = (QUERIES, sparsity), (QUERIES, sparsity, sparsity)
        return cls(
            np.zeros(rows, np.int32),
            np.zeros(rows, np.float32),
            np.zeros(QUERIES),
            np.zeros(squares, np.float32),
            np.arange(sparsity, dtype=np.int32),
            np.zeros(squares),
            np.zeros(rows),
            Estimates.blank(dictionary.quantised, dictionary.dimension),
            Shortlist.blank(dictionary.quantised),
        )


@step
def pursue_screened(residuals: np.ndarray, dictionary: tuple, pursuit: Pursuit) -> None:
    """`pursue` for a group of padded signals, which are overwritten.

    It keeps the correlations only as 16-bit estimates, and finds the few that matter exactly.
    `dictionary` holds the `quantised`, `rows` and `short_gram` of unit atoms.
    """
    quantised, atoms, short_gram = dictionary
    indices, values, floors, grams, terms, factors, changes, estimates, shortlist = pursuit
    for x in range(QUERIES):
        floors[x] = 0
    for size in range(len(terms)):
        if size % _REFRESH == 0:
            estimate(residuals, quantised, estimates)
        most_correlated(residuals, atoms, estimates, shortlist)
        for x in range(QUERIES):
            indices[x, size], values[x, size] = shortlist.best[x], 0
            if size + 1 < len(terms):
                for at in range(0, len(short_gram), SHORT_LANES):
                    prefetch(short_gram, indices[x, size] * len(short_gram) + at)
            newest = atoms[indices[x, size]]
            for term in range(size + 1):
                grams[x, size, term], changes[x, term] = dot(newest, atoms[indices[x, term]]), 0
            changes[x, size] = dot(newest, residuals[x])
        for x in range(QUERIES):
            floors[x] = _refit(grams[x], terms, values[x], size, floors[x], factors[x], changes[x])
        for x in range(QUERIES):
            if floors[x] == np.inf or size + 1 == len(terms):
                clear(residuals[x])
                continue
            for term in range(size + 1):
                add_scaled(residuals[x], -changes[x, term], atoms[indices[x, term]])
            if (size + 1) % _REFRESH:
                take_off(estimates, x, changes[x, : size + 1], indices[x], short_gram)
