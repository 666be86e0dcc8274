"""Exact nearest neighbours, and the two graphs of Lu et al."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, padded
from ..simd.jit import kernel, step
from ..simd.linalg import WIDE, dot
from ..simd.vector import peek, poke, prefetch
from .screening import FOLD, QUERIES, Estimates, QuantisedRows, estimate
from .shortlists import Shortlist, list_leaders, list_rivals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Coordinates that are screened one by one. They hold over 90% of the energy of gcsc's features.
_LEADING = 15


def _shortened(points: np.ndarray) -> np.ndarray:
    """The leading coordinates and the length of the rest, whose products bound the full ones."""
    rest = np.square(points[:, _LEADING:]).sum(axis=1, keepdims=True)
    return np.hstack([points[:, :_LEADING], np.sqrt(rest)])


class NeighbourIndex:
    """Exact search, by screening all points and scoring the few that could be among the nearest.

    It is fast for points of about one length whose first coordinates vary most, as unit features
    do after PCA. Trees cannot rule much out in so many dimensions.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._points = padded(points, FOLD * WIDE, LANES)
        # Nearest means the largest score, `query . point - |point|^2 / 2`.
        self._offsets = -np.square(self._points).sum(axis=1) / 2
        self._offsets[len(points) :] = -np.inf
        self._table = QuantisedRows.of(_shortened(self._points))

    def query(
        self, queries: np.ndarray, count: int, work: Work = SERIAL
    ) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the `count` nearest points, nearest first, and squared distances."""
        indices = np.zeros((len(queries), count), np.int32)
        scores = np.full((len(queries), count), -np.inf, np.float32)

        def search(part: slice) -> None:
            full = padded(queries[part], QUERIES, LANES)
            _search(
                (full, padded(_shortened(full), LANES)),
                (self._points, self._offsets),
                self._offsets.max(),
                self._table,
                indices[part],
                scores[part],
                Estimates.blank(self._table, _LEADING + 1),
                Shortlist.blank(self._table),
            )

        work.split(search, len(queries), 1024)
        return indices, np.square(queries).sum(axis=1, keepdims=True) - 2 * scores

    def query_others(
        self, points: np.ndarray, count: int, work: Work = SERIAL
    ) -> tuple[np.ndarray, np.ndarray]:
        """Query the indexed points themselves, leaving each out of its own neighbours."""
        indices, distances = self.query(points, count + 1, work)
        keep = indices != np.arange(len(points))[:, None]
        keep[keep.all(axis=1), -1] = False  # copies of a point can crowd it out
        return indices[keep].reshape(-1, count), distances[keep].reshape(-1, count)


@step
def _insert(indices: np.ndarray, scores: np.ndarray, index: int, score: float) -> None:
    place = len(scores) - 1
    if score > scores[place]:
        while place > 0 and score > scores[place - 1]:
            indices[place], scores[place] = indices[place - 1], scores[place - 1]
            place -= 1
        indices[place], scores[place] = index, score


@step
def _rank(
    query: np.ndarray,
    indexed: tuple,
    shortlist: Shortlist,
    count: int,
    indices: np.ndarray,
    best: np.ndarray,
) -> None:
    """Find the best of the listed points, by their exact scores."""
    (points, offsets), rows, scores = indexed, shortlist.rows[:count], shortlist.exact
    for row in rows:
        for at in range(0, len(query), LANES):
            prefetch(points, row * len(query) + at)
    for at in range(len(rows)):
        poke(scores, at, dot(query, points[rows[at]]) + peek(offsets, rows[at]))
    for place in range(len(best)):
        best[place] = -np.inf
    for at in range(len(rows)):
        _insert(indices, best, rows[at], scores[at])


@kernel
def _search(
    queries: tuple,
    indexed: tuple,
    top_offset: float,
    table: QuantisedRows,
    indices: np.ndarray,
    best: np.ndarray,
    estimates: Estimates,
    shortlist: Shortlist,
) -> None:
    """Score the most promising points, and then all that could still beat the last of the best."""
    full, shortened = queries
    for row in range(len(indices)):
        member = row % QUERIES
        if member == 0:
            estimate(shortened[row : row + QUERIES], table, estimates)
        count = list_leaders(estimates, member, best.shape[1] // 8 + 1, shortlist)
        _rank(full[row], indexed, shortlist, count, indices[row], best[row])
        count = list_rivals(estimates, member, best[row, -1] - top_offset, False, shortlist)
        _rank(full[row], indexed, shortlist, count, indices[row], best[row])


def similarity_weights(distances: np.ndarray, bandwidth: float) -> np.ndarray:
    """Eq. 3: weights `exp(-distance^2 / h)` that sum to 1, from sorted squared distances."""
    weights = np.exp((distances[:, :1] - distances) / bandwidth)
    return weights / weights.sum(axis=1, keepdims=True)


def self_similarity(points: np.ndarray, count: int, bandwidth: float, work: Work) -> "csr_array":
    """Eq. 4 and 5: `M = (I - W)(I - W)^T`, where column i of `W` weights i's neighbours."""
    import scipy.sparse

    from .ksvd import code_matrix

    indices, distances = NeighbourIndex(points).query_others(points, count, work)
    weights = code_matrix(indices, similarity_weights(distances, bandwidth), len(points))
    departure = scipy.sparse.eye_array(len(points), dtype=np.float32) - weights
    return (departure.T @ departure).tocsr()


def laplacian(centres: np.ndarray, count: int) -> np.ndarray:
    """Eq. 7: `L = B - W'`, joining two centres if either is among the other's nearest."""
    indices = NeighbourIndex(centres).query_others(centres, count)[0]
    edges = np.zeros((len(centres), len(centres)))
    np.put_along_axis(edges, indices, 1, axis=1)
    edges = np.maximum(edges, edges.T)
    return np.diag(edges.sum(axis=1)) - edges
