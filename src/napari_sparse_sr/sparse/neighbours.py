"""Exact nearest neighbours, and the two graphs of Lu et al."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, multiply_group
from ..simd.vector import greater_bits, load, splat

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PAGE = 128  # points searched at once: their coordinates stay in the first-level cache


class NeighbourIndex:
    """Brute-force search, which beats trees in 30 or more dimensions."""

    def __init__(self, points: np.ndarray) -> None:
        # Nearest means largest `query . point - |point|^2 / 2`: one more coordinate.
        lifted = np.zeros((round_up(len(points), _PAGE), points.shape[1] + 1), np.float32)
        lifted[:, -1] = -np.inf
        lifted[: len(points), :-1] = points
        lifted[: len(points), -1] = -np.square(lifted[: len(points), :-1]).sum(axis=1) / 2
        self._pages = padded(lifted.reshape(-1, _PAGE, lifted.shape[1]).swapaxes(1, 2))

    def query(
        self, queries: np.ndarray, count: int, work: Work = SERIAL
    ) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the `count` nearest points, nearest first, and squared distances."""
        indices = np.zeros((len(queries), count), np.int32)
        scores = np.full((len(queries), count), -np.inf, np.float32)

        def search(part: slice) -> None:
            lifted = padded(np.pad(queries[part], ((0, 0), (0, 1)), constant_values=1), GROUP, 1)
            _search(lifted, self._pages, indices[part], scores[part], aligned_zeros(GROUP, _PAGE))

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


@kernel
def _search(
    queries: np.ndarray,
    pages: np.ndarray,
    indices: np.ndarray,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    last = best.shape[1] - 1
    for page in range(len(pages)):
        for row in range(len(indices)):
            if row % GROUP == 0:
                multiply_group(queries, row, pages[page], scores)
            found = scores[row % GROUP]
            for at in range(0, _PAGE, LANES):
                if greater_bits(load(found, at), splat(best[row, last])):
                    for point in range(at, at + LANES):
                        _insert(indices[row], best[row], page * _PAGE + point, found[point])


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
